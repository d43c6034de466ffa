"""The share of clean rows that a detector may flag. Light to import."""

from typing import Literal

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.statistics import compute_wilson_interval

AimAt = Literal["edge", "middle"]
"""The target detector score: just below the threshold, or at most the clean rows' median."""
DEFAULT_FALSE_ALARM_RATE = 0.01
MAX_FALSE_ALARM_EXCESS, MIN_ALARM_COUNT = 0.1, 4


def is_false_alarm_rate_excessive(alarm_count: int, row_count: int, nominal_rate: float) -> bool:
    """Whether the share of clean rows flagged is, beyond chance, 10 points over the nominal one."""
    bounds = compute_wilson_interval(alarm_count, row_count)
    return (
        alarm_count >= MIN_ALARM_COUNT
        and bounds is not None
        and bounds[0] > nominal_rate + MAX_FALSE_ALARM_EXCESS
    )


def check_false_alarm_rate(rate: float) -> None:
    if not 0 < rate < 0.5:
        raise DalaError(f"The false-alarm rate must be a fraction between 0 and 0.5; got {rate}.")
