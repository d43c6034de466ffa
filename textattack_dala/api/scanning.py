"""`scan`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from more_itertools import always_iterable

from textattack_dala.api.defaults import DEFAULT_DATA_OPTIONS, DEFAULT_VICTIM_OPTIONS
from textattack_dala.data import DataOptions, DataSource
from textattack_dala.domain.files import lock_directory
from textattack_dala.evaluation.gate import Limits
from textattack_dala.evaluation.scan.gate import check_scan, resolve_scan_limits
from textattack_dala.pipeline.scan.builder import ScanConfig, build_scan
from textattack_dala.pipeline.scan.runner import run_scan
from textattack_dala.report.scan_reports import write_scan_reports
from textattack_dala.storage.run_directory import SUMMARY_FILENAME
from textattack_dala.storage.scan import ScanFlip, ScanRow
from textattack_dala.storage.scan import ScanSummary as ScanSummary
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.storage.schemas import write_model
from textattack_dala.victims.factory import ModelSource
from textattack_dala.victims.options import VictimOptions


@dataclass(frozen=True)
class Scan:
    """A finished scan.

    Args:
        summary: The figures, with the keys of summary.json.
        directory: The scan's directory.
        report: The path of its report.

    Example:
        >>> scanned = scan("./my-model", "test.csv", out="runs/scan")
        >>> scanned.summary.perturbations["typo"].flip_rate, next(scanned.flips()).adversarial
    """

    summary: ScanSummary
    directory: Path
    report: Path

    @property
    def gate_failure(self) -> str | None:
        """Why the gate failed, or None if it passed or there is none."""
        return self.summary.gate_failure

    def rows(self) -> Iterator[ScanRow]:
        """Yield each row with the victim's answers, as in results.jsonl."""
        return ScanDirectory(self.directory).read_rows()

    def flips(self) -> Iterator[ScanFlip]:
        """Yield each sample that flips, as in flips.jsonl."""
        return ScanDirectory(self.directory).read_flips()


def scan(
    model: ModelSource,
    data: DataSource,
    *,
    out: str | Path,
    perturbations: str | Sequence[str] | None = None,
    samples: int | None = None,
    typo_rate: float | None = None,
    paraphrases: str | Path | None = None,
    slice_by: str | Sequence[str] = (),
    fail_above: Limits = None,
    protect: str | Sequence[str] = (),
    edit_columns: str | Sequence[str] = (),
    language: str = "en",
    label_names: Sequence[str] = (),
    trust_labels: bool = False,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    trust_remote_code: bool = False,
) -> Scan:
    """Measure how often ordinary variation changes a classifier's answers, and find the bugs.

    Args:
        model: A hub name, a directory, FILE.py:NAME, a URL, or a function or model object.
        data: A file, a data set or a sequence of mappings.
        out: The directory for the results and the reports. Repeating the call resumes the scan.
        perturbations: The names of the perturbations. "default" stands for the default ones.
        samples: The maximum number of samples for each row and perturbation. By default, each
            perturbation's own.
        typo_rate: The probability that `typo` slips in a word of five letters. It is proportional
            to a word's length. By default, that of real typing.
        paraphrases: A file from `paraphrase`, which adds the perturbation of that name.
        slice_by: Columns of `data`, by whose values the rates are also given.
        fail_above: The maximum flip rate of each perturbation, or limits by perturbation. The key
            "" limits those that have no limit of their own, and "abstention" limits abstentions.
        protect: Words that no perturbation may change.
        edit_columns: The names of the columns that may change. By default, all of them.
        language: The language code of the texts.
        label_names: The class names, in the victim's order.
        trust_labels: Whether to skip the check that the labels agree with the victim's classes.
        rows: How `data` is read and sampled. Its seed also seeds the samples.
        victim: How `model` is called and how its outputs are interpreted.
        trust_remote_code: Whether transformers may run the model's code.

    Returns:
        The scan, with its summary, its flips and the result of the gate.

    Raises:
        DalaError: An argument, the data or the model is invalid.

    Example:
        >>> scanned = scan(my_pipeline, "test.csv", out="runs/scan", fail_above={"typo": 0.02})
        >>> scanned.gate_failure, [bug.description for bug in scanned.summary.bugs]
    """
    config = ScanConfig(
        model=model,
        data=data,
        out=Path(out),
        perturbations=perturbations,
        samples=samples,
        typo_rate=typo_rate,
        paraphrases=paraphrases,
        slice_by=tuple(always_iterable(slice_by)),
        protect=tuple(always_iterable(protect)),
        edit_columns=tuple(always_iterable(edit_columns)),
        language=language,
        label_names=label_names,
        trust_labels=trust_labels,
        rows=rows,
        victim=victim,
        trust_remote_code=trust_remote_code,
    )
    resolve_scan_limits(fail_above, config.select_perturbations())  # Before a model is loaded.
    directory = ScanDirectory(config.out)
    directory.check_is_unused_or_scan()
    with lock_directory(directory.path):
        pipeline = build_scan(config)
        limits = resolve_scan_limits(fail_above, pipeline.settings.perturbation_names)
        summary = run_scan(pipeline, is_gated=bool(limits))
        summary.checks = check_scan(summary, limits, config.explicit_names)
        write_model(directory.path / SUMMARY_FILENAME, summary)
        return Scan(summary, directory.path, write_scan_reports(directory))
