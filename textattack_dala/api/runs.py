"""A finished run, and the operations on it that load no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from textattack_dala.domain.record import Record as Record
from textattack_dala.evaluation.export import export_findings
from textattack_dala.evaluation.gate import Gate
from textattack_dala.storage.run_directory import REPORT_FILENAME, RunDirectory, list_runs
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.storage.summary import Summary as Summary
lazy from textattack_dala.inference.distributed import run_on_main_process
lazy from textattack_dala.report.page import write_report
lazy from textattack_dala.report.scan_reports import write_scan_reports


@dataclass(frozen=True)
class Run:
    """A finished attack.

    Args:
        summary: The metrics, with the keys of summary.json.
        gate_failure: Why the gate failed, or None if it passed or there is none.
        folder: The run's directory, or None if the run is in memory.

    Example:
        >>> run = attack("./my-model", "test.csv", out="runs/before")
        >>> run.summary.valid_asr, run.report, next(run.findings()).adversarial
    """

    summary: Summary
    gate_failure: str | None
    folder: Path | None = None
    _records: Sequence[Record] = ()

    @property
    def report(self) -> Path | None:
        """The path of the HTML report, or None if the run is in memory."""
        return self.folder / REPORT_FILENAME if self.folder else None

    def records(self) -> Iterator[Record]:
        """Yield one record for each row."""
        return RunDirectory(self.folder).read_records() if self.folder else iter(self._records)

    def findings(self) -> Iterator[Record]:
        """Yield the successes that keep the meaning and pass the detectors of `aim`, if any."""
        return (record for row in self.records() for record in row.all_records if record.is_finding)


def report(run: str | Path) -> Path:
    """Rebuild the report of a scan, a run or a benchmark.

    Args:
        run: The directory of the scan, the run or the benchmark.

    Returns:
        The path of the report.

    Example:
        >>> report("runs/before")
    """
    if (scan := ScanDirectory(Path(run))).exists:
        return write_scan_reports(scan)
    return write_report(Path(run), list_runs(Path(run)))


def export(
    run: str | Path,
    out: str | Path,
    *,
    overwrite: bool = False,
    reviews: str | Path | None = None,
    accepted_only: bool = False,
) -> int:
    """Write the findings of a run, with their true labels, as training data.

    The label column has the name and the spellings of the run's data.

    Args:
        run: The directory of the run.
        out: The output file. Its extension selects the format.
        overwrite: Whether to replace an existing `out`.
        reviews: A report's saved reviews. Rejected findings are not written.
        accepted_only: Whether to write only the findings that a reviewer accepted.

    Returns:
        The number of rows written.

    Example:
        >>> export("runs/before", "findings.csv")
    """
    directory = RunDirectory.open_existing(Path(run))
    reviews_path = Path(reviews) if reviews else None
    return export_findings(directory, Path(out), overwrite, reviews_path, accepted_only)


def publish_run(directory: Path, summary: Summary, gate: Gate) -> Run:
    """Write the report of the run in `directory`, and apply `gate` to its `summary`."""
    run_on_main_process(lambda: str(report(directory)))
    return Run(summary, gate.find_failure(summary), directory)
