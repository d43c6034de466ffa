"""Build the CI report of `dala replay`."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path

from textattack_dala.evaluation.metric_definitions import BY_KIND_PREFIX
from textattack_dala.report.ci_report import CiReport, JunitCase
from textattack_dala.report.regression_titles import TITLES, get_metric_title
from textattack_dala.report.segments import format_inline_diff
from textattack_dala.storage.replay import (
    REPLAY_OUTCOMES,
    OutcomeCounts,
    ReplayedFinding,
    ReplayedRow,
    ReplaySummary,
)
from textattack_dala.storage.replay_directory import ReplayDirectory

MAX_LISTED_EXAMPLES = 5


def build_replay_report(summary: ReplaySummary, replay_directory: Path) -> CiReport:
    counts = summary.counts
    outcomes = [
        outcome for outcome in REPLAY_OUTCOMES if outcome != "unanswered" or counts.unanswered
    ]

    def build_table_row(title: str, outcome_counts: OutcomeCounts) -> list[str]:
        values = (getattr(outcome_counts, outcome) for outcome in outcomes)
        cells = (f"{count:,} ({count / max(outcome_counts.total, 1):.0%})" for count in values)
        return [title, f"{outcome_counts.total:,}", *cells]

    table = [
        ["", "Findings", *(TITLES[outcome] for outcome in outcomes)],
        build_table_row("All", counts),
    ]
    table += [
        build_table_row(get_metric_title(BY_KIND_PREFIX + kind), kind_counts)
        for kind, kind_counts in summary.by_kind.items()
    ]
    breakdown = ", ".join(
        f"{getattr(counts, outcome):,} {TITLES[outcome].lower()}" for outcome in outcomes
    )
    verdict = (
        f"Of {counts.total:,} old findings: {breakdown}." if counts.total else "Nothing was asked."
    )
    gates = [
        JunitCase("gates", f"{check.name} <= {check.limit:g}", failure=check.failure)
        for check in summary.checks
    ]
    findings = list(_generate_finding_cases(summary, ReplayDirectory(replay_directory).read_rows()))
    unfixed = (f"{case.name}: {case.details}" for case in findings if case.details)
    return CiReport(
        "replay",
        f"{summary.run} -> {summary.settings.model}",
        verdict,
        table,
        summary.notes,
        summary.checks,
        gates + findings,
        heapq.nsmallest(MAX_LISTED_EXAMPLES, unfixed, key=len),
    )


def _generate_finding_cases(
    summary: ReplaySummary, rows: Iterable[ReplayedRow]
) -> Iterator[JunitCase]:
    """A finding that the gate allows is skipped, so that CI's tests agree with the exit code."""
    failed_checks = {check.name for check in summary.checks if check.failure}
    for row in rows:
        for index, finding in enumerate(row.findings):
            name = f"row {row.index}" + (f", finding {index + 1}" if index else "")
            if finding.outcome == "fixed":
                yield JunitCase("findings", name)
                continue
            problem = _describe_failure(row, finding)
            details = f"({problem}) {format_inline_diff(row.mark_edits(finding).values())}"
            check_names = {
                "unfixed",
                finding.outcome,
                *(BY_KIND_PREFIX + kind for kind in finding.kinds),
            }
            if failed_checks & check_names or not summary.checks:
                yield JunitCase("findings", name, details, failure=problem)
            else:
                yield JunitCase("findings", name, details, skipped=f"Within the limits: {problem}")


def _describe_failure(row: ReplayedRow, finding: ReplayedFinding) -> str:
    answer = row.clean_answer if row.is_wrong_when_clean else finding.answer
    return f"{TITLES[finding.outcome].lower()}, {row.label} -> {answer or 'no class'}"
