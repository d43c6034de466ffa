"""Means over rows that each have several samples, with rows as the independent units."""

import math
from dataclasses import dataclass

from textattack_dala.domain.statistics import Z_95, compute_wilson_interval


@dataclass(slots=True)
class RowMean:
    """The running mean of one value for each row, in constant memory."""

    row_count: int = 0
    total: float = 0.0
    square_total: float = 0.0

    def add_value(self, value: float) -> None:
        self.row_count += 1
        self.total += value
        self.square_total += value * value

    @property
    def mean(self) -> float | None:
        return self.total / self.row_count if self.row_count else None

    @property
    def squared_deviation(self) -> float:
        """The sum of the squared deviations from the mean."""
        return max(self.square_total - self.total**2 / max(self.row_count, 1), 0.0)

    def compute_rate_interval(self) -> list[float] | None:
        """Return the 95% interval of a mean of fractions, such as the flip rates of rows.

        It spans two generalisations of Wilson's interval, and equals it if each value is 0 or 1.
        The first uses the observed variance. It still allows for a few unseen rows on which every
        sample flips, so that it is not degenerate at zero flips. The second uses the effective
        sample size, and keeps the bound towards the nearer of 0 and 1 from being too tight.
        """
        if (mean := self.mean) is None:
            return None
        row_count, deviation = self.row_count, self.squared_deviation
        half_width = Z_95 * math.sqrt(deviation + Z_95**2 / 4)
        bounds = [
            (self.total + Z_95**2 / 2 + sign * half_width) / (row_count + Z_95**2)
            for sign in (-1, 1)
        ]
        # One pseudo-row of the largest variance bounds the design effect when all rows are equal.
        max_variance = mean * (1 - mean)
        if max_variance > 0:
            variance = min((deviation + max_variance) / row_count, max_variance)
            effective_size = row_count * max_variance / variance
            bounds += compute_wilson_interval(mean * effective_size, effective_size) or []
        return [max(min(*bounds, mean), 0.0), min(max(*bounds, mean), 1.0)]

    def compute_normal_interval(self) -> list[float] | None:
        """Return the 95% normal interval of the mean, or None for fewer than two rows."""
        if (mean := self.mean) is None or self.row_count < 2:
            return None
        half_width = Z_95 * math.sqrt(
            self.squared_deviation / (self.row_count - 1) / self.row_count
        )
        return [mean - half_width, mean + half_width]


def compute_difference_interval(
    before: float,
    before_bounds: list[float],
    after: float,
    after_bounds: list[float],
    correlation: float,
) -> list[float]:
    """Return the interval of `after - before`, from the interval of each (Newcombe's method)."""

    def combine_margins(first_margin: float, second_margin: float) -> float:
        cross_term = 2 * correlation * first_margin * second_margin
        return math.sqrt(max(first_margin**2 - cross_term + second_margin**2, 0))

    return [
        after - before - combine_margins(after - after_bounds[0], before_bounds[1] - before),
        after - before + combine_margins(after_bounds[1] - after, before - before_bounds[0]),
    ]
