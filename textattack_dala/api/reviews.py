"""`review`."""

from contextlib import ExitStack
from pathlib import Path

from textattack_dala.api.defaults import DEFAULT_GRADING
from textattack_dala.api.runs import Run, report
from textattack_dala.domain.files import lock_directory, read_json, write_json
from textattack_dala.evaluation.gate import Gate
from textattack_dala.evaluation.reviews import Reviews, describe_merge, merge_review_file
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.pipeline.options import Grading
from textattack_dala.storage.run_directory import SUMMARY_FILENAME, list_runs


def review(run: str | Path, reviews: str | Path, gate: Gate = DEFAULT_GRADING.gate) -> list[Run]:
    """Merge a report's saved reviews into its run, or into each run of its benchmark.

    This is `dala score RUN --reviews FILE`. It loads no model.

    Args:
        run: The directory of the run or the benchmark.
        reviews: The file that the report saved.
        gate: The limit to apply to each run's summary.

    Returns:
        The runs, with the review statistics in `summary.reviewed`.

    Example:
        >>> review("runs/before", "reviews.json")[0].summary.reviewed
    """
    directories, runs = list_runs(Path(run)), []
    gate.check_metric(directories[0].settings.detectors)
    with ExitStack() as locks:
        # Read under the locks, or a concurrent call's reviews would be overwritten.
        for directory in directories:
            locks.enter_context(lock_directory(directory.path))
        for directory, merged in zip(
            directories, merge_review_file(directories, Path(reviews)), strict=True
        ):
            notes = describe_merge(Reviews.load_from_run(directory), merged, Path(reviews))
            merged.save_to_run(directory)
            summary = summarise_run(directory)
            if (path := directory.path / SUMMARY_FILENAME).exists():
                reviewed = summary.reviewed
                write_json(path, read_json(path) | {"reviewed": reviewed and reviewed.model_dump()})
            summary.notes += notes
            runs.append(Run(summary, gate.find_failure(summary), directory.path))
        for path in {Path(run), *(directory.path for directory in directories)}:
            report(path)
    return runs


def has_grading_options(grading: Grading, *arguments: object) -> bool:
    """Return whether any of `arguments`, or any field of `grading` but the gate, is set."""
    values = (value for name, value in vars(grading).items() if name != "gate")
    return any([*values, *(argument is not None for argument in arguments)])
