"""Print tables and coloured edits. User text is escaped: markup, control codes, line breaks."""

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from textattack_dala.domain.escaping import escape_line, escape_message
from textattack_dala.report.segments import format_edit_prefix, truncate_segment
lazy from textattack_dala.api import Record, Run, Summary
lazy from textattack_dala.report import formatting, headline, sentences
lazy from textattack_dala.report.bugs import format_bug_lines

NON_TERMINAL_WIDTH, MAX_LISTED_SUCCESSES = 260, 5


class GateFailedError(Exception):
    """The only cause of `EXIT_GATE_FAILED`."""


def build_escaped_text(text: str, style: str = "") -> Text:
    return Text(escape_line(text), style)


def print_lines(*lines: str | Text | Table) -> None:
    console = Console(quiet=os.environ.get("RANK", "0") != "0")
    if not console.is_terminal:
        console.width = NON_TERMINAL_WIDTH
    for line in lines:
        is_table = isinstance(line, Table)
        console.print(
            build_escaped_text(line) if isinstance(line, str) else line, soft_wrap=not is_table
        )


def print_error(message: str) -> None:
    Console(stderr=True).print(Text(escape_message(message), "red"), soft_wrap=True)


def build_table(rows: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(rows[0]):
        table.add_column(
            build_escaped_text(title), justify="right" if index else "left", overflow="fold"
        )
    for row in rows[1:]:
        table.add_row(*map(build_escaped_text, row))
    return table


def show_run(run: Run, with_edits: bool = True) -> None:

    show_summary(run.summary, run.records() if with_edits else ())
    if reviewed := run.summary.reviewed:
        print_lines(build_escaped_text(headline.describe_reviews(run.summary, reviewed), "bold"))
    if run.report:
        print_lines(f"Report: {run.report}")


def show_summary(summary: Summary, rows: Iterable[Record] = ()) -> None:
    """Print the verdict, the smallest successes in `rows`, and the headline table."""

    print_lines(build_escaped_text(sentences.describe_result(summary), "bold"))
    if successes := headline.select_smallest_successes(rows, MAX_LISTED_SUCCESSES):
        print_lines("")
        show_edits(successes, summary.settings.label_names)
    if bug_lines := format_bug_lines(summary.bugs, summary.bug_search):
        print_lines("", *bug_lines)
    header = [
        formatting.format_attack_title(summary.settings),
        f"{summary.rows} rows [95% interval]",
    ]
    print_lines(
        build_table([header, *headline.build_headline_table(summary)]),
        sentences.describe_assumption(summary),
    )
    show_notes(sentences.list_notes(summary))


def show_verdict(summary: Summary) -> None:

    print_lines(
        build_escaped_text(sentences.describe_result(summary), "bold"),
        sentences.describe_assumption(summary),
    )
    show_notes(sentences.list_notes(summary))


def show_notes(notes: Iterable[str]) -> None:
    print_lines(*(build_escaped_text(note, "yellow") for note in notes))


def show_edits(rows: Iterable[Record], label_names: Sequence[str]) -> None:

    for record in (record for row in rows for record in row.all_records):
        if record.status != "succeeded":
            reason = record.error or record.status
            print_lines(
                build_escaped_text(f"({reason}) {' / '.join(record.original.values())}", "dim")
            )
            continue
        line = build_escaped_text(
            f"({', '.join(sentences.list_success_attributes(record, label_names))})"
        )
        line.stylize("cyan")
        for segments in record.split_columns_at_edits().values():
            line.append(" ")
            for segment in map(truncate_segment, segments):
                if isinstance(segment, str):
                    line += build_escaped_text(segment)
                else:
                    line.append(build_escaped_text(format_edit_prefix(segment[0]), "red"))
                    line.append(build_escaped_text(f"{segment[1]}]", "bold green"))
        print_lines(line)


def apply_gate(failure: str | None) -> None:
    if failure:
        raise GateFailedError(failure)
