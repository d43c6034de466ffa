"""Parse the output of a function or a server into one answer for each text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.decision import HeadType

Answer = str | dict[str, float] | list[float]
"""A label, scores by label, or scores in the order of the classes."""
UNLISTED_CLASS = "(another class)"
"""Placeholder for every class that the victim did not predict during probing."""


type Formatter = Callable[[object], str]
"""Redacts and shortens a victim's output for an error message."""


class InvalidAnswerError(DalaError):
    """The answer for one text cannot be parsed."""


class MissingScoreError(InvalidAnswerError):
    """The answer is well-formed, but a required score is NaN, infinite, null or absent."""


class ScoreFormat(NamedTuple):
    head: HeadType
    are_probabilities: bool


class LabelledScores(list[float]):
    """Scores in class order with the name of the top class, as vLLM's /classify sends them."""

    def __init__(self, scores: Sequence[float], label: str) -> None:
        super().__init__(scores)
        self.label = label

    def serialize(self) -> dict[str, Any]:
        return {"label": self.label, "probs": list(self)}

    @staticmethod
    def deserialize(cached: Any) -> Answer:
        """Invert `serialize`, and return any other answer unchanged."""
        match cached:
            case {"label": str(label), "probs": list(scores)}:
                return LabelledScores(scores, label)
        answer: Answer = cached
        return answer


def list_answers(output: Any, text_count: int, format_value: Formatter) -> list[Any]:
    """Split the output for a batch into one unparsed answer for each text."""
    output = output.to_numpy() if hasattr(output, "to_numpy") else output
    if isinstance(output, str | bytes | Mapping) or not hasattr(output, "__iter__"):
        raise DalaError(f"it returned {format_value(output)} instead of a list of answers")
    if len(values := list(output)) != text_count:
        raise DalaError(f"it returned {len(values)} answers for {text_count} texts")
    return values


def parse_answer(value: Any, format_value: Formatter) -> Answer:
    answer = None
    with suppress(TypeError, ValueError, KeyError, OverflowError):
        answer = _match_answer(value.tolist() if hasattr(value, "tolist") else value)
    if answer is None:
        raise InvalidAnswerError(
            f"it answered {format_value(value)}, which is neither a label nor scores"
        )
    scores = answer.values() if isinstance(answer, dict) else answer
    if not isinstance(scores, str) and not all(map(math.isfinite, scores)):
        raise MissingScoreError(f"it answered {format_value(value)}, with a non-finite score")
    return answer


def _match_answer(value: Any) -> Answer | None:
    match value:
        case (str() | int()) as label if label != "":
            return str(label)
        case {"label": label, "probs": [_, *_] as probabilities}:
            scores = list(map(_parse_score, probabilities))
            return scores if label is None else LabelledScores(scores, str(label))
        case [str(label)] | {"label": label} if "score" not in value and label is not None:
            return str(label)
        case {"label": label, "score": score}:
            return {str(label): _parse_score(score)}
        case {"labels": labels, "scores": scores}:
            return dict(zip(map(str, labels), map(_parse_score, scores), strict=True)) or None
        case [{"label": _}, *_]:
            return {str(item["label"]): _parse_score(item["score"]) for item in value}
        case Mapping() if value:
            return {str(label): _parse_score(score) for label, score in value.items()}
        case [_, *_]:
            return list(map(_parse_score, value))
        case float():
            return [float(value)]
    return None


def _parse_score(score: Any) -> float:
    return math.nan if score is None else float(score)  # Most JSON encoders write NaN as null.


def is_abstention(answer: Answer, abstain_label: str | None) -> bool:
    """Whether `answer` names `abstain_label` as its only or its top label."""
    if abstain_label is None:
        return False
    names = collect_label_names([answer])
    return set(map(normalise_label, names)) == {normalise_label(abstain_label)}


def collect_label_names(answers: Sequence[Answer]) -> set[str]:
    names = {answer.label for answer in answers if isinstance(answer, LabelledScores)}
    labelled_answers = (answer for answer in answers if not isinstance(answer, list))
    return names.union(*([item] if isinstance(item, str) else item for item in labelled_answers))


def has_all_class_scores(answers: Sequence[Answer]) -> bool:
    """Whether each answer scores every class, and not only the top one."""
    if any(isinstance(answer, list) for answer in answers):
        return True
    names = collect_label_names(answers)
    return len(names) > 1 and all(isinstance(a, dict) and len(a) == len(names) for a in answers)


def get_natural_sort_key(name: str) -> list[int | str]:
    """Return a key that sorts LABEL_2 before LABEL_10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]
