"""`dala scan`."""

from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.options import DATA_PANEL, define_option
from textattack_dala.cli.regression import CI_PANEL, Junit, Markdown, parse_limits
from textattack_dala.cli.terminal import (
    apply_gate,
    build_escaped_text,
    build_table,
    print_lines,
    show_notes,
)
from textattack_dala.perturbations import get_perturbation_classes
lazy from textattack_dala import api
lazy from textattack_dala.report import scan_text
lazy from textattack_dala.report.bugs import format_bug_lines
lazy from textattack_dala.report.ci_files import write_ci_reports
lazy from textattack_dala.report.scan_reports import build_scan_report
lazy from textattack_dala.storage.scan import ScanSummary

SAMPLES_PANEL = "Perturbations"


def _list_perturbations(is_default: bool) -> str:
    classes = get_perturbation_classes()
    return ", ".join(name for name in classes if classes[name].is_default == is_default)


def scan(
    model: o.Model,
    data: Annotated[str, define_option(f"The rows to scan. {o.DATA_HELP}")],
    out: Annotated[Path, define_option("The scan's directory.", file_okay=False)],
    perturbations: Annotated[
        o.StringList,
        define_option(
            f"`default` is {_list_perturbations(True)}. On request: {_list_perturbations(False)}.",
            panel=SAMPLES_PANEL,
            metavar="NAMES",
        ),
    ] = None,
    samples: Annotated[
        int | None,
        define_option(
            "The maximum samples per row and perturbation. Default: each perturbation's own.",
            panel=SAMPLES_PANEL,
            min=1,
        ),
    ] = None,
    typo_rate: Annotated[
        float | None,
        define_option(
            "The probability of a slip in a five-letter word. Default: that of real typing.",
            panel=SAMPLES_PANEL,
        ),
    ] = None,
    paraphrases: Annotated[
        Path | None,
        define_option("A file from `dala paraphrase`, to add `paraphrase`.", panel=SAMPLES_PANEL),
    ] = None,
    protect: o.Protect = None,
    edit_columns: o.EditColumns = None,
    slice_by: Annotated[
        o.StringList,
        define_option(
            "Also give the rates for each value of this column.", panel=DATA_PANEL, metavar="COLUMN"
        ),
    ] = None,
    fail_above: Annotated[
        o.StringList,
        define_option(
            "Exit with 1 if a flip rate is above this share, or was not measured. NAME=LIMIT "
            "limits one perturbation, or `abstention`. May be repeated.",
            panel=CI_PANEL,
            metavar="[NAME=]LIMIT",
        ),
    ] = None,
    *,
    junit: Junit = None,
    markdown: Markdown = None,
    victim: o.Victim,
    label_names: o.LabelNames = None,
    rows: o.Rows,
    language: o.Language = None,
    trust_labels: o.TrustLabels = False,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Measure how often ordinary variation breaks a model, and why. Run it again to resume."""
    scanned = api.scan(
        model,
        data,
        out=out,
        perturbations=None if perturbations is None else o.parse_list_option(perturbations),
        samples=samples,
        typo_rate=typo_rate,
        paraphrases=paraphrases,
        slice_by=o.parse_list_option(slice_by),
        fail_above=parse_limits(fail_above),
        protect=o.parse_list_option(protect),
        edit_columns=o.parse_list_option(edit_columns),
        language=language or "en",
        label_names=o.parse_list_option(label_names),
        trust_labels=trust_labels,
        rows=rows,
        victim=victim,
        trust_remote_code=trust_remote_code,
    )
    _show_scan(scanned.summary)
    write_ci_reports(build_scan_report(scanned.summary), junit, markdown)
    print_lines(f"Report: {scanned.report}")
    apply_gate(scanned.gate_failure)


def _show_scan(summary: ScanSummary) -> None:
    print_lines(
        build_escaped_text(scan_text.describe_scan(summary), "bold"),
        "",
        *format_bug_lines(summary.bugs, summary.bug_search),
        *map(build_table, scan_text.build_scan_tables(summary)),
        scan_text.FLIP_RATE_DEFINITION,
    )
    show_notes(scan_text.list_scan_notes(summary))
