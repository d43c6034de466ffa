"""A classifier's outputs for a batch of texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import NO_ANSWER as NO_ANSWER
from textattack_dala.inference.predictions import NO_ANSWER_LOGIT, NON_FINITE_MESSAGE
from textattack_dala.inference.predictions import OutputKind as OutputKind


@dataclass(frozen=True)
class Readings:
    """A classifier's outputs for a batch of texts: the input of `Detector.fit` and
    `Detector.score`.

    Args:
        texts: The texts, each a tuple of columns.
        logits: [texts, classes]. For a label-only victim they encode a one-hot distribution.
        features: [texts, hidden], the last layer's state at the position that the head uses, before
            any pooler. [texts, 0] if the victim exposes no hidden states.

    Example:
        readings = Readings([("Good.",)], torch.tensor([[-1.0, 2.0]]), torch.empty(1, 0))
        assert readings.predictions == [1]
    """

    texts: Sequence[Text]
    logits: Tensor
    features: Tensor

    def __len__(self) -> int:
        return len(self.texts)

    def select_rows(self, row_indexes: Sequence[int]) -> Readings:
        indexes = list(row_indexes)
        texts = [self.texts[index] for index in indexes]
        return Readings(texts, self.logits[indexes], self.features[indexes])

    def split_rows(self) -> list[Readings]:
        """Return the readings of each text, as views."""
        rows = zip(self.texts, self.logits.split(1), self.features.split(1), strict=True)
        return [Readings([text], logits, features) for text, logits, features in rows]

    def move_to_cpu(self) -> Readings:
        return Readings(self.texts, self.logits.cpu(), self.features.cpu())

    @property
    def predictions(self) -> list[int]:
        max_logits, classes = self.logits.max(dim=1)
        return classes.masked_fill(max_logits == NO_ANSWER_LOGIT, NO_ANSWER).tolist()

    def require_finite(self) -> Readings:
        """Raise `DalaError` for NaN or infinity. A logit of -inf is a probability of 0."""
        if not (self.logits.amax(dim=1).isfinite().all() and self.features.isfinite().all()):
            raise DalaError(NON_FINITE_MESSAGE)
        return self

    @staticmethod
    def from_logits(texts: Sequence[Text], logits: Tensor | NDArray[Any]) -> Readings:
        """Return the readings of a victim that exposes no hidden states."""
        return Readings(texts, torch.as_tensor(logits).float(), torch.zeros(len(texts), 0))

    @staticmethod
    def from_parts(parts: Sequence[Readings]) -> Readings:
        return Readings(
            [text for part in parts for text in part.texts],
            torch.cat([part.logits for part in parts]),
            torch.cat([part.features for part in parts]),
        )
