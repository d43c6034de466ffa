"""The difference of two rates that were measured on the same rows."""

import math
from collections import Counter

from pydantic import BaseModel

from textattack_dala.domain.row_means import compute_difference_interval
from textattack_dala.domain.statistics import compute_rate, compute_wilson_interval

EventPairCounts = Counter[tuple[bool | None, bool | None]]
"""Row counts by (event before, event after). None means outside the denominator of that run."""


class RateChange(BaseModel):
    """A rate in two runs, its difference and the 95% interval of that. None means undefined."""

    before: float | None = None
    after: float | None = None
    difference: float | None = None
    interval: list[float] | None = None


def count_events(pairs: EventPairCounts, run_index: int) -> tuple[int, int]:
    """Return the numerator and the denominator of the first (0) or second (1) run."""
    counts = [
        sum(row_count for pair, row_count in pairs.items() if pair[run_index] is event)
        for event in (True, False)
    ]
    return counts[0], sum(counts)


def compute_rate_change(pairs: EventPairCounts) -> RateChange:
    """Use Newcombe's 95% interval for paired rates (Statistics in Medicine 17, 1998, method 10).

    Each rate keeps its denominator. A row in only one denominator adds no correlation.
    """
    first, second = count_events(pairs, 0), count_events(pairs, 1)
    before_bounds, after_bounds = compute_wilson_interval(*first), compute_wilson_interval(*second)
    if not before_bounds or not after_bounds:
        return RateChange(before=compute_rate(*first), after=compute_rate(*second))
    before, after = first[0] / first[1], second[0] / second[1]
    co_deviation = sum(
        count * (event_before - before) * (event_after - after)
        for (event_before, event_after), count in pairs.items()
        if event_before is not None and event_after is not None
    )
    # Newcombe's continuity correction, without which identical runs get a zero-width interval.
    co_deviation = max(co_deviation - 0.5, 0) if co_deviation > 0 else co_deviation
    normaliser = math.sqrt(first[0] * (1 - before) * second[0] * (1 - after))
    correlation = co_deviation / normaliser if normaliser else 0.0
    interval = compute_difference_interval(before, before_bounds, after, after_bounds, correlation)
    return RateChange(before=before, after=after, difference=after - before, interval=interval)
