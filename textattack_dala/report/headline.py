"""The headline metrics and tables of the report and the terminal."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence

from more_itertools import takewhile_inclusive

from textattack_dala.domain.record import Record
from textattack_dala.evaluation.metric_definitions import EDIT_METRICS, QUERY_METRICS
from textattack_dala.report.formatting import (
    ABSTENTION_TITLES,
    BUDGET_TITLES,
    METRIC_TITLES,
    RUN_FORMATTERS,
    UNDEFINED,
    TableRows,
    format_attack_title,
    format_metric,
    format_with_interval,
)
from textattack_dala.storage.summary import ReviewSummary, Summary

MIN_RANKED_TEXT_LENGTH = 60
"""In characters. Shorter texts rank as this length, because they are often fragments."""


def get_headline_title(summary: Summary) -> str:
    return METRIC_TITLES[summary.headline]


def get_corrected_title(summary: Summary) -> str:
    return "Valid NASR" if summary.settings.samples_undetected else "Valid ASR"


def select_budget_metrics(summary: Summary) -> list[str]:
    """Return the edit limits, and each query limit until one covers every valid success."""
    query_metrics = takewhile_inclusive(
        lambda name: summary.get_rate(name) != summary.valid_asr, QUERY_METRICS
    )
    return [*EDIT_METRICS, *query_metrics]


def build_headline_table(summary: Summary) -> TableRows:
    """List the headline metric, even if undefined, and the related metrics that are defined."""
    valid_title = "Valid NASR" if summary.headline == "valid_nasr" else "Valid ASR"
    names = [valid_title, *map(BUDGET_TITLES.__getitem__, select_budget_metrics(summary))]
    names += [f"{valid_title}, spelled", "Valid ASR", "Valid NASR", "NASR-both", "ASR"]
    names += [title for name, title in ABSTENTION_TITLES.items() if summary.get_rate(name)]
    cells = {name: RUN_FORMATTERS[name](summary) for name in [*names, "Coverage", "Clean accuracy"]}
    headline_cell = {get_headline_title(summary): format_metric(summary, summary.headline)}
    defined_cells = {name: cell for name, cell in cells.items() if cell != UNDEFINED}
    return [[name, cell] for name, cell in (headline_cell | defined_cells).items()]


def select_smallest_successes(rows: Iterable[Record], count: int) -> list[Record]:
    """Select `count` successes, preferring few edits and short texts, and alternating kinds.

    Only the best non-empty tier is used: findings, then unjudged candidates, then the rest.
    """

    def measure_size(record: Record) -> tuple[int, int]:
        return len(record.edits), max(
            sum(map(len, record.original.values())), MIN_RANKED_TEXT_LENGTH
        )

    groups: dict[tuple[int, str], list[Record]] = defaultdict(list)
    for row in (record for record in rows if record.adversarial):
        tier = 0 if row.is_finding else 1 if row.is_candidate and row.valid is None else 2
        group = groups[tier, ",".join(row.kinds)]
        insort(group, row.model_copy(update={"alternatives": []}), key=measure_size)
        del group[count:]
    best_tier = min((tier for tier, _ in groups), default=0)
    ranked = [
        (len(record.kinds), rank, measure_size(record), record.index, record)
        for (tier, _), group in groups.items()
        for rank, record in enumerate(group)
        if tier == best_tier
    ]
    return [record for *_, record in sorted(ranked)[:count]]


def describe_reviews(summary: Summary, reviewed: ReviewSummary) -> str:
    text = f"Reviews: {reviewed.accepted:,} accepted and {reviewed.rejected:,} rejected."
    if not reviewed.sample:
        return f"{text} To correct the headline, review the report's random sample."
    return (
        f"{text} {get_corrected_title(summary)} corrected by a random sample of "
        f"{reviewed.sample:,}, with {reviewed.accepted_in_sample:,} accepted: "
        f"{format_with_interval(reviewed.corrected, reviewed.interval)}."
    )


def build_metric_table(summaries: Sequence[Summary]) -> TableRows:
    header = ["", *(format_attack_title(summary.settings) for summary in summaries)]
    return [
        header,
        *([name, *map(format_cell, summaries)] for name, format_cell in RUN_FORMATTERS.items()),
    ]
