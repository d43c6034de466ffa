import numpy as np
import pytest
from stubs import stub_charts
from synthetic_runs import build_record, write_synthetic_run

from textattack_dala import api
from textattack_dala.report import charts
from textattack_dala.report.bar_chart import Bar, BarChart
from textattack_dala.report.formatting import COMPARISON_COLUMNS, RUN_FORMATTERS
from textattack_dala.report.glossary import get_definition
from textattack_dala.report.report_data import ReportData
from textattack_dala.storage.run_directory import RunDirectory


def test_the_msp_scale_spreads_a_confident_models_rows():
    positions = charts.compute_log_odds([-0.5, -0.99, -0.999, -0.9999, -1.0])
    assert np.allclose(positions, [0, 2, 3, 4, 7], atol=0.01)


@pytest.mark.parametrize(
    ("threshold", "is_msp"), [(-0.9, True), (-1.0, True), (-0.9, False), (5.0, False)]
)
def test_the_bins_beyond_the_threshold_hold_exactly_the_caught_rows(threshold, is_msp):
    scores = [*np.random.default_rng(0).uniform(-1, -0.5, 200), threshold, threshold + 1e-9]
    histogram = charts.compute_histogram({"clean": scores, "edited": []}, threshold, is_msp)
    edge_index = list(histogram.edges).index(histogram.threshold)
    counts = histogram.counts["clean"]
    assert counts[edge_index:].sum() == sum(score > threshold for score in scores)
    assert (counts.sum(), histogram.counts["edited"].sum()) == (202, 0)
    assert len(counts) == len(histogram.edges) - 1


def test_the_curves_count_only_the_valid_successes(tmp_path, monkeypatch):
    outcomes = ["typo", "typo+phrase", "typo+phrase+synonym", "held", "wrong"]
    rows = [build_record(index, outcome) for index, outcome in enumerate(outcomes)]
    rows.append(build_record(5, "typo", valid=False))
    rows[1].queries, rows[2].queries = 20, 50
    run = ReportData(RunDirectory(write_synthetic_run(tmp_path, rows)), 10, 1000)
    monkeypatch.setattr(charts, "_encode_figure", lambda figure: figure.axes[0])
    by_edits = charts.plot_rate_by_edit_count([run])
    assert list(by_edits.lines[0].get_ydata()) == [20, 40, 60, 60, 60]
    by_queries = charts.plot_rate_by_query_count([run])
    assert by_queries.lines[0].get_xydata()[:4].tolist() == [[1, 0], [9, 20], [20, 40], [50, 60]]
    assert by_edits.get_ylabel() == by_queries.get_ylabel() == "Valid ASR (%)"


@pytest.mark.parametrize(("query_count", "expected_chart_count"), [(9, 2), (0, 0)])
def test_results_without_query_counts_get_no_query_curve(
    tmp_path, monkeypatch, query_count, expected_chart_count
):
    stub_charts(monkeypatch)
    row = build_record(0, "typo")
    row.queries = query_count
    page = api.report(write_synthetic_run(tmp_path, [row])).read_text()
    assert page.count("against queries</h3>") == expected_chart_count


@pytest.mark.parametrize(
    ("interval", "expected_ticks"),
    [
        ([0, 0], [0, 0.002, 0.004, 0.006, 0.008, 0.01]),
        ([0.02, 0.13], [0, 0.05, 0.1, 0.15]),
        ([0.9, 1], [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ([-0.15, 0.31], [-0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_the_axis_spans_zero_and_every_interval(interval, expected_ticks):
    chart = BarChart("", "", "", "", "", [Bar("a", interval[0], interval), Bar("b", None, None)])
    assert chart.ticks == expected_ticks
    assert chart.format_span_style([chart.ticks[-1], chart.ticks[0]]) == "left:0.00%;width:100.00%"


def test_every_figure_has_a_definition():
    assert [
        title for title in (*RUN_FORMATTERS, *COMPARISON_COLUMNS) if not get_definition(title)
    ] == []
