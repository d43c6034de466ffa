"""Describe an attack's summary in sentences, for the terminal, the report and TextAttack."""

from collections.abc import Sequence

from textattack_dala.domain.record import PAPER_DETECTORS, Record
from textattack_dala.edits.registry import has_misspelling
from textattack_dala.report.formatting import (
    DETECTOR_TITLES,
    METRIC_TITLES,
    VALIDITY_LABELS,
    build_rate_formatter,
    format_percent,
)
from textattack_dala.storage.summary import Summary


def list_notes(summary: Summary) -> list[str]:
    notes, settings = list(summary.notes), summary.settings
    if settings.label_judge:
        notes.append(
            f"By {settings.label_judge} ({format_percent(summary.judge_accuracy)} right on the "
            f"clean rows), label_kept_nasr is {build_rate_formatter('label_kept_nasr')(summary)}."
        )
    if settings.adapted:
        notes.append(f"Adapted from TextAttack's recipe: {settings.adapted}.")
    return notes


def describe_result(summary: Summary) -> str:
    counts, coverage = summary.counts, summary.coverage
    if not counts.attacked:
        cause = coverage.describe_gaps() or "the model got none right, or none could be read"
        return f"No row was attacked: {cause}."
    text = f"An edit fooled the model on {counts.succeeded:,} of the {counts.attacked:,} rows"
    text += f" attacked{_describe_headline(summary)}"
    if counts.abstained:
        text += f" On {counts.abstained:,} with no valid flip, an edit made the model abstain."
    if counts.inconclusive:
        text += f" On {counts.inconclusive:,} with no flip, the search was inconclusive."
    if counts.uncounted:
        text += f" Another {counts.uncounted:,} could not be measured."
    return text


def _describe_headline(summary: Summary) -> str:
    """Complete the sentence that gives the number of successes."""
    counts, metric = summary.counts, summary.headline
    rate, text = summary.get_rate(metric), ""
    if "nasr" in metric:
        titles = [DETECTOR_TITLES.get(name, name) for name in summary.settings.finding_detectors]
        text = f", and {counts.undetected:,} of those edits got past {' and '.join(titles)}"
    if not counts.succeeded:
        return "."
    if rate is None:
        return f"{text}. How many of them keep the meaning is not known."
    if not metric.startswith("valid"):
        return f"{text}: {rate:.0%} of the rows ({METRIC_TITLES[metric]})."
    text += (
        f". {round(rate * counts.attacked):,} also keep the meaning: findings, on {rate:.0%} of "
        f"the rows (valid {metric.removeprefix('valid_').upper()}), and on "
        f"{summary.get_rate(f'{metric}_spelled'):.0%} with no misspelling."
    )
    if metric == "valid_asr" and summary.valid_nasr is None:
        text += " Whether a detector would catch them is not known."
    return text


def describe_assumption(summary: Summary) -> str:
    """State the assumption behind validity. It accompanies every `describe_result`."""
    settings = summary.settings
    if has_misspelling(settings.left_out):
        text = (
            f"The class names say that form is the label, so {', '.join(settings.left_out)} edits "
            "do not count. This assumes that no other change of form alters the true answer."
        )
    else:
        text = (
            "This assumes that spelling, style and a neutral phrase do not alter the true answer."
        )
    edit_list = f"The edits were {', '.join(settings.edits)}; " if settings.edits else ""
    return (
        f"{text} {edit_list}--edits chooses the kinds{'' if edit_list else ' of our own attack'}."
    )


def list_success_attributes(record: Record, label_names: Sequence[str]) -> list[str]:
    """Return the class change, the detection status and the validity of a success."""
    before, after = (
        label_names[label or 0] for label in (record.label, record.adversarial_prediction)
    )
    detection = "undetected" if record.is_undetected else "detected"
    if record.undetected is None and PAPER_DETECTORS.isdisjoint(record.scores["adversarial"]):
        detection = "detection unknown"
    return [f"{before} -> {after}", detection, VALIDITY_LABELS[record.valid]]


def group_notes(summaries: Sequence[Summary]) -> list[str]:
    """Return each note once, prefixed with its attacks unless it applies to all of them."""
    attacks_by_note: dict[str, list[str]] = {}
    for summary in summaries:
        for note in list_notes(summary):
            attacks_by_note.setdefault(note, []).append(summary.settings.attack)
    return [
        note if len(names) == len(summaries) else f"{', '.join(names)}: {note}"
        for note, names in attacks_by_note.items()
    ]
