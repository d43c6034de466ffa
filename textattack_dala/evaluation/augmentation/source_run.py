"""What `augment` reads from a scan or an attack."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.scan_rates import get_perturbation_name
from textattack_dala.perturbations import PerturbationConfig
from textattack_dala.storage.bug_file import read_bug_results
from textattack_dala.storage.bugs import Bug, Rule
from textattack_dala.storage.run_directory import SUMMARY_FILENAME, RunDirectory
from textattack_dala.storage.scan_directory import ScanDirectory


@dataclass(frozen=True)
class SourceRun:
    """A finished scan or attack.

    Attributes:
        bugs: Its bugs, worst first.
        flip_counts: The number of flips of each perturbation, or of findings with each edit kind.
        sampling: Its language, protected words and editable columns.
        columns: The names of its text columns.
        label_names: The victim's classes.
        multi_label_names: The labels of a multi-label head that a scan measured.
        texts: Its test rows.
    """

    bugs: list[Bug]
    flip_counts: Counter[str]
    sampling: PerturbationConfig
    columns: list[str]
    label_names: list[str]
    multi_label_names: list[str]
    texts: list[Text]

    def list_rules(self) -> list[Rule]:
        """Return the rule of each bug, and the rules that were merged into it."""
        merged_rules = [merged.rule for bug in self.bugs for merged in bug.merged_rules]
        return [bug.rule for bug in self.bugs] + merged_rules


def read_source_run(path: Path) -> SourceRun:
    """Read the scan or the attack in `path`. Raise `DalaError` if it is unfinished."""
    if (scan := ScanDirectory(path)).exists:
        return _read_scan(scan)
    run = RunDirectory.open_existing(path)
    if not (path / SUMMARY_FILENAME).exists():
        raise DalaError(f"The run {path} is unfinished. Run its command again.")
    settings, bug_results = run.settings, read_bug_results(path)
    texts = [tuple(row.original.values()) for row in settings.control_rows]
    flip_counts = Counter[str]()
    for record in run.read_records():
        texts.append(record.get_text("original"))
        if record.status == "succeeded" and record.valid:
            flip_counts.update(map(get_perturbation_name, record.kinds))
    stored = {"language": settings.language} | (settings.preset or {})
    return SourceRun(
        bug_results.bugs if bug_results else [],
        flip_counts,
        _restore_sampling(stored),
        settings.columns,
        settings.label_names,
        [],
        texts,
    )


def _read_scan(scan: ScanDirectory) -> SourceRun:
    summary, settings = scan.summary, scan.settings
    return SourceRun(
        summary.bugs,
        +Counter({name: rates.flip_count for name, rates in summary.perturbations.items()}),
        _restore_sampling(settings.sampling),
        settings.columns,
        settings.heads[0].class_names,
        [head.label for head in settings.heads[1:] if head.label],
        [row.text for row in scan.read_rows()],
    )


def _restore_sampling(stored: Mapping[str, Any]) -> PerturbationConfig:
    """A scan's `sampling` and an attack's `preset` have these keys in common."""
    columns = stored.get("columns")
    return PerturbationConfig(
        (),
        language=stored["language"],
        protected=tuple(stored.get("protected") or ()),
        columns=None if columns is None else tuple(columns),
    )
