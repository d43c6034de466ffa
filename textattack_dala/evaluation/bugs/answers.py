"""Query the victim within a budget, and never send a text twice."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.inputs import BugRow, HeadClass
from textattack_dala.inference.predictions import REFUSED
from textattack_dala.victims.base import Victim
from textattack_dala.victims.refusals import TolerantReader

QUERY_BATCH_SIZE = 1024


class HeadAnswers(NamedTuple):
    """The victim's answer to one text.

    Args:
        classes: The class index for each head. It is negative for an abstention or a refusal.
        probabilities: [heads, classes], or None for a label-only victim.
    """

    classes: tuple[int, ...]
    probabilities: NDArray[np.float32] | None

    @property
    def is_refused(self) -> bool:
        return self.classes[0] == REFUSED

    def list_flipped_heads(self, row: BugRow) -> list[int]:
        """Return the heads whose correct answer for `row` has become another class."""
        return [
            head
            for head, label in enumerate(row.labels)
            if label is not None and 0 <= self.classes[head] != label
        ]

    def get_probability(self, head: int, class_index: int) -> float | None:
        if self.probabilities is None or class_index < 0:
            return None
        return round(float(self.probabilities[head, class_index]), 4)


class AnswerCache:
    """The answers to at most `max_query_count` texts."""

    def __init__(
        self,
        victim: Victim,
        label_names: Sequence[str] | None,
        is_multi_label: bool,
        max_query_count: int,
    ) -> None:
        self.victim, self.is_multi_label = victim, is_multi_label
        self.label_names = label_names or victim.label_names
        self.max_query_count = max_query_count
        self.answers: dict[Text, HeadAnswers] = {}
        self._reader = TolerantReader(victim)

    @property
    def remaining_query_count(self) -> int:
        return self.max_query_count - len(self.answers)

    def fetch_answers(self, texts: Iterable[Text]) -> None:
        """Add `texts` to `answers`, in order, until the budget is spent."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self.answers]
        for batch in chunked(new_texts[: self.remaining_query_count], QUERY_BATCH_SIZE):
            predictions = self._reader.predict(batch)
            self._reader.errors.clear()
            classes, scores = predictions.classes[:, None], predictions.label_scores
            probabilities = predictions.probabilities
            if self.is_multi_label and scores is not None:
                classes = np.where(classes < 0, classes, np.asarray(predictions.label_decisions))
                probabilities = np.stack([1 - scores, scores], axis=-1)
            elif probabilities is not None:
                probabilities = probabilities[:, None]
            for index, text in enumerate(batch):
                self.answers[text] = HeadAnswers(
                    tuple(classes[index].tolist()),
                    None if probabilities is None else probabilities[index],
                )

    def get_class_name(self, head_class: HeadClass) -> str:
        head, label = head_class
        if not self.is_multi_label:
            return self.label_names[label]
        name = self.victim.multi_label_names[head]
        return name if label else f"not {name}"
