"""The line charts and histograms of an attack's page, as SVG images.

The only user text in a chart is a name.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import NDArray

from textattack_dala.domain.escaping import escape_control_characters
from textattack_dala.domain.statistics import compute_wilson_interval
from textattack_dala.report.formatting import DETECTOR_TITLES, METRIC_TITLES
from textattack_dala.report.report_data import ReportData
from textattack_dala.training.collapse import TOP_TOKEN_SHARE_KEY

HISTOGRAM_BIN_COUNT, MIN_SIDE_BIN_COUNT = 36, 7
CURVE_TITLES = {
    "paper": "Adapter of the paper's method",
    "aligned": "Adapter that proposes edits",
    "guard": "Guard",
}
AXIS_TITLES = {"msp": "The model's confidence (log-odds scale)", "md": "Mahalanobis distance"}
EDIT_LIMITS = (1, 2, 4, 8, np.inf)
MAX_PROBABILITY_DIGITS = 7
"""The precision of float32."""
ScoreArray = NDArray[np.float64]


class Histogram(NamedTuple):
    """Row counts by side, in bins that run from the passed side to the caught side."""

    edges: ScoreArray
    threshold: float
    counts: dict[str, NDArray[np.intp]]


def compute_histogram(
    scores: Mapping[str, Sequence[float]], threshold: float, is_msp: bool
) -> Histogram:
    """Bin `scores` with an edge on `threshold`, so that a bin is wholly caught or wholly passed.

    A score is caught if it exceeds `threshold`. With `is_msp`, the edges are log-odds, and descend.
    """

    def transform(values: Sequence[float]) -> ScoreArray:
        return compute_log_odds(values) if is_msp else np.asarray(values)

    direction = -1 if is_msp else 1
    origin = float(transform([threshold])[0])
    distances = {side: direction * (transform(values) - origin) for side, values in scores.items()}
    width = np.ptp(np.concatenate([[0], *distances.values()])) / HISTOGRAM_BIN_COUNT or 1
    indexes = {}
    for side, values in scores.items():
        index = np.ceil(distances[side] / width).astype(np.intp)
        # Clipping can move a score onto the threshold, so the raw score decides its side.
        is_caught = np.asarray(values) > threshold
        indexes[side] = np.where(is_caught, np.maximum(index, 1), np.minimum(index, 0))
    # A minimum of bins on each side leaves room for that side's label.
    all_indexes = np.concatenate([[1 - MIN_SIDE_BIN_COUNT, MIN_SIDE_BIN_COUNT], *indexes.values()])
    first, last = all_indexes.min(), all_indexes.max()
    return Histogram(
        origin + direction * width * np.arange(first - 1, last + 1),
        origin,
        {
            side: np.bincount(index - first, minlength=last - first + 1)
            for side, index in indexes.items()
        },
    )


def plot_histogram(run: ReportData, name: str) -> str:
    figure, axis = _create_figure()
    detector = run.summary.settings.detectors[name]
    scores = {"clean": run.scores["original", name], "edited": run.scores["adversarial", name]}
    edges, threshold, counts = compute_histogram(scores, detector.threshold, name == "msp")
    axis.axvspan(threshold, edges[-1], color="#f5c451", alpha=0.25, linewidth=0)
    for label, colour in ("clean", "#2f6fb3"), ("edited", "#d1495b"):
        axis.stairs(counts[label], edges, fill=True, alpha=0.55, color=colour, label=label)
    axis.axvline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    for label, edge in ("passed", edges[0]), ("caught", edges[-1]):
        position = (threshold + edge) / 2, 1.02
        axis.text(
            *position, label, ha="center", weight="bold", transform=axis.get_xaxis_transform()
        )
    axis.set_xlim(edges.min(), edges.max())
    if name == "msp":
        _label_probabilities(axis)
    title = escape_control_characters(f"{DETECTOR_TITLES.get(name, name)} score")
    suffix = " (stand-in's)" if detector.of_stand_in else ""
    axis.set_xlabel(AXIS_TITLES.get(name, title) + suffix, parse_math=False)
    axis.set_ylabel("Rows")
    axis.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _encode_figure(figure, legend_column_count=3)


def compute_log_odds(scores: Sequence[float]) -> ScoreArray:
    """Return the base-10 log-odds of MSP. On a linear scale, confident rows share one bin."""
    probabilities = np.clip(
        -np.asarray(scores), 10.0**-MAX_PROBABILITY_DIGITS, 1 - 10.0**-MAX_PROBABILITY_DIGITS
    )
    return np.asarray(np.log10(probabilities / (1 - probabilities)))


def _label_probabilities(axis: Axes) -> None:
    nines = [f"0.{'9' * count}" for count in range(1, MAX_PROBABILITY_DIGITS + 1)]
    low, high = axis.get_xlim()
    labels = ["0.01", "0.1", "0.5", *nines]
    if high - low < 3.2:
        labels = sorted([*labels, "0.03", "0.25", "0.75", "0.97"])
    positions = compute_log_odds([-float(label) for label in labels])
    visible_indices = np.flatnonzero((low <= positions) & (positions <= high))[
        :: 1 if high - low < 5.5 else 2
    ]
    if len(visible_indices) > 1:
        axis.set_xticks(positions[visible_indices], [labels[index] for index in visible_indices])
    else:
        axis.xaxis.set_major_locator(MaxNLocator(4))
        axis.xaxis.set_major_formatter(lambda odds, _: f"{1 / (1 + 10**-odds):.6g}")


def plot_nasr_by_false_alarm_rate(runs: Sequence[ReportData]) -> str:
    figure, axis = _create_figure(len(runs))
    rates = np.linspace(0, 0.25, 51)
    for run in runs:
        is_undetected = np.ones((len(rates), run.summary.counts.succeeded), dtype=bool)
        for name in run.finding_detectors:
            thresholds = np.quantile(run.scores["original", name], 1 - rates)
            is_undetected &= np.array(run.scores["adversarial", name]) <= thresholds[:, None]
        axis.plot(
            100 * rates,
            100 * is_undetected.sum(axis=1) / run.attacked_count,
            label=escape_control_characters(run.title),
        )
    axis.set(xlabel="Clean rows that each detector catches (%)", ylabel="NASR (%)", ylim=(0, 102))
    return _encode_figure(figure)


def plot_rate_by_edit_count(runs: Sequence[ReportData]) -> str:
    figure, axis = _create_figure(len(runs))
    metric, positions = _select_curve_metric(runs), np.arange(len(EDIT_LIMITS))
    for run in runs:
        counts = np.searchsorted(np.sort(run.edit_counts[metric]), EDIT_LIMITS, side="right")
        rates = 100 * counts / run.attacked_count
        intervals = [compute_wilson_interval(int(count), run.attacked_count) for count in counts]
        bounds = 100 * np.array(intervals, dtype=float)
        label = escape_control_characters(run.title)
        axis.errorbar(positions, rates, abs(bounds.T - rates), marker="o", capsize=3, label=label)
    axis.set_xticks(positions, [*map(str, EDIT_LIMITS[:-1]), "any"])
    axis.set(xlabel="Edits, at most", ylabel=f"{METRIC_TITLES[metric]} (%)", ylim=(0, 104))
    axis.grid(axis="y", alpha=0.3)
    return _encode_figure(figure)


def plot_rate_by_query_count(runs: Sequence[ReportData]) -> str:
    metric = _select_curve_metric(runs)
    return _draw_query_curves(runs, metric, METRIC_TITLES[metric])


def plot_nasr_by_query_count(runs: Sequence[ReportData]) -> str:
    return _draw_query_curves(runs, "nasr.aimed", "NASR")


def _select_curve_metric(runs: Sequence[ReportData]) -> str:
    return "asr" if any(run.summary.valid_asr is None for run in runs) else "valid_asr"


def _draw_query_curves(runs: Sequence[ReportData], metric: str, title: str) -> str:
    figure, axis = _create_figure(len(runs))
    # Every curve extends to the right edge, which is beyond the tick at 10.
    max_query_count = 1.2 * max(max(run.query_counts[metric], default=0) for run in runs) + 10
    for run in runs:
        queries, counts = np.unique(np.maximum(run.query_counts[metric], 1), return_counts=True)
        rates = [0, *(100 * counts.cumsum() / run.attacked_count)]
        label = escape_control_characters(run.title)
        axis.step([1, *queries, max_query_count], [*rates, rates[-1]], where="post", label=label)
    axis.set(xlabel="Queries for a row, at most (log scale)", ylabel=f"{title} (%)")
    axis.set(xscale="log", xlim=(1, max_query_count), ylim=(0, 104))
    axis.grid(axis="y", alpha=0.3)
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max_query_count < 3000 else (1,)))
    axis.xaxis.set_major_formatter("{x:,.0f}")
    axis.xaxis.set_minor_formatter("")
    return _encode_figure(figure)


def plot_loss_curve(curves: Mapping[str, Sequence[float]]) -> str:
    figure, axis = _create_figure(len(curves))
    for name, values in curves.items():
        label = "two commonest tokens' share" if name == TOP_TOKEN_SHARE_KEY else name
        axis.plot(values, linewidth=0.8, label=label)
    axis.set(xlabel="Training step", ylabel="Loss or share")
    return _encode_figure(figure)


def _create_figure(legend_entries: int = 1) -> tuple[Figure, Axes]:
    """One panel to a figure, so that a narrow screen can stack them."""
    figure = Figure(figsize=(4.8, 2.7 + 0.1 * legend_entries), layout="constrained")
    axis = figure.subplots()
    axis.spines[["top", "right"]].set_visible(False)
    return figure, axis


def _encode_figure(figure: Figure, legend_column_count: int = 2) -> str:
    _, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) > 1:
        legend = figure.legend(
            loc="outside upper center", ncols=legend_column_count, frameon=False, fontsize=9
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
