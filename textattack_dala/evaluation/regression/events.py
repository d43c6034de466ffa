"""Reduce a run or a replay to one boolean event per row and metric."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from textattack_dala.domain.record import CoverageGap, Record
from textattack_dala.evaluation.gate import list_evidence_problems
from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION_METRICS,
    BY_KIND_PREFIX,
    CLEAN_ERROR,
    COMPARED_METRICS,
    evaluate_metric,
    is_hidden_by_abstention,
)
from textattack_dala.storage.replay import ReplayedRow
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.summary import Summary

type MetricsByName = dict[str, tuple[str, str | None]]
"""Maps a displayed name to its metric and, for a `by_kind.` name, to the edit kind."""


class RowEvents(NamedTuple):
    text_hash: int
    label: int | None
    events: dict[str, bool]
    """For each metric whose denominator includes this row, whether its numerator does."""
    gap: CoverageGap | None = None
    abstained_metrics: tuple[str, ...] = ()
    """The metrics that would count this row if its abstention were a flip."""


@dataclass(frozen=True)
class RunEvents:
    rows: dict[int, RowEvents]
    metric_names: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """Maps each of `metric_names` that is no evidence to the reason."""
    control_errors: dict[int, bool] = field(default_factory=dict)
    """Maps the index of each control row to whether the model misclassified it."""


def collect_run_events(
    run: RunDirectory, summary: Summary, headline: str, kinds: Iterable[str]
) -> RunEvents:
    """Collect the events of every compared metric, and of `headline` for each of `kinds`."""
    metrics: MetricsByName = {
        name: (name, None) for name in (headline, *COMPARED_METRICS, *ABSTENTION_METRICS)
    }
    metrics |= {BY_KIND_PREFIX + kind: (headline, kind) for kind in kinds}
    problems = {
        name: list_evidence_problems(summary, metric) for name, (metric, _) in metrics.items()
    }
    problems[CLEAN_ERROR] = list_evidence_problems(summary)
    defined_metrics: MetricsByName = {CLEAN_ERROR: (CLEAN_ERROR, None)}
    defined_metrics |= {
        name: (metric, kind)
        for name, (metric, kind) in metrics.items()
        if summary.get_rate(metric) is not None
    }
    return RunEvents(
        {
            record.index: RowEvents(
                hash(record.get_text("original")),
                record.label,
                _get_events(record, defined_metrics),
                record.gap,
                _list_abstained_metrics(record, metrics),
            )
            for record in run.read_records()
        },
        list(problems),
        {name: "; ".join(reasons) for name, reasons in problems.items() if reasons},
        {
            row.index: row.prediction != row.label
            for row in summary.settings.control_rows
            if row.label is not None
        },
    )


def _get_events(record: Record, metrics: MetricsByName) -> dict[str, bool]:
    return {
        name: event
        for name, (metric, kind) in metrics.items()
        if (event := evaluate_metric(record, metric, kind)) is not None
    }


def _list_abstained_metrics(record: Record, metrics: MetricsByName) -> tuple[str, ...]:
    return tuple(
        name
        for name, (metric, _) in metrics.items()
        if metric not in ABSTENTION_METRICS and is_hidden_by_abstention(record, metric)
    )


def collect_replay_events(
    rows: Iterable[ReplayedRow], problem: str | None, is_source_model: bool = False
) -> RunEvents:
    """With `is_source_model`, return the events of the attacked model: no finding is fixed."""
    row_events = {}
    for row in rows:
        events = {"unfixed": False, CLEAN_ERROR: not is_source_model and row.is_wrong_when_clean}
        for finding in row.findings:
            for name in ("unfixed", *(BY_KIND_PREFIX + kind for kind in finding.kinds)):
                events[name] = events.get(name) or is_source_model or finding.outcome != "fixed"
        row_events[row.index] = RowEvents(0, None, events)
    kinds = {
        name
        for row in row_events.values()
        for name in row.events
        if name.startswith(BY_KIND_PREFIX)
    }
    names = ["unfixed", *sorted(kinds), CLEAN_ERROR]
    problem = problem if row_events else "there was no finding to replay"
    return RunEvents(row_events, names, dict.fromkeys(names, problem) if problem else {})
