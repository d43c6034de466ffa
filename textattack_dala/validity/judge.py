"""The interface of a judge, which assesses the passages that uncertified edits change."""

from collections.abc import Sequence
from enum import Enum
from typing import Protocol

from textattack_dala.validity.passages import PassagePair


class Judgement(Enum):
    """Each value is the stored reason. Of several passages, the earliest member decides."""

    CHANGED = "the judge finds the meaning changed"
    UNNATURAL = "the judge finds the wording unnatural"
    NO_ANSWER = "the judge's reply is not one of the allowed answers"
    KEPT = "the judge finds the meaning kept"


class Judge(Protocol):
    @property
    def is_english_only(self) -> bool:
        """Whether text in another language must get no verdict."""

    def assess_passages(self, pairs: Sequence[PassagePair]) -> list[Judgement]:
        """Return a judgement for each (original, edited) pair. `pairs` is not empty."""
