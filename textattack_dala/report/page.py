"""Render the report.html of an attack or a benchmark."""

from collections.abc import Sequence
from pathlib import Path

from textattack_dala.report import attack_bars, attack_text, charts, glossary, headline
from textattack_dala.report.formatting import UNDEFINED, TableRows, build_comparison_table
from textattack_dala.report.rendering import write_page
from textattack_dala.report.report_data import ReportData
from textattack_dala.report.sentences import describe_assumption, group_notes
from textattack_dala.storage.run_directory import RunDirectory

MAX_EXAMPLE_COUNT, MAX_CHARACTER_COUNT = 30_000, 15_000_000


def write_report(output_directory: Path, runs: Sequence[RunDirectory]) -> Path:
    limits_per_run = MAX_EXAMPLE_COUNT // len(runs), MAX_CHARACTER_COUNT // len(runs)
    report_data = [ReportData(run, *limits_per_run) for run in runs]
    ranked_runs = sorted(report_data, key=_get_ranking_key, reverse=True)
    strongest_run, summaries = ranked_runs[0], [run.summary for run in report_data]
    return write_page(
        output_directory,
        "attack.html.jinja",
        attack_bars=attack_bars,
        attack_text=attack_text,
        charts=charts,
        glossary=glossary,
        headline=headline,
        runs=report_data,
        summaries=summaries,
        comparison_table=_remove_undefined_columns(build_comparison_table(summaries)),
        notes=group_notes(summaries),
        assumption=describe_assumption(strongest_run.summary),
        strongest_run=strongest_run,
        summary=strongest_run.summary,
        sentence=attack_text.describe_attack(strongest_run.summary),
        bug_run=next((run for run in ranked_runs if run.summary.bugs), strongest_run),
        curves=runs[0].kit_reference.curves,
        data=list(map(_build_script_data, report_data)),
    )


def _remove_undefined_columns(table: TableRows) -> TableRows:
    columns = [cells for cells in zip(*table, strict=True) if set(cells[1:]) - {UNDEFINED, "-"}]
    return [list(row) for row in zip(*columns, strict=True)]


def _get_ranking_key(run: ReportData) -> list[float]:
    summary = run.summary
    rates = summary.get_rate(summary.headline), summary.nasr["both"], summary.asr
    return [rate or 0 for rate in rates]


def _build_script_data(run: ReportData) -> dict[str, object]:
    return {
        "id": run.reviews.run_id,
        "classes": run.summary.settings.label_names,
        "columns": run.summary.settings.columns,
        "detectors": run.finding_detectors,
        "headline": headline.get_corrected_title(run.summary),
        "requiresEvasion": run.requires_evasion,
        "requiresMeaning": run.requires_meaning,
        "attacked": run.attacked_count,
        "populationSize": run.population_size,
        "successes": run.success_count,
        "verdictSources": attack_text.describe_verdict_sources(
            run.verdict_counts, run.success_count
        ),
        "reviews": [choice.model_dump() for choice in run.reviews.choices],
        "examples": run.examples,
    }
