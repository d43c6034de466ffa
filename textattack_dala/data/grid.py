"""Build a table from lines of cells, and detect its header below any title lines."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass

from textattack_dala.data.labels import NO_LABEL, normalise_label
from textattack_dala.data.layout import Layout
from textattack_dala.data.names import KNOWN_NAMES, normalise_name
from textattack_dala.data.spool import get_spool
from textattack_dala.data.table import SAMPLE_ROWS, Table
from textattack_dala.domain.errors import DalaError

MAX_TITLE_LINES = 10
MAX_SAMPLE_SIZE = 4_000_000
"""Cells plus characters."""
_NUMBER_OR_BOOLEAN = re.compile(r"(?i)[+-]?\d[\d.,]*(?:e[+-]?\d+)?|true|false|yes|no|[tfyn]")
_NUMBER_OR_SENTENCE = re.compile(r"-?[\d.]+|(\S+\s+){5,}\S*|(\S+\s+){2,}\S*[.!]")
_PLAIN_NAME = re.compile(r"(?i)(?!(?:nan?|null|none|inf|infinity)$)(?:[^\W\d][\w:()?-]* ?){0,3}")
Cells = list[str]
LineSource = Callable[[], Iterator[tuple[int, Cells]]]
"""Yields each non-blank line with its 1-based line number."""


class AmbiguousHeaderError(DalaError):
    """The first line could be a header or a row."""

    def __init__(self, name: str, cells: Cells) -> None:
        super().__init__(
            f"Cannot tell whether {name} has a header: its first line is {cells[:4]}. Pass "
            "--header or --no-header."
        )


@dataclass(frozen=True)
class ParsingHints:
    """The column names and the labels that the caller expects."""

    columns: Collection[str] = ()
    is_label: Callable[[str], bool] = lambda _: False
    positive_label: str | None = None
    """The class of --positive, which is both a label and a likely name of the label column."""

    def is_column_name(self, cell: str) -> bool:
        expected_names = (normalise_name(name) for name in self.columns if not name.isdecimal())
        return normalise_name(cell) in KNOWN_NAMES.union(expected_names)

    def find_label_columns(self, lines: list[Cells]) -> set[int]:
        """Return the indices of the columns in which at least half of the cells are labels."""
        label_counts = Counter(
            index for cells in lines for index, cell in enumerate(cells) if self.is_label(cell)
        )
        return {index for index, count in label_counts.items() if count >= len(lines) / 2}


def sample_lines(lines: LineSource) -> list[Cells]:
    """Return the first `SAMPLE_ROWS` rows, or fewer if they exceed `MAX_SAMPLE_SIZE`."""
    sample, sample_size = [], 0
    for _, cells in itertools.islice(lines(), SAMPLE_ROWS):
        sample.append(cells)
        sample_size += len(cells) + sum(map(len, cells))
        if sample_size > MAX_SAMPLE_SIZE and len(sample) > MAX_TITLE_LINES:
            break
    return sample


def compute_modal_width(sample: list[Cells]) -> int:
    widths = [len(cells) for cells in sample if len(cells) > 1] or [1]
    return max(widths, key=widths.count)


def build_grid_table(
    name: str, lines: LineSource, header: bool | None, hints: ParsingHints, cache_key: Hashable
) -> Table:
    """Parse every row. Without a header, the columns are called 1, 2, and so on.

    `cache_key` identifies the content of `lines`.
    """
    if not (sample := sample_lines(lines)):
        raise DalaError(f"{name} is empty.")
    line_numbers = [line_number for line_number, _ in itertools.islice(lines(), MAX_TITLE_LINES)]
    first_index, has_header = _find_table_start(name, sample, line_numbers, header, hints)
    first_cells = [cell.strip() for cell in sample[first_index]]
    columns = first_cells if has_header else [str(index + 1) for index in range(len(first_cells))]
    if repeated := sorted(name for name, count in Counter(columns).items() if name and count > 1):
        raise DalaError(f"{name} has more than one column named {repeated[0]!r}.")
    width, named_width = (
        len(columns),
        max(index + 1 for index, column in enumerate(columns) if column),
    )

    def iterate_rows() -> Iterator[dict[str, str]]:
        for line_number, cells in itertools.islice(lines(), first_index + has_header, None):
            if len(cells) != width and (
                len(cells) < named_width or any(map(str.strip, cells[width:]))
            ):
                raise DalaError(
                    f"{name}, line {line_number}: {len(cells)} fields where the table has {width}. "
                    "A text that holds the separator or a line break needs double quotes. For one "
                    "text per line, pass `--separator none`."
                )
            # Concatenated files repeat their header.
            may_be_header = has_header and width > 1 and cells[0].strip() == columns[0]
            if not (may_be_header and [cell.strip() for cell in cells] == columns):
                yield dict(itertools.zip_longest(columns, cells[:width], fillvalue=""))

    rows = get_spool((cache_key, first_index, has_header), iterate_rows)
    return Table(name, columns, rows, layout=Layout(header=has_header))


def _find_table_start(
    name: str,
    sample: list[Cells],
    line_numbers: list[int],
    header: bool | None,
    hints: ParsingHints,
) -> tuple[int, bool]:
    """Return the index in `sample` of the table's first line, and whether that is a header."""
    width, label_columns = compute_modal_width(sample), hints.find_label_columns(sample)
    top_rows = range(min(len(sample), MAX_TITLE_LINES))
    wide_rows = [
        row_index
        for row_index in top_rows
        if sum(bool(cell.strip()) for cell in sample[row_index]) >= min(width, 2)
    ]

    def is_data(row_index: int) -> bool:
        """Whether the row has a label: a known one, or a value that recurs in its column."""
        cells, other_rows = (
            sample[row_index],
            [other for other in sample if other != sample[row_index]],
        )
        return len(cells) == width and any(
            (index in label_columns and hints.is_label(cell))
            or (
                cell.strip()
                and not hints.is_column_name(cell)
                and any(other[index : index + 1] == [cell] for other in other_rows)
            )
            for index, cell in enumerate(cells)
        )

    def is_header_candidate(row_index: int) -> bool:
        return not any(_NUMBER_OR_SENTENCE.fullmatch(cell.strip()) for cell in sample[row_index])

    # Only a title may precede a header. With one column, a title is indistinguishable from a row.
    first_data_index = next(filter(is_data, top_rows), len(sample))
    for row_index in wide_rows if width > 1 else wide_rows[:2]:
        is_named = is_header_candidate(row_index) and any(
            map(hints.is_column_name, sample[row_index])
        )
        if is_named and header is not False and row_index < first_data_index:
            return row_index, True
    start = next((row_index for row_index in top_rows if len(sample[row_index]) == width), 0)
    first_index = min(
        first_data_index,
        next((row_index for row_index in wide_rows if len(sample[row_index]) == width), start),
    )
    if (
        header is not False
        and first_data_index < len(sample)
        and is_header_candidate(first_data_index)
    ):
        is_header = _detect_class_name_header(
            sample[first_data_index:], hints, first_index == first_data_index
        )
        if is_header:
            return first_data_index, True
        if is_header is None and header is None:
            raise AmbiguousHeaderError(name, sample[first_data_index])
    if header:
        return first_index, True
    if header is False or first_index == first_data_index or not is_header_candidate(first_index):
        # A line with no label is a row, unless a blank line separates it as a title.
        return start if line_numbers[first_index] - line_numbers[
            start
        ] == first_index - start else first_index, False
    if all(
        _PLAIN_NAME.fullmatch(cell.strip()) for cell in sample[first_index]
    ) and hints.find_label_columns(sample[first_index + 1 :]):
        return first_index, True
    raise AmbiguousHeaderError(name, sample[first_index])


def _detect_class_name_header(
    rows: list[Cells], hints: ParsingHints, is_first_row: bool
) -> bool | None:
    """Return whether `rows[0]` is a header that names a column after a class, as in `text,toxic`.

    Return None if it is as likely to be a data row whose label is that class.
    """
    candidate = rows[0]
    body = [row for row in rows[1:] if len(row) == len(candidate) and row != candidate]
    has_known_name = has_indicator_column = has_positive_label = has_prose_column = False
    for index, cell in enumerate(map(str.strip, candidate)):
        values = [row[index].strip() for row in body if normalise_label(row[index]) not in NO_LABEL]
        if hints.is_label(cell) and not _NUMBER_OR_BOOLEAN.fullmatch(cell):
            has_positive_label |= normalise_name(cell) == normalise_name(hints.positive_label or "")
            has_indicator_column |= bool(values) and all(map(_NUMBER_OR_BOOLEAN.fullmatch, values))
        else:
            has_known_name |= hints.is_column_name(cell)
            prose_count = sum(len(value.split()) > 1 for value in values)
            has_prose_column |= cell.isidentifier() and prose_count > len(values) / 2
    if has_indicator_column and (has_known_name or is_first_row):
        return has_known_name or has_prose_column or None
    if has_positive_label and has_known_name:
        return has_prose_column or not body or None
    return False
