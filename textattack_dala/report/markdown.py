"""A summary for a pull request or a CI job's page. User text is escaped."""

import re

from textattack_dala.domain.escaping import escape_control_characters
from textattack_dala.report.ci_report import CiReport
from textattack_dala.report.formatting import TableRows

_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w)|(?<=www)\.")


def render_markdown(ci_report: CiReport) -> str:
    failures = [check.failure for check in ci_report.checks if check.failure]
    status = ": gate failed" if failures else ": gate passed" if ci_report.checks else ""
    highlights = enumerate(map(_escape_markdown, ci_report.highlights), start=1)
    blocks = [
        f"### dala {ci_report.command}{status}",
        _format_code_span(ci_report.subject),
        _escape_markdown(ci_report.verdict),
        "\n".join(f"- **Failed:** {_escape_markdown(failure)}" for failure in failures),
        "\n".join(f"{rank}. {highlight}" for rank, highlight in highlights),
        *map(_format_table, [ci_report.table, *ci_report.extra_tables]),
        *(f"Note: {_escape_markdown(note)}" for note in ci_report.notes),
        "Not fixed, for example:" if ci_report.examples else "",
        "\n".join(f"- {_format_code_span(example)}" for example in ci_report.examples),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_table(table: TableRows) -> str:
    header, *rows = ("| " + " | ".join(map(_escape_markdown, row)) + " |" for row in table)
    return "\n".join([header, "|:--" + "|--:" * (len(table[0]) - 1) + "|", *rows])


def _escape_markdown(text: str) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", _collapse_whitespace(text))


def _format_code_span(text: str) -> str:
    """GitHub autolinks URLs, @mentions and #references everywhere but in a code span."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_collapse_whitespace(text)} {fence}"


def _collapse_whitespace(text: str) -> str:
    return " ".join(escape_control_characters(text).split())
