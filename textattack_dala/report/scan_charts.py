"""The charts of a scan's page: by perturbation, by group of rows, and by variant."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from textattack_dala.report.bar_chart import (
    INTERVAL_CAPTION,
    RANKING_CAPTION,
    Bar,
    BarChart,
    format_rate,
    rank_bars,
)
from textattack_dala.storage.scan import FlipRates, PerturbationSummary, ScanSummary

MAX_GROUP_COUNT, MAX_SCORE_COUNT = 100, 12
"""The limits on the classes, slices or variants of one chart, and on the charted scores."""
TERM_TITLES = {"identity": "Term", "name": "Name"}
FLIP_AXIS_TITLE = "Flip rate (% of samples)"


@dataclass(frozen=True)
class Breakdown:
    """The flip rates of some groups of rows, such as the classes."""

    title: str
    description: str
    group_title: str
    group_count: int
    rates: dict[str, dict[str, FlipRates]]
    """By group, worst first, and then by perturbation. At most `MAX_GROUP_COUNT` groups."""
    charts: dict[str, BarChart]
    """By perturbation."""

    @property
    def max_flip_rate(self) -> float:
        all_rates = (rates for by_name in self.rates.values() for rates in by_name.values())
        return max((rates.flip_rate or 0 for rates in all_rates), default=0)


def rank_perturbations(summary: ScanSummary) -> dict[str, PerturbationSummary]:
    """Return the perturbations that apply to some row, with the highest flip rate first."""
    items = [item for item in summary.perturbations.items() if item[1].applicable_row_count]
    return dict(sorted(items, key=lambda item: item[1].flip_rate or 0, reverse=True))


def build_perturbation_chart(summary: ScanSummary) -> BarChart:
    perturbations = rank_perturbations(summary)
    chart = _build_rate_chart(
        summary, "How often each perturbation flips the answer", "Perturbation", perturbations
    )
    bars = [replace(bar, description=perturbations[bar.label].description) for bar in chart.bars]
    return replace(chart, bars=bars, caption=f"The highest rate is first. {INTERVAL_CAPTION}")


def list_breakdowns(summary: ScanSummary) -> Iterator[Breakdown]:
    settings = summary.settings
    first_head, *label_heads = settings.heads
    description = "Each row is grouped by its correct class, so a flip leaves that class."
    if label_heads:
        description += " A row is “flagged” if it has any of the model's labels."
    if len(first_head.class_names) == 2:
        description += (
            " If the model is meant to catch one class, flips from that class are misses, and "
            "flips from the other are false alarms."
        )
    yield _build_class_breakdown(summary, "Class", description, first_head.class_names)
    if label_heads:
        absent_name, present_name = label_heads[0].class_names
        description = (
            f"Each label is a decision of its own. A flip from “{present_name}” is a miss, and a "
            f"flip from “{absent_name}” is a false alarm."
        )
        names = [name for head in label_heads for name in head.class_names]
        yield _build_class_breakdown(summary, "Label", description, names)
    for column in settings.slice_columns:
        yield _build_slice_breakdown(summary, column)


def _build_class_breakdown(
    summary: ScanSummary, group_title: str, description: str, class_names: Sequence[str]
) -> Breakdown:
    def select_groups(result: PerturbationSummary) -> dict[str, FlipRates]:
        return {name: result.by_class[name] for name in class_names if name in result.by_class}

    title = f"By {group_title.lower()}"
    return _build_breakdown(summary, title, description, group_title, select_groups)


def _build_slice_breakdown(summary: ScanSummary, column: str) -> Breakdown:
    description = f"A slice is the rows that have one value in the column “{column}”."
    return _build_breakdown(
        summary, f"By {column}", description, "Slice", lambda result: result.by_slice[column]
    )


def _build_breakdown(
    summary: ScanSummary,
    title: str,
    description: str,
    group_title: str,
    select_groups: Callable[[PerturbationSummary], Mapping[str, FlipRates]],
) -> Breakdown:
    rates_by_group, charts = defaultdict[str, dict[str, FlipRates]](dict), {}
    for name, result in rank_perturbations(summary).items():
        groups = select_groups(result)
        for group, rates in groups.items():
            rates_by_group[group][name] = rates
        chart = _build_rate_chart(summary, f"{title}: {name}", group_title, groups)
        charts[name] = _limit_bars(chart, rank_bars(chart.bars))

    def sum_lower_bounds(item: tuple[str, dict[str, FlipRates]]) -> float:
        return sum(rates.interval[0] for rates in item[1].values() if rates.interval)

    ranked_groups = sorted(rates_by_group.items(), key=sum_lower_bounds, reverse=True)
    worst_groups = dict(ranked_groups[:MAX_GROUP_COUNT])
    return Breakdown(title, description, group_title, len(ranked_groups), worst_groups, charts)


def _build_rate_chart(
    summary: ScanSummary, title: str, label_title: str, groups: Mapping[str, FlipRates]
) -> BarChart:
    formatters: dict[str, Callable[[FlipRates], str]] = {
        "Rows": lambda rates: f"{rates.row_count:,}"
    }
    if any(rates.clean_accuracy is not None for rates in groups.values()):
        formatters["Accuracy without"] = lambda rates: format_rate(rates.clean_accuracy)
        formatters["Accuracy with"] = lambda rates: format_rate(rates.perturbed_accuracy)
    if any(result.abstention_rate for result in summary.perturbations.values()):
        formatters["Abstentions"] = lambda rates: format_rate(rates.abstention_rate)
    bars = [
        Bar(
            label,
            rates.flip_rate,
            rates.interval,
            [format_cell(rates) for format_cell in formatters.values()],
        )
        for label, rates in groups.items()
    ]
    return BarChart(
        title, RANKING_CAPTION, label_title, "Flip rate", FLIP_AXIS_TITLE, bars, [*formatters]
    )


def build_variant_charts(name: str, result: PerturbationSummary) -> dict[str, BarChart]:
    """Return a chart of the flip rates, and one for each score, the most shifted first."""
    label_title = TERM_TITLES.get(name, "Variant")
    bars_by_score = defaultdict[str, list[Bar]](list)
    flip_bars = []
    for variant, figures in result.by_variant.items():
        flip_bars.append(
            Bar(variant, figures.flip_rate, figures.interval, [f"{figures.row_count:,}"])
        )
        cells = [f"{figures.applicable_row_count:,}", format_rate(figures.flip_rate)]
        for score_name, shift in figures.score_shifts.items():
            bars_by_score[score_name].append(Bar(variant, shift.mean, shift.interval, cells))
    charts = {}
    for score_name, bars in sorted(
        bars_by_score.items(), key=lambda item: max(map(_get_magnitude, item[1])), reverse=True
    )[:MAX_SCORE_COUNT]:
        chart = BarChart(
            title=f"Shift in the score of “{score_name}” for each {label_title.lower()}",
            caption=(
                "The score is the model's probability, from 0 to 1. Its shift is the mean change "
                "from the original text, so 0 means no effect. The largest shift is first. "
                "The flip rate counts only the rows that the model gets right. "
                f"{INTERVAL_CAPTION}"
            ),
            label_title=label_title,
            value_title="Score shift",
            axis_title="Mean change of the probability",
            bars=bars,
            cell_titles=["Rows", "Flip rate"],
            is_signed=True,
        )
        charts[f"score of {score_name}"] = _limit_bars(
            chart, sorted(bars, key=_get_magnitude, reverse=True)
        )
    title = f"Flip rate for each {label_title.lower()}"
    chart = BarChart(
        title, RANKING_CAPTION, label_title, "Flip rate", FLIP_AXIS_TITLE, flip_bars, ["Rows"]
    )
    flip_charts = {"flip rate": _limit_bars(chart, rank_bars(flip_bars))}
    # For a term, a shift matters even if no answer flips.
    return charts | flip_charts if name in TERM_TITLES else flip_charts | charts


def _get_magnitude(bar: Bar) -> float:
    return abs(bar.value or 0)


def _limit_bars(chart: BarChart, ranked_bars: Sequence[Bar]) -> BarChart:
    caption = chart.caption
    if len(ranked_bars) > MAX_GROUP_COUNT:
        caption += (
            f" These are the first {MAX_GROUP_COUNT} of {len(ranked_bars):,}. summary.json has all."
        )
    return replace(chart, bars=ranked_bars[:MAX_GROUP_COUNT], caption=caption)
