"""Build the CI report of `dala compare`."""

from textattack_dala.evaluation.metric_definitions import CLEAN_ERROR, EDIT_METRICS
from textattack_dala.evaluation.regression.compare import RunComparison
from textattack_dala.evaluation.regression.paired import RateChange
from textattack_dala.report.ci_report import CiReport, JunitCase
from textattack_dala.report.formatting import (
    ABSTENTION_TITLES,
    UNDEFINED,
    format_percent,
)
from textattack_dala.report.regression_titles import get_metric_title


def build_comparison_report(comparison: RunComparison) -> CiReport:
    failures = {check.name: check.failure for check in comparison.checks}
    table, cases = [["", "Before", "After", "Change in points [95% interval]"]], []
    for name, change in comparison.changes.items():
        before, after, points = (
            format_percent(change.before),
            format_percent(change.after),
            _format_point_change(change),
        )
        has_rate = {before, after} != {UNDEFINED}
        if name in ABSTENTION_TITLES:
            has_rate = bool(change.before or change.after)
        if name == comparison.headline or name in failures or has_rate:
            table.append([get_metric_title(name), before, after, points])
            skipped = None if name in failures else "No limit was set."
            details = f"{before} before, {after} after: {points}"
            cases.append(JunitCase("figures", name, details, failures.get(name), skipped))
    subject = f"{comparison.before} -> {comparison.after}"
    return CiReport(
        "compare",
        subject,
        _describe_comparison(comparison),
        table,
        comparison.notes,
        comparison.checks,
        cases,
    )


def _describe_comparison(comparison: RunComparison) -> str:
    change, moves = comparison.changes[comparison.headline], comparison.moves
    title = get_metric_title(comparison.headline)
    if not change.interval:
        return f"{title} cannot be compared: it was not measured in both runs."
    low, high = change.interval
    assessment = "better" if high < 0 else "worse" if low > 0 else "no clear change"
    one_edit = comparison.changes.get(EDIT_METRICS[0], RateChange()).interval
    if one_edit and low <= 0 <= high and not one_edit[0] <= 0 <= one_edit[1]:
        assessment += f" in all, but {'better' if one_edit[1] < 0 else 'worse'} within 1 edit"
    if (clean := comparison.changes[CLEAN_ERROR].interval) and clean[0] > 0 and low <= 0:
        assessment += ", but clean accuracy fell"
    return (
        f"{title} went from {format_percent(change.before)} to {format_percent(change.after)}: "
        f"{assessment}. Of the {sum(moves.values()):,} rows that both count, {moves['fixed']:,} no "
        f"longer fall, {moves['still_fall']:,} still do, and {moves['newly_fall']:,} newly do. "
        f"Rows newly wrong when clean: {comparison.newly_wrong_when_clean:,}."
    )


def _format_point_change(change: RateChange) -> str:
    if change.difference is None or not change.interval:
        return UNDEFINED
    return "{:+.1f} [{:+.1f}, {:+.1f}]".format(
        *(100 * value for value in (change.difference, *change.interval))
    )
