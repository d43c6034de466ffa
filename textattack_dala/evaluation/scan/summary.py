"""Compute the summary of a scan from its stored rows, in one pass."""

from collections import Counter
from collections.abc import Iterable, Sequence

from textattack_dala.domain.row_means import RowMean
from textattack_dala.domain.versions import get_package_versions
from textattack_dala.evaluation.scan.accumulators import PerturbationAccumulator
from textattack_dala.evaluation.scan.gate import list_scan_problems
from textattack_dala.evaluation.scan.outcomes import check_accuracy
from textattack_dala.evaluation.separation import CleanPredictions, find_separation_problem
from textattack_dala.perturbations import get_perturbation_classes
from textattack_dala.storage.scan import ScanCounts, ScanRow, ScanSettings, ScanSummary
from textattack_dala.storage.settings import RunSettings


def summarise_scan(
    rows: Iterable[ScanRow], settings: ScanSettings, control_rows: Sequence[ScanRow] = ()
) -> ScanSummary:
    """Summarise `rows`, without bugs or checks. `control_rows` count only for class separation."""
    accumulators = {name: PerturbationAccumulator(settings) for name in settings.perturbation_names}
    clean_predictions = [CleanPredictions() for _ in settings.heads]
    counts, accuracy, first_error = Counter[str](), RowMean(), None
    all_heads = range(len(settings.heads))
    for row in rows:
        counts[_classify_row(row)] += 1
        if row.error and not first_error:
            first_error = f"row index {row.index}: {row.error}"
        if row.status == "error":
            for accumulator in accumulators.values():
                accumulator.add_refused_row()
        elif row.status == "scanned":
            _add_clean_predictions(clean_predictions, row)
            if (is_accurate := check_accuracy(row, row.predictions, all_heads)) is not None:
                accuracy.add_value(is_accurate)
            for name, samples in row.samples.items():
                accumulators[name].add_samples(row, samples)
    for row in control_rows:
        _add_clean_predictions(clean_predictions, row)
    classes = get_perturbation_classes()
    summary = ScanSummary(
        rows=counts.total(),
        counts=ScanCounts(**counts),
        clean_accuracy=accuracy.mean,
        perturbations={
            name: accumulator.build_summary(classes[name].description)
            for name, accumulator in accumulators.items()
        },
        separation_problem=_find_scan_separation_problem(clean_predictions, settings),
        settings=settings,
        versions=get_package_versions(),
    )
    summary.notes = _list_notes(summary, first_error)
    return summary


def _classify_row(row: ScanRow) -> str:
    """Return the field of `ScanCounts` that counts `row`."""
    if row.status != "scanned":
        return row.status
    return "correct" if row.is_correct else "abstained" if row.predictions[0] < 0 else "wrong"


def _add_clean_predictions(clean_predictions: Sequence[CleanPredictions], row: ScanRow) -> None:
    for counts, label, prediction in zip(
        clean_predictions, row.labels, row.predictions, strict=False
    ):
        counts.add_prediction(label, prediction)


def _find_scan_separation_problem(
    clean_predictions: Sequence[CleanPredictions], settings: ScanSettings
) -> str | None:
    """One separating head suffices, because a rare label may be absent from every row."""
    problems = [
        find_separation_problem(
            counts,
            RunSettings(detectors={}, label_names=head.class_names, has_labels=head.has_labels),
        )
        for head, counts in zip(settings.heads, clean_predictions, strict=True)
        if head.has_labels == settings.has_labels
    ]
    return problems[0] if all(problems) else None


def _list_notes(summary: ScanSummary, first_error: str | None) -> list[str]:
    counts, settings = summary.counts, summary.settings
    notes = [f"No gate can pass, because {problem}." for problem in list_scan_problems(summary)]
    if not settings.has_labels:
        notes.append("The data has no labels, so a flip is a change from the victim's own answer.")
    elif not all(head.has_labels for head in settings.heads):
        notes.append(
            "The data has no column for some labels. Their flips are changes from the victim's own "
            "answer."
        )
    skipped = (("unlabelled", counts.unlabelled), ("empty", counts.empty))
    notes += (f"Rows skipped as {reason}: {count:,}." for reason, count in skipped if count)
    if counts.abstained:
        notes.append(f"Clean rows on which the victim abstains: {counts.abstained:,}.")
    if first_error:
        sample_count = sum(result.error_count for result in summary.perturbations.values())
        notes.append(
            f"The victim refused {counts.error:,} rows and {sample_count:,} samples, which no rate "
            f"counts. The first is in {first_error}"
        )
    return notes
