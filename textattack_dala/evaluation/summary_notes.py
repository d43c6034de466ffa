"""The notes in the summary of a run."""

from operator import itemgetter

from more_itertools import map_reduce

from textattack_dala.evaluation.accumulator import MetricAccumulator
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import Coverage

_GAP_CONSEQUENCES = {
    "inconclusive": "Rows that were searched, and count in the rates as not flipped",
    "unmeasured": "Rows on which no edit was tried, and which count in no attack rate",
}


def _list_detector_notes(accumulator: MetricAccumulator, settings: RunSettings) -> list[str]:
    by_reason = map_reduce(settings.detectors_left_out.items(), itemgetter(1), itemgetter(0))
    notes = [f"Left out, as {reason}: {', '.join(names)}." for reason, names in by_reason.items()]
    if not settings.finding_detectors:
        notes.append("Detection is unknown, so NASR is undefined.")
    noisy_detectors = accumulator.find_noisy_detectors()
    if noisy_detectors := [name for name in noisy_detectors if name in settings.finding_detectors]:
        notes.append(
            f"{' and '.join(noisy_detectors)} flagged far more of these clean rows than it was "
            "set to, so NASR flatters the model. The headline ignores detectors, and a gate on "
            "NASR fails."
        )
    return notes


def _list_coverage_notes(
    accumulator: MetricAccumulator, settings: RunSettings, coverage: Coverage
) -> list[str]:
    notes = []
    consequences = [
        f"{description}: {row_count:,}."
        for event, description in _GAP_CONSEQUENCES.items()
        if (row_count := accumulator.get_count(event))
    ]
    if consequences:
        notes.append(
            f"Coverage is {coverage.rate:.1%}: {coverage.describe_gaps()}. These rows do not show "
            f"that the model is robust. {' '.join(consequences)}"
        )
    if coverage.truncated_row_count:
        notes.append(
            f"The victim truncates {coverage.truncated_row_count:,} of "
            f"{accumulator.get_count('rows'):,} rows. "
            "It never reads the text past its window, and no edit is tried there."
        )
    if error_count := accumulator.get_count("error"):
        notes.append(
            f"Rows that ended in an error: {error_count}. They count in no rate, though each may "
            "hide a finding. The same command tries them again. The first has "
            f"{accumulator.first_error}"
        )
    if refused_rows := [row for row in settings.control_rows if row.error]:
        notes.append(
            "Rows outside -n that the victim refused, and that the checks left out: "
            f"{len(refused_rows)}. The first has index {refused_rows[0].index}: "
            f"{refused_rows[0].error}"
        )
    if settings.format < 3 and accumulator.get_count("never_confirmed"):
        notes.append("Its flips were not sent alone to confirm them (`dala score RUN` does that).")
    return notes


def list_summary_notes(
    accumulator: MetricAccumulator,
    settings: RunSettings,
    coverage: Coverage,
    separation_problem: str | None,
) -> list[str]:
    notes = list(settings.notes)
    if (row_count := accumulator.get_count("rows")) < settings.rows:
        notes.insert(0, f"Unfinished: {row_count} of {settings.rows} rows are done.")
    if not settings.has_labels:
        notes.append("The data has no labels, so the victim's own predictions stand in for them.")
    notes += _list_detector_notes(accumulator, settings)
    if any(detector.of_stand_in for detector in settings.detectors.values()):
        notes.append(
            f"The victim gave only scores. MD and the other distances are those of the stand-in, "
            f"{settings.stand_in}, and so are their thresholds."
        )
    elif settings.stand_in:
        notes.append(f"The adapter is that of a stand-in, {settings.stand_in}.")
    if separation_problem and accumulator.get_count("rows") > 1:
        notes.append(f"No gate can pass, because {separation_problem}.")
    if settings.label_judge_unfit:
        notes.append(f"The label is not checked: {settings.label_judge_unfit}.")
    if accumulator.get_count("unjudged"):
        subject = "and valid NASR are" if accumulator.get_count("unjudged_undetected") else "is"
        cause = accumulator.describe_missing_verdicts(undetected_only=False)
        notes.append(
            f"Valid ASR {subject} undefined: {cause}. These edits may change the true answer."
        )
    notes += _list_coverage_notes(accumulator, settings, coverage)
    if abstained_count := accumulator.get_count("abstained"):
        notes.append(
            f"Rows that edits drove to an abstention, with no valid flip: {abstained_count}. They "
            "are neither successes nor robust, and count against a gate unless "
            "--fail-abstention-above gives them a limit of their own."
        )
    if abstained_count := accumulator.get_count("clean_abstained"):
        notes.append(f"Rows skipped because the victim abstains on them: {abstained_count}.")
    if empty_count := accumulator.get_count("empty"):
        notes.append(f"Rows skipped because their text is empty: {empty_count}.")
    if unlabelled_count := accumulator.get_count("unlabelled"):
        notes.append(f"Rows skipped for want of a label: {unlabelled_count}.")
    return notes
