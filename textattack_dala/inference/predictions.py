"""A classifier's answers as NumPy arrays. This module does not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.decision import Decision, compute_sigmoid

OutputKind = Literal["scores", "logits", "features"]
NO_ANSWER = -1
"""The prediction of a victim that abstains. It is neither a flip nor a correct answer."""
REFUSED = -2
"""The prediction for a text on which the victim raised. Only `TolerantReader` returns it."""
NO_ANSWER_LOGIT = -1e9
"""The value of every logit of an abstention."""
_EXCLUDED_CLASS_LOGIT = -30.0
NON_FINITE_MESSAGE = "The victim returned NaN or infinity for a text of this row."


@dataclass(frozen=True)
class Predictions:
    """The result of `Victim.predict`, with one row for each text.

    Args:
        classes: [texts], indexes into `Victim.label_names`, or `NO_ANSWER` for an abstention.
        probabilities: [texts, classes], or None for a victim that returns only labels. Logits and
            margins are passed through a softmax. Under a threshold other than 0.5, the predicted
            class need not have the highest probability. NaN where the victim gave no scores.
        label_scores: [texts, labels], the score of each of `Victim.multi_label_names`, or None.
        label_decisions: [texts, labels], whether each such score is above the threshold, or None.

    Example:
        >>> predictions = Predictions.from_logits(np.array([[0.0, 2.0]]))
        >>> predictions.classes.tolist(), predictions.confidences.round(2).tolist()
        ([1], [0.88])
    """

    classes: NDArray[np.int64]
    probabilities: NDArray[np.float32] | None = None
    label_scores: NDArray[np.float32] | None = None
    label_decisions: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def is_answered(self) -> NDArray[np.bool_]:
        """[texts]: False for an abstention or a refusal."""
        return self.classes >= 0

    @property
    def confidences(self) -> NDArray[np.float32] | None:
        """[texts]: the probability of the predicted class, or NaN where there is no answer."""
        if self.probabilities is None:
            return None
        chosen = self.probabilities[np.arange(len(self)), self.classes.clip(min=0)]
        return np.where(self.is_answered, chosen, np.float32("nan"))

    def select_rows(self, row_indexes: Sequence[int] | NDArray[Any]) -> Predictions:
        indexes = np.asarray(row_indexes, dtype=np.intp)
        return _combine_fields([self], lambda arrays: arrays[0][indexes])

    @staticmethod
    def from_parts(parts: Sequence[Predictions]) -> Predictions:
        return _combine_fields(parts, np.concatenate)

    @staticmethod
    def from_logits(
        logits: NDArray[Any],
        has_scores: bool = True,
        decision: Decision | None = None,
        head_outputs: NDArray[Any] | None = None,
    ) -> Predictions:
        """Convert [texts, classes] logits. Raise `DalaError` for NaN or infinity.

        `head_outputs` is the input of `decision.compute_logits`, required for a multi-label head.
        """
        logits = logits.astype(np.float32)  # As in `Readings`, so that both break ties equally.
        max_logits = logits.max(axis=1, keepdims=True)
        if not np.isfinite(max_logits).all():
            raise DalaError(NON_FINITE_MESSAGE)
        is_abstention = max_logits == NO_ANSWER_LOGIT
        classes = np.where(is_abstention[:, 0], NO_ANSWER, logits.argmax(axis=1))
        if not has_scores:
            return Predictions(classes)

        def mask_abstentions(scores: NDArray[Any]) -> NDArray[np.float32]:
            return np.where(is_abstention, np.nan, scores).astype(np.float32)

        if decision is None:
            weights = np.exp(logits - max_logits)
            return Predictions(classes, mask_abstentions(weights / weights.sum(1, keepdims=True)))
        probabilities = mask_abstentions(decision.compute_probabilities(logits))
        if head_outputs is None or not decision.is_multi_label:
            return Predictions(classes, probabilities)
        is_positive = (head_outputs - decision.threshold_logit > 0) & ~is_abstention
        label_scores = mask_abstentions(compute_sigmoid(head_outputs))
        return Predictions(classes, probabilities, label_scores, is_positive)


def _combine_fields(parts: Sequence[Predictions], combine: Callable[[Any], Any]) -> Predictions:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    combined: list[Any] = [None if arrays[0] is None else combine(arrays) for arrays in fields]
    return Predictions(*combined)


def build_one_hot_logits(labels: Sequence[int | None], class_count: int) -> NDArray[np.float32]:
    """Return [labels, classes] one-hot logits. A label of None encodes `NO_ANSWER`."""
    logits = np.full((len(labels), class_count), _EXCLUDED_CLASS_LOGIT, dtype=np.float32)
    for row, label in zip(logits, labels, strict=True):
        row[label] = NO_ANSWER_LOGIT if label is None else 0.0
    return logits
