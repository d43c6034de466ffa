"""The success criteria that an assessed text can meet."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any


@dataclass(frozen=True)
class Assessment:
    """One text, as the objective scores it. `progress` is in logits, and positive after a flip.

    `evidence` is the source of the assessment: `Readings`, or a TextAttack result.
    """

    prediction: int
    flipped: bool
    undetected: bool
    complete: bool
    progress: float
    evidence: Any = None
    detector_queries: int = 0
    margin: float = 0.0
    """`progress` without the detectors' terms."""


class Criterion(IntEnum):
    """In order of strictness: each criterion implies the ones before it."""

    FLIPPED = auto()
    """The prediction meets the goal."""
    UNDETECTED = auto()
    """In addition, every detector's score is within its threshold."""
    COMPLETE = auto()
    """In addition, every detector's score is within the stricter level that `aim_at` sets."""

    def is_met_by(self, assessment: Assessment) -> bool:
        match self:
            case Criterion.FLIPPED:
                return assessment.flipped
            case Criterion.UNDETECTED:
                return assessment.undetected
            case Criterion.COMPLETE:
                return assessment.complete
