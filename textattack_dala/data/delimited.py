"""CSV, TSV and plain text, through Python's `csv`, which infers no types: "NA" stays text."""

import csv
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Literal

from textattack_dala.data.grid import (
    MAX_TITLE_LINES,
    Cells,
    ParsingHints,
    build_grid_table,
    compute_modal_width,
    sample_lines,
)
from textattack_dala.data.layout import NO_SEPARATOR, Layout
from textattack_dala.data.limits import (
    MAX_COLUMN_COUNT,
    MAX_ROW_CHARACTERS,
    InputLimitError,
    check_blank_line_count,
    check_column_count,
    check_row_length,
)
from textattack_dala.data.table import Table
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.json_parsing import CHUNK_SIZE

SEPARATORS = "\t,;|"
MAX_FIELD_LENGTH = 2**22
Opener = Callable[[], IO[str]]


@dataclass(frozen=True)
class _DelimitedReader:
    name: str
    open: Opener
    separator: str
    quoted: bool = True

    def read_lines(self) -> Iterator[tuple[int, Cells]]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_LENGTH))
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        row_length = blank_count = 0

        def read_bounded_lines(file: IO[str]) -> Iterator[str]:
            """`row_length` accumulates over the lines of a row that has quoted newlines."""
            nonlocal row_length
            for line in iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), ""):
                row_length += len(line)
                if row_length > MAX_ROW_CHARACTERS:
                    check_row_length(self.name, reader.line_num + 1, row_length)
                yield line

        with self.open() as file:
            lines = read_bounded_lines(file)
            reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, strict=True)
            try:
                for cells in reader:
                    row_length = 0
                    if len(cells) > MAX_COLUMN_COUNT:
                        check_column_count(self.name, len(cells))
                    if any(map(str.strip, cells)):
                        yield reader.line_num, cells
                    else:
                        blank_count += 1
                        check_blank_line_count(self.name, reader.line_num, blank_count)
            except csv.Error as error:
                raise DalaError(
                    f"{self.name}, line {reader.line_num}: {error}. Check for an unclosed "
                    "quotation mark, or pass --no-quotes to read all of them as text."
                ) from error

    def read_sample(self) -> list[Cells]:
        try:
            return sample_lines(self.read_lines)
        except InputLimitError:
            raise
        except DalaError:
            return sample_lines(replace(self, quoted=False).read_lines)


def _has_merged_rows(quoted: Table, unquoted: Table, hints: ParsingHints) -> bool:
    """Two unpaired quotation marks merge all the rows between them into one field."""

    def has_labels(table: Table) -> bool:
        label_columns = set(table.columns)
        for row in table.rows():
            label_columns = {column for column in label_columns if hints.is_label(row[column])}
        return bool(label_columns)

    has_more_rows = unquoted.count_rows() > quoted.count_rows()
    return has_more_rows and has_labels(unquoted) >= has_labels(quoted)


def _has_quotation_mark(opener: Opener) -> bool:
    with opener() as file:
        return any('"' in chunk for chunk in iter(partial(file.read, CHUNK_SIZE), ""))


def open_delimited(
    name: str,
    opener: Opener,
    layout: Layout,
    hints: ParsingHints,
    is_csv: bool,
    cache_key: Hashable,
) -> Table:
    """Unless `is_csv`, each line is one text if no separator is detected."""
    separator = layout.delimiter or _detect_separator(name, opener, hints, is_csv)
    header, quotes = layout.header, layout.quotes
    if separator == NO_SEPARATOR and not is_csv:
        first_lines = _DelimitedReader(name, opener, separator, quoted=False).read_sample()[:1]
        if header is None:
            header = any(hints.is_column_name(cells[0]) for cells in first_lines)
        quotes = quotes or False
    tables, errors = {}, []
    is_ambiguous = quotes is None and _has_quotation_mark(opener)
    for quoted in (True, False) if is_ambiguous else (quotes is not False,):
        try:
            lines = _DelimitedReader(name, opener, separator, quoted).read_lines
            key = (cache_key, separator, quoted)
            grid = build_grid_table(name, lines, header, hints, key)
            has_header = grid.layout.header if grid.layout else None
            detected = Layout(layout.encoding, separator, has_header, quoted)
            tables[quoted] = replace(grid, layout=detected)
        except InputLimitError:
            raise
        except DalaError as error:
            errors.append(error)
    # GLUE's TSV files quote nothing, and have quotation marks that do not pair up.
    may_be_unquoted = separator in ("\t", NO_SEPARATOR) or quotes is False
    quoted_table, unquoted_table = tables.get(True), tables.get(False)
    if (
        quoted_table
        and unquoted_table
        and separator != NO_SEPARATOR
        and _has_merged_rows(quoted_table, unquoted_table, hints)
    ):
        if may_be_unquoted:
            return unquoted_table
        raise DalaError(
            f"{name} has {quoted_table.count_rows()} rows if its quotation marks enclose texts, "
            f"and {unquoted_table.count_rows()} if they are part of them. Pass --quotes or "
            "--no-quotes."
        )
    if table := quoted_table or (unquoted_table if may_be_unquoted else None):
        return table
    raise errors[-1 if may_be_unquoted else 0]


def _detect_separator(name: str, opener: Opener, hints: ParsingHints, is_csv: bool) -> str:
    """Prefer the separator of a known header, then the one with the most consistent width."""
    samples = {
        separator: _DelimitedReader(name, opener, separator).read_sample()
        for separator in (*SEPARATORS, NO_SEPARATOR)
    }

    def compute_width_consistency(separator: str) -> float:
        width = compute_modal_width(samples[separator])
        return sum(len(cells) == width > 1 for cells in samples[separator]) / (
            len(samples[separator]) or 1
        )

    def has_header(separator: str) -> bool:
        """Also require a consistent width, because "Well, review" may be a sentence."""
        first_lines = samples[separator][:MAX_TITLE_LINES]
        header_lines = (cells for cells in first_lines if any(map(hints.is_column_name, cells)))
        return any(len(cells) > 1 for cells in header_lines) and (
            is_csv or compute_width_consistency(separator) > 0.5
        )

    if any(hints.is_column_name(cells[0]) for cells in samples[NO_SEPARATOR][:1]):
        # One column, unless that line is the title of a table.
        consistent = [
            separator
            for separator in SEPARATORS
            if has_header(separator) and compute_width_consistency(separator) > 0.5
        ]
        return max(consistent, key=compute_width_consistency, default=NO_SEPARATOR)
    labelled = [
        separator
        for separator in SEPARATORS
        if compute_width_consistency(separator) > 0.5
        and hints.find_label_columns(samples[separator])
    ]
    candidates = [separator for separator in SEPARATORS if has_header(separator)] or labelled
    candidates = candidates or [
        separator
        for separator in (SEPARATORS if is_csv else "\t")
        if compute_width_consistency(separator) > 0.5
    ]
    if candidates:
        return max(candidates, key=compute_width_consistency)
    if any(
        compute_width_consistency(separator) == 1 and _has_short_column(samples[separator])
        for separator in SEPARATORS
    ):
        raise DalaError(
            f"{name} may be a table, or one text per line. Pass its --separator, or `--separator "
            "none`."
        )
    return NO_SEPARATOR


def _has_short_column(sample: list[Cells]) -> bool:
    """Whether a column has one word in every line, as a column of unknown labels does."""
    return any(
        all(len(cell.split()) == 1 for cell in column) for column in zip(*sample, strict=True)
    )
