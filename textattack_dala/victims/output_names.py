"""Infer the class or score names of a black box from its answers."""

import logging
from collections.abc import Sequence

from textattack_dala.data.labels import normalise_label
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.victims.answers import (
    UNLISTED_CLASS,
    Answer,
    LabelledScores,
    collect_label_names,
    get_natural_sort_key,
    has_all_class_scores,
)

logger = logging.getLogger(__name__)


def _find_index_labels(answers: Sequence[Answer]) -> dict[int, str]:
    """Map the index of each class that has been the top one to its name, unless that is an id."""
    labelled = (answer for answer in answers if isinstance(answer, LabelledScores))
    return {
        answer.index(max(answer)): answer.label
        for answer in labelled
        if answer.count(max(answer)) == 1 and not _is_class_id(answer.label)
    }


def has_every_class(answers: Sequence[Answer]) -> bool:
    if labels := _find_index_labels(answers):
        return len(labels) == max(len(answer) for answer in answers if isinstance(answer, list))
    return has_all_class_scores(answers)


def _is_class_id(name: str) -> bool:
    return normalise_label(name).removeprefix("label_").isdecimal()


def infer_output_names(
    model_name: str, answers: Sequence[Answer], declared_classes: Sequence[str], preview: Preview
) -> list[str]:
    predicted_names = sorted(collect_label_names(answers), key=get_natural_sort_key)
    requested_names = declared_classes or preview.label_names
    if score_counts := {len(answer) for answer in answers if isinstance(answer, list)}:
        return _resolve_score_names(model_name, answers, max(score_counts), requested_names)
    is_one_score = len(predicted_names) == 1 and isinstance(answers[0], dict)
    top_scores = [max(answer.values()) for answer in answers if isinstance(answer, dict)]
    # The top probability of n classes is at least 1 / n.
    if (
        is_one_score
        and requested_names
        and not declared_classes
        and min(top_scores) < 1 / len(requested_names)
    ):
        return predicted_names
    keys = set(map(normalise_label, requested_names))
    are_ids = all(map(_is_class_id, predicted_names))
    if requested_names and (
        declared_classes or are_ids or keys.issuperset(map(normalise_label, predicted_names))
    ):
        return list(requested_names)
    if (
        has_all_class_scores(answers)
        or is_one_score
        or len(predicted_names) == len(requested_names)
    ):
        return predicted_names
    if rare_labels := sorted(preview.find_rare_labels(predicted_names)):
        logger.warning(
            "Assuming classes that the victim never predicted: %s.", ", ".join(rare_labels)
        )
    return [*sorted([*predicted_names, *rare_labels], key=get_natural_sort_key), UNLISTED_CLASS]


def _resolve_score_names(
    model_name: str, answers: Sequence[Answer], class_count: int, requested_names: Sequence[str]
) -> list[str]:
    """Name each index of a list of scores. The victim's names override `requested_names`."""
    names = [f"LABEL_{index}" for index in range(class_count)]
    if len(requested_names) == class_count:
        names = list(requested_names)
    keys = list(map(normalise_label, names))
    for index, label in _find_index_labels(answers).items():
        if normalise_label(label) not in keys:
            names[index] = label
        elif keys[index] != normalise_label(label):
            raise DalaError(
                f"--label-names must follow the victim's own order: class {index} of "
                f"{model_name} is {label!r}."
            )
    return names
