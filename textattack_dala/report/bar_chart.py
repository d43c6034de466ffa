"""Bar charts with intervals. templates/bar_chart.html.jinja draws them as tables, with CSS."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from textattack_dala.report.scan_text import NOT_MEASURED, format_small_percent

MAX_TICK_INTERVAL_COUNT = 5
MIN_AXIS_SPAN = 0.01
INTERVAL_CAPTION = "The black lines and the brackets are 95% intervals."
RANKING_CAPTION = (
    f"{INTERVAL_CAPTION} The order is by their lower ends, so that a group with few rows does not "
    "come first by chance."
)


@dataclass(frozen=True)
class Bar:
    """One row of a chart. `value` is None if it is undefined. `cells` fill the other columns."""

    label: str
    value: float | None
    interval: Sequence[float] | None
    cells: Sequence[str] = ()
    description: str = ""


@dataclass(frozen=True)
class BarChart:
    """Rates or, if `is_signed`, changes of a probability, on one axis that includes zero."""

    title: str
    caption: str
    label_title: str
    value_title: str
    axis_title: str
    bars: Sequence[Bar]
    cell_titles: Sequence[str] = ()
    is_signed: bool = False

    @cached_property
    def ticks(self) -> list[float]:
        """Multiples of 1, 2 or 5 times a power of ten, which span every value and interval."""
        values = [0, *(value for bar in self.bars for value in bar.interval or [bar.value or 0])]
        low, high = min(values), max(values)
        high = max(high, low + MIN_AXIS_SPAN)
        min_step = (high - low) / MAX_TICK_INTERVAL_COUNT
        magnitude = 10.0 ** math.floor(math.log10(min_step))
        step = next(
            factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step
        )
        first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
        return [round(index * step, 9) for index in range(first, last + 1)]

    def format_offset(self, value: float) -> str:
        """Return the position of `value` on the axis as a CSS percentage."""
        return f"{(value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2%}"

    def format_span_style(self, bounds: Sequence[float]) -> str:
        """Return the CSS that stretches an element between the two `bounds`."""
        width = abs(bounds[1] - bounds[0]) / (self.ticks[-1] - self.ticks[0])
        return f"left:{self.format_offset(min(bounds))};width:{width:.2%}"

    def format_tick(self, value: float) -> str:
        return f"{value:g}" if self.is_signed else f"{100 * value:g}%"

    def format_value(self, bar: Bar) -> str:
        if bar.value is None:
            return "no rows"
        return f"{bar.value:+z.3f}" if self.is_signed else format_rate(bar.value)

    def format_interval(self, bounds: Sequence[float]) -> str:
        low, high = (
            f"{bound:+z.3f}" if self.is_signed else format_rate(bound).removesuffix("%")
            for bound in bounds
        )
        return f"[{low}, {high}]"


def format_rate(rate: float | None) -> str:
    return NOT_MEASURED if rate is None else format_small_percent(rate)


def rank_bars(bars: Iterable[Bar]) -> list[Bar]:
    """Sort by the interval's lower bound, so that a group with one row does not rank first."""

    def get_sort_key(bar: Bar) -> tuple[float, float]:
        return (bar.interval or [-1.0])[0], bar.value or 0.0

    return sorted(bars, key=get_sort_key, reverse=True)
