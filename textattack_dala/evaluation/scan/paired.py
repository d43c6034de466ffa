"""The difference of two mean rates that were measured on the same rows and samples."""

import math
from dataclasses import dataclass, field

from textattack_dala.domain.row_means import RowMean, compute_difference_interval
from textattack_dala.evaluation.regression.paired import RateChange


@dataclass
class PairedMeans:
    """Each rate keeps its own rows. A row in only one of them adds no correlation."""

    before: RowMean = field(default_factory=RowMean)
    after: RowMean = field(default_factory=RowMean)
    _shared_before: RowMean = field(default_factory=RowMean)
    _shared_after: RowMean = field(default_factory=RowMean)
    _product_total: float = 0.0

    def add_values(self, before: float | None, after: float | None) -> None:
        """None means that the row is outside the denominator of that scan."""
        if before is not None:
            self.before.add_value(before)
        if after is not None:
            self.after.add_value(after)
        if before is not None and after is not None:
            self._shared_before.add_value(before)
            self._shared_after.add_value(after)
            self._product_total += before * after

    def compute_change(self) -> RateChange:
        """For values of 0 and 1, this equals `compute_rate_change`."""
        before, after = self.before.mean, self.after.mean
        before_bounds = self.before.compute_rate_interval()
        after_bounds = self.after.compute_rate_interval()
        if before is None or after is None or not before_bounds or not after_bounds:
            return RateChange(before=before, after=after)
        co_deviation = (
            self._product_total
            - before * self._shared_after.total
            - after * self._shared_before.total
            + before * after * self._shared_before.row_count
        )
        # Newcombe's continuity correction, without which identical scans get a zero-width interval.
        co_deviation = max(co_deviation - 0.5, 0) if co_deviation > 0 else co_deviation
        normaliser = math.sqrt(self.before.squared_deviation * self.after.squared_deviation)
        correlation = max(co_deviation / normaliser, -1) if normaliser else 0.0
        interval = compute_difference_interval(
            before, before_bounds, after, after_bounds, correlation
        )
        return RateChange(before=before, after=after, difference=after - before, interval=interval)
