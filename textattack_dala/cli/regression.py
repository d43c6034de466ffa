"""`dala replay` and `dala compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from textattack_dala.cli import options as o
from textattack_dala.cli.groups import OptionGroup
from textattack_dala.cli.options import define_option
from textattack_dala.cli.results import Reviews, Run
from textattack_dala.cli.terminal import (
    apply_gate,
    build_escaped_text,
    build_table,
    print_lines,
    show_notes,
)
from textattack_dala.domain.errors import DalaError
lazy from textattack_dala import api
lazy from textattack_dala.domain.files import write_json
lazy from textattack_dala.evaluation.scan.compare import ScanComparison
lazy from textattack_dala.evaluation.scan.ranking import ScanRanking
lazy from textattack_dala.report.ci_files import write_ci_reports
lazy from textattack_dala.report.ci_report import CiReport
lazy from textattack_dala.report.comparison_report import build_comparison_report
lazy from textattack_dala.report.replay_report import build_replay_report
lazy from textattack_dala.report.scan_reports import (
    build_ranking_report,
    build_scan_comparison_report,
)

CI_PANEL = "CI"
Junit = Annotated[
    Path | None, define_option("Write JUnit XML to this file.", panel=CI_PANEL, dir_okay=False)
]
Markdown = Annotated[
    Path | None, define_option("Write a summary to this file.", panel=CI_PANEL, dir_okay=False)
]


def parse_limits(
    fail_above: Annotated[
        o.StringList,
        define_option(
            "Exit with 1 above this share, or if it was not measured. NAME=LIMIT limits a kind of "
            "edit, a perturbation or another metric. May be repeated.",
            panel=CI_PANEL,
            metavar="[NAME=]LIMIT",
        ),
    ] = None,
    fail_metric: Annotated[
        str,
        define_option(
            "The metric for a limit with no name. Default: the headline.", panel=CI_PANEL
        ),
    ] = "",
) -> dict[str, float]:
    limits: dict[str, float] = {}
    for argument in fail_above or ():
        name, _, limit = argument.rpartition("=")
        name = name.strip() or fail_metric
        try:
            limits[name] = min(float(limit), limits.get(name, float("inf")))
        except ValueError:
            raise DalaError(
                f"--fail-above is {argument!r}, but takes a share, as in 0.05 or typo=0.05."
            ) from None
    if fail_metric and not limits:
        raise DalaError("--fail-metric needs --fail-above.")
    return limits


Limits = Annotated[dict[str, float], OptionGroup(parse_limits)]
_EXCLUDED_DATA_OPTIONS = (
    *("count", "shuffle", "text_columns", "label_column", "seed"),
    *("encoding", "separator", "header", "quotes", "sheet"),
)


def replay(
    run: Run,
    model: Annotated[
        str, define_option("The new model: a hub name, a directory, FILE.py:NAME or a URL.")
    ],
    out: Annotated[Path, define_option("The replay directory.", file_okay=False)],
    reviews: Reviews = None,
    unjudged: Annotated[
        bool, define_option("Also replay unjudged successes.", "--unjudged")
    ] = False,
    overwrite: o.Overwrite = False,
    *,
    gate: Limits,
    junit: Junit = None,
    markdown: Markdown = None,
    victim: o.Victim,
    label_names: o.LabelNames = None,
    rows: Annotated[
        Any, OptionGroup(o.build_data_options, excluded_options=_EXCLUDED_DATA_OPTIONS)
    ],
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Replay a run's findings or a scan's flips on another model, to see which are fixed."""

    summary = api.replay(
        run,
        model,
        out=out,
        fail_above=gate,
        reviews=reviews,
        unjudged=unjudged,
        victim=victim,
        label_names=o.parse_list_option(label_names),
        label_map=rows.label_map,
        overwrite=overwrite,
        trust_remote_code=trust_remote_code,
    )
    _emit_ci_report(build_replay_report(summary, out), junit, markdown)
    print_lines(f"Results: {out}")
    apply_gate(summary.gate_failure)


def compare(
    before: Annotated[Path, typer.Argument(help="The old model's run.", exists=True)],
    after: Annotated[Path, typer.Argument(help="The new model's run, same rows.", exists=True)],
    others: Annotated[
        list[Path] | None, typer.Argument(help="More scans, to rank them all.", exists=True)
    ] = None,
    *,
    gate: Limits,
    beyond_noise: Annotated[
        bool,
        define_option(
            "Fail only if the whole interval is above the limit.", "--beyond-noise", panel=CI_PANEL
        ),
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    json: Annotated[
        Path | None,
        define_option("Write the metrics to this file.", panel=CI_PANEL, dir_okay=False),
    ] = None,
) -> None:
    """Compare two scans or attacks row by row, or rank more scans. Limits apply to the increase."""

    comparison = api.compare(
        before, after, *others or (), fail_above=gate, beyond_noise=beyond_noise
    )
    if isinstance(comparison, ScanRanking):
        ci_report = build_ranking_report(comparison)
    elif isinstance(comparison, ScanComparison):
        ci_report = build_scan_comparison_report(comparison)
    else:
        ci_report = build_comparison_report(comparison)
    _emit_ci_report(ci_report, junit, markdown)
    if json:
        json.parent.mkdir(parents=True, exist_ok=True)
        write_json(json, comparison.model_dump())
    apply_gate(comparison.gate_failure)


def _emit_ci_report(ci_report: CiReport, junit: Path | None, markdown: Path | None) -> None:

    print_lines(
        build_escaped_text(ci_report.verdict, "bold"),
        *map(build_table, [ci_report.table, *ci_report.extra_tables]),
        *ci_report.examples,
    )
    show_notes(ci_report.notes)
    write_ci_reports(ci_report, junit, markdown)
