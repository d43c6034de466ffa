"""Query the victim, and split its predictions into one answer for each head."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import Predictions
from textattack_dala.victims import Victim
from textattack_dala.victims.options import CacheMode
from textattack_dala.victims.refusals import TolerantReader

SCORE_DIGITS = 5
PREDICTED_CLASS = "predicted class"
"""The score name of the class that a victim of over two classes predicts for the clean text."""


class AnswerTable(NamedTuple):
    """The victim's answers to distinct texts. A list has one entry for each head."""

    positions: dict[Text, int]
    classes: list[list[int]]
    predictions: Predictions
    errors: dict[Text, str]

    def get_classes(self, text: Text) -> list[int]:
        return self.classes[self.positions[text]]

    def merge_table(self, other: AnswerTable) -> AnswerTable:
        """Return the answers of both tables, which must share no text."""
        offset = len(self.classes)
        return AnswerTable(
            self.positions | {text: offset + index for text, index in other.positions.items()},
            self.classes + other.classes,
            Predictions.from_parts([self.predictions, other.predictions]),
            self.errors | other.errors,
        )

    def get_scores(self, text: Text, classes: Sequence[int]) -> list[float] | None:
        """Return the probability of each head's entry of `classes`, or None without scores."""
        position, predictions = self.positions[text], self.predictions
        if predictions.probabilities is None or classes[0] < 0:
            return None
        scores = [float(predictions.probabilities[position, classes[0]])]
        if predictions.label_scores is not None:
            label_scores = zip(
                predictions.label_scores[position].tolist(), classes[1:], strict=True
            )
            scores += (score if is_present else 1 - score for score, is_present in label_scores)
        return _round_scores(scores)

    def compute_score_shifts(self, text: Text, original: Text) -> list[float]:
        """Return the change of each score that `list_score_names` names, if both texts have it."""
        predictions, clean_class = self.predictions, self.get_classes(original)[0]
        if (scores := predictions.label_scores) is None:
            if (scores := predictions.probabilities) is None or clean_class < 0:
                return []
            class_index = 1 if scores.shape[1] == 2 else clean_class
            scores = scores[:, class_index : class_index + 1]
        shifts = scores[self.positions[text]] - scores[self.positions[original]]
        return _round_scores(shifts.tolist()) or []


def list_score_names(victim: Victim, label_names: Sequence[str]) -> list[str]:
    if "scores" not in victim.capabilities:
        return []
    if victim.multi_label_names:
        return list(victim.multi_label_names)
    return [label_names[1] if len(label_names) == 2 else PREDICTED_CLASS]


def query_victim(
    reader: TolerantReader, texts: Sequence[Text], cache_mode: CacheMode = "any"
) -> AnswerTable:
    """Send each distinct one of `texts` once. `reader.errors` is reset, to bound its memory."""
    reader.errors = {}
    positions = {text: position for position, text in enumerate(dict.fromkeys(texts))}
    predictions = reader.predict(list(positions), cache_mode)
    classes = predictions.classes[:, None]
    if predictions.label_decisions is not None:
        classes = np.hstack([classes, np.where(classes < 0, classes, predictions.label_decisions)])
    return AnswerTable(positions, classes.tolist(), predictions, reader.errors)


def _round_scores(scores: Sequence[float]) -> list[float] | None:
    """Return None if a score is NaN, as it is for an abstention."""
    if any(map(math.isnan, scores)):
        return None
    return [round(score, SCORE_DIGITS) for score in scores]
