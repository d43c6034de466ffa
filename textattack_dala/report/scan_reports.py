"""Build the reports of a scan, and of a comparison or a ranking of scans."""

from pathlib import Path

from textattack_dala.evaluation.metric_definitions import CLEAN_ERROR
from textattack_dala.evaluation.scan.compare import ScanComparison
from textattack_dala.evaluation.scan.gate import ABSTENTION
from textattack_dala.evaluation.scan.pairing import MEAN_FLIP_RATE
from textattack_dala.evaluation.scan.ranking import RankedScan, ScanRanking
from textattack_dala.report import scan_text
from textattack_dala.report.bugs import format_bug_lines, format_bug_rate
from textattack_dala.report.ci_files import write_ci_reports
from textattack_dala.report.ci_report import CiReport, JunitCase
from textattack_dala.report.formatting import format_percent
from textattack_dala.report.scan_text import NOT_MEASURED, format_flip_rate, format_small_percent
from textattack_dala.storage.checks import LimitCheck
from textattack_dala.storage.replay_directory import JUNIT_FILENAME, MARKDOWN_FILENAME
from textattack_dala.storage.scan import ScanSummary
from textattack_dala.storage.scan_directory import ScanDirectory
lazy from textattack_dala.report.scan_page import write_scan_page

MAX_LISTED_BUG_COUNT = 5
_CHANGE_TITLES = {
    MEAN_FLIP_RATE: "Mean flip rate",
    ABSTENTION: "Abstentions",
    CLEAN_ERROR: "Wrong when clean",
}


def write_scan_reports(directory: ScanDirectory) -> Path:
    """Write the reports of a finished scan from its stored files. Return the page's path."""
    path, summary = directory.path, directory.summary
    write_ci_reports(build_scan_report(summary), path / JUNIT_FILENAME, path / MARKDOWN_FILENAME)
    return write_scan_page(directory, summary)


def build_scan_report(summary: ScanSummary) -> CiReport:
    table, *extra_tables = scan_text.build_scan_tables(summary)
    details = {
        name: f"{format_flip_rate(result.flip_rate, result.interval)} on {result.row_count:,} rows"
        for name, result in summary.perturbations.items()
    }
    bug_cases = [
        JunitCase(
            "bugs",
            bug.description,
            "\n".join(format_bug_lines([bug], summary.bug_search)),
            skipped=f"Flips {format_bug_rate(bug)}.",
        )
        for bug in summary.bugs
    ]
    return CiReport(
        "scan",
        summary.settings.model,
        scan_text.describe_scan(summary),
        table,
        [scan_text.FLIP_RATE_DEFINITION, *scan_text.list_scan_notes(summary)],
        summary.checks,
        _build_limit_cases("perturbations", details, summary.checks) + bug_cases,
        highlights=[
            f"{bug.description}: {format_bug_rate(bug)}."
            for bug in summary.bugs[:MAX_LISTED_BUG_COUNT]
        ],
        extra_tables=extra_tables,
    )


def _build_limit_cases(
    group: str, details: dict[str, str], checks: list[LimitCheck]
) -> list[JunitCase]:
    """A figure without a limit is skipped, so that CI's tests agree with the exit code."""
    failures = {check.name: check.failure for check in checks}
    return [
        JunitCase(
            group,
            name,
            details.get(name, ""),
            failures.get(name),
            None if name in failures else "No limit applies.",
        )
        for name in {**details, **failures}
    ]


def build_scan_comparison_report(comparison: ScanComparison) -> CiReport:
    table, details = [["", "Before", "After", "Change in points [95% interval]"]], {}
    assessments: dict[str, list[str]] = {"better": [], "worse": []}
    for name, change in comparison.changes.items():
        if change.before is None and change.after is None:
            continue
        if name == ABSTENTION and not (change.before or change.after):
            continue
        before, after = (
            NOT_MEASURED if rate is None else format_small_percent(rate)
            for rate in (change.before, change.after)
        )
        points = NOT_MEASURED
        if change.difference is not None and change.interval:
            low, high = change.interval
            points = f"{100 * change.difference:+.2f} [{100 * low:+.2f}, {100 * high:+.2f}]"
            if name != MEAN_FLIP_RATE and (high < 0 or low > 0):
                title = _CHANGE_TITLES.get(name, name).lower()
                assessments["better" if high < 0 else "worse"].append(title)
        table.append([_CHANGE_TITLES.get(name, name), before, after, points])
        details[name] = f"{before} before, {after} after: {points}"
    sentences = [_describe_mean_change(comparison)]
    sentences += (
        f"Clearly {assessment}: {', '.join(names)}."
        for assessment, names in assessments.items()
        if names
    )
    return CiReport(
        "compare",
        f"{comparison.before} -> {comparison.after}",
        " ".join(sentences),
        table,
        comparison.notes,
        comparison.checks,
        _build_limit_cases("figures", details, comparison.checks),
    )


def _describe_mean_change(comparison: ScanComparison) -> str:
    change = comparison.changes[MEAN_FLIP_RATE]
    if change.before is None or change.after is None or not change.interval:
        return "The flip rates cannot be compared: they were not measured in both scans."
    low, high = change.interval
    assessment = "better" if high < 0 else "worse" if low > 0 else "no clear change"
    if comparison.evidence_problems:
        assessment = "no evidence (see the notes)"
    return (
        f"The mean flip rate went from {format_small_percent(change.before)} to "
        f"{format_small_percent(change.after)}: {assessment}."
    )


def build_ranking_report(ranking: ScanRanking) -> CiReport:
    entries = ranking.ranking
    ranks = {
        entry.run: NOT_MEASURED if entry.evidence_problem else str(rank)
        for rank, entry in enumerate(entries, start=1)
    }
    table = [["Scan", "Rank", "Mean flip rate", "Clean accuracy", "Clearly better than"]]
    table += (
        [
            entry.run,
            ranks[entry.run],
            format_flip_rate(entry.flip_rate, entry.interval),
            format_percent(entry.clean_accuracy),
            ", ".join(sorted((ranks[run] for run in entry.clearly_better_than), key=int)),
        ]
        for entry in entries
    )
    by_perturbation = [["Flip rate by rank", *(ranks[entry.run] for entry in entries)]]
    for name in entries[0].flip_rates:
        rates = (entry.flip_rates[name] for entry in entries)
        by_perturbation.append(
            [
                name,
                *(NOT_MEASURED if rate is None else format_small_percent(rate) for rate in rates),
            ]
        )
    return CiReport(
        "compare",
        ", ".join(entry.run for entry in entries),
        _describe_best_scan(entries[0], entries[1]),
        table,
        ranking.notes,
        [],
        [
            JunitCase("ranking", row[0], row[2], skipped="A ranking has no gate.")
            for row in table[1:]
        ],
        extra_tables=[by_perturbation],
    )


def _describe_best_scan(best: RankedScan, runner_up: RankedScan) -> str:
    if best.evidence_problem or best.flip_rate is None:
        return "The scans cannot be ranked: none of them is evidence."
    margin = "" if runner_up.run in best.clearly_better_than else "not "
    comparison = (
        "" if runner_up.evidence_problem else f", which is {margin}clearly below {runner_up.run}"
    )
    rate = format_small_percent(best.flip_rate)
    return f"{best.run} has the lowest mean flip rate, {rate}{comparison}."
