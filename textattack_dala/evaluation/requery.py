"""Query another model on the texts of stored records, for `replay`, `transfer` and `harden`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textattack_dala.domain.record import Record
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.storage.replay import ReplayOutcome

type PredictFunction = Callable[[Sequence[Text]], Sequence[int]]
"""Returns the class index of each text, or `NO_ANSWER`."""


class PredictionPair(NamedTuple):
    """A model's class indexes for the two texts of a record. None means no answer."""

    original: int | None
    adversarial: int | None

    def classify_outcome(self, label: int | None) -> ReplayOutcome:
        """Return the outcome of a finding whose true class has index `label` in that model."""
        if self.original not in (label, None):
            return "newly_wrong"
        if self.original is None or self.adversarial is None:
            return "unanswered"
        return "fixed" if self.adversarial == label else "still_wrong"


def requery_records(records: Sequence[Record], predict: PredictFunction) -> list[PredictionPair]:
    """Return the predictions for each of `records`, sending each distinct text once.

    A record without an adversarial text repeats the prediction of its original. A record without
    a graded text is not sent, and gets (None, None).
    """
    texts_by_record = [[record.get_text(side) for side in record.sides] for record in records]
    unique_texts = list(dict.fromkeys(text for texts in texts_by_record for text in texts))
    class_indexes = predict(unique_texts) if unique_texts else []
    predictions = {
        text: None if class_index == NO_ANSWER else class_index
        for text, class_index in zip(unique_texts, class_indexes, strict=True)
    }
    return [
        PredictionPair(predictions[texts[0]], predictions[texts[-1]])
        if texts
        else PredictionPair(None, None)
        for texts in texts_by_record
    ]
