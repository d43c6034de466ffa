"""Preconditions under which a difference between two runs is due to their models."""

from collections.abc import Callable
from pathlib import Path

from textattack_dala.data.class_matching import match_classes
from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.regression.differences import (
    describe_difference,
    list_attack_differences,
)
from textattack_dala.evaluation.regression.events import RunEvents
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import Summary

_RESCORE_HINT = "Run `dala score` on one of them with the other's {}."
_REQUIRED_EQUAL_SETTINGS: list[tuple[str, Callable[[RunSettings], object], str]] = [
    ("number of rows", lambda run: run.rows, "Attack the same rows, with the same -n."),
    ("judge", lambda run: run.judge, _RESCORE_HINT.format("--judge")),
    (
        "label judge",
        lambda run: run.label_check and (run.label_judge, run.task),
        _RESCORE_HINT.format("--judge and --task"),
    ),
    ("kinds of edit left out", lambda run: sorted(run.left_out), "Attack with the same --edits."),
    (
        "detectors that a finding must pass",
        lambda run: sorted(run.finding_detectors),
        "Give both models a kit, or neither, and the same --aim.",
    ),
    ("use of --aim", lambda run: run.must_evade, "Attack both with the same --aim."),
    (
        "false alarms allowed",
        lambda run: sorted(
            {run.detectors[name].nominal_false_alarm_rate for name in run.finding_detectors}
        ),
        _RESCORE_HINT.format("--false-alarm-rate"),
    ),
]


def build_comparison_error(cause: str) -> DalaError:
    return DalaError(f"These cannot be compared: {cause}")


def check_run(path: Path, summary: Summary) -> None:
    if summary.settings.format == 1:
        raise build_comparison_error(
            f"{path} is of format 1, where valid means that the label is kept, and not the "
            f"meaning. `dala score {path}` judges it again."
        )
    if summary.rows < summary.settings.rows:
        raise build_comparison_error(
            f"{path} is unfinished ({summary.rows} of {summary.settings.rows} rows are done). Run "
            "its attack again."
        )


def check_settings(first: RunSettings, second: RunSettings, is_gated: bool) -> None:
    """Require equal grading. If `is_gated`, also require equal attacks: a weaker one would pass."""
    causes = [
        f"{describe_difference(title, get_value(first), get_value(second))}. {remedy}"
        for title, get_value, remedy in _REQUIRED_EQUAL_SETTINGS
        if get_value(first) != get_value(second)
    ]
    if is_gated and (differences := list_attack_differences(first, second)):
        causes.append(
            f"{'; '.join(differences)}. A gate needs the same attack on both models: use the same "
            "options, or leave --fail-above out to see the metrics."
        )
    if causes:
        raise build_comparison_error("they differ in " + " They also differ in ".join(causes))


def check_rows(
    first: RunEvents, second: RunEvents, first_settings: RunSettings, second_settings: RunSettings
) -> None:
    class_indexes = match_classes(first_settings.label_names, second_settings.label_names)
    if class_indexes is None:
        difference = describe_difference(
            "classes", first_settings.label_names[:8], second_settings.label_names[:8]
        )
        raise build_comparison_error(
            f"they differ in {difference}. Give both the same --label-names."
        )
    if first.rows.keys() != second.rows.keys():
        raise build_comparison_error(
            "they hold other rows of the data. Use the same -n, --shuffle and --seed."
        )
    for index, first_row in first.rows.items():
        second_row = second.rows[index]
        if first_row.text_hash != second_row.text_hash:
            raise build_comparison_error(
                f"their rows differ: row {index} has another text in the second run."
            )
        if (
            first_row.events
            and second_row.events
            and class_indexes[first_row.label or 0] != second_row.label
        ):
            first_name = first_settings.label_names[first_row.label or 0]
            second_name = second_settings.label_names[second_row.label or 0]
            has_labels = first_settings.has_labels and second_settings.has_labels
            hint = "" if has_labels else " The data needs a label column."
            raise build_comparison_error(
                f"their labels differ: row {index} is {first_name} in one, and {second_name} in "
                f"the other.{hint}"
            )
