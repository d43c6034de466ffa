"""The bar charts of an attack's page: the headline by kind of edit, and by class."""

from textattack_dala.report.bar_chart import (
    INTERVAL_CAPTION,
    RANKING_CAPTION,
    Bar,
    BarChart,
    format_rate,
    rank_bars,
)
from textattack_dala.report.formatting import METRIC_TITLES
from textattack_dala.storage.summary import Summary


def build_kind_chart(summary: Summary) -> BarChart:
    title = METRIC_TITLES[summary.headline]
    bars = [
        Bar(kind, rate, summary.intervals.by_kind[kind])
        for kind, rate in summary.by_kind.items()
        if rate is not None
    ]
    caption = (
        "The share of the attacked rows whose flip has an edit of each kind. A flip can have "
        "several kinds, and a kind may be rare only because another worked sooner. Choose a kind "
        f"to list its flips. {INTERVAL_CAPTION}"
    )
    axis_title = f"{title} (% of attacked rows)"
    return BarChart(f"{title} by kind of edit", caption, "Kind", title, axis_title, rank_bars(bars))


def build_class_chart(summary: Summary) -> BarChart:
    """Chart the headline or, if that is undefined, ASR."""
    metric = "asr" if summary.get_rate(summary.headline) is None else summary.headline
    title = METRIC_TITLES[metric]
    titles_by_metric = {
        "valid_asr_edits.1": "Within 1 edit",
        "valid_nasr": "Valid NASR",
        "asr": "ASR",
        "clean_accuracy": "Clean accuracy",
    }
    other_metrics = [
        name for name in titles_by_metric if name != metric and summary.get_rate(name) is not None
    ]
    bars = [
        Bar(
            rates.name,
            rates.get_rate(metric),
            rates.intervals.get_rate(metric),
            [f"{rates.rows:,}", *(format_rate(rates.get_rate(name)) for name in other_metrics)],
        )
        for rates in summary.by_class
        if rates.rows
    ]
    return BarChart(
        f"{title} by class",
        f"Each row is grouped by its true class. {RANKING_CAPTION}",
        "True class",
        title,
        f"{title} (% of attacked rows)",
        rank_bars(bars),
        ["Rows", *map(titles_by_metric.__getitem__, other_metrics)],
    )
