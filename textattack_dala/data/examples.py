"""The rows to fit on or to attack, fully validated before any expensive work."""

import copy
import hashlib
import itertools
import json
import logging
import random
import reprlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from more_itertools import chunked

from textattack_dala.data.columns import resolve_label_column, resolve_text_columns
from textattack_dala.data.grid import ParsingHints
from textattack_dala.data.labels import LabelMatcher, normalise_label
from textattack_dala.data.layout import Layout
from textattack_dala.data.multi_label import (
    combine_indicators,
    find_indicator_columns,
    infer_label_map,
    read_indicators,
)
from textattack_dala.data.names import normalise_name
from textattack_dala.data.sources import open_table
from textattack_dala.data.table import RawRow, Table
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.escaping import escape_line
from textattack_dala.domain.text import Text, is_blank

logger = logging.getLogger(__name__)
MAX_TEXT_CHARACTERS = 100_000
TRAINING_SPLITS = ("train",)
TEST_SPLITS = ("validation", "test")
FILTER_BATCH_SIZE = 32
_UNLABELLED = -1
DataSource = str | Path | Sequence[Mapping[str, Any]]
"""A file, a hub data set, or rows in memory, each a mapping from column name to value."""


class DataRow(NamedTuple):
    """`source_index` is the 0-based index in the source. `label` is None for an unlabelled row."""

    source_index: int
    text: Text
    label: int | None


RowFilter = Callable[[Sequence[DataRow], bool], Sequence[bool]]
"""Returns whether to keep each row, given whether the table has labels."""


@dataclass(frozen=True)
class DataOptions:
    """Which rows and columns to read, and how.

    Args:
        text_columns: The text column, or the two of a pair. By default they are detected.
        label_column: The label column, or "none" for unlabelled data. None detects it.
        label_map: Maps labels in the data to the victim's class names or indices.
        count: The number of rows to take from the start (`-n`), or None for all.
        shuffle: Whether to sample the `count` rows at random instead.
        seed: The seed of every random choice.
        layout: The file's format.

    Example:
        >>> rows = DataOptions(["review"], "stars", {"1": "negative", "5": "positive"}, count=200)
    """

    text_columns: Sequence[str] = ()
    label_column: str | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    count: int | None = None
    shuffle: bool = False
    seed: int = 0
    layout: Layout = field(default_factory=Layout)

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise DalaError(f"count must be >= 1, or None for all rows; got {self.count}.")


class LabelHints(NamedTuple):
    """What a victim adds to the meaning of a file's labels."""

    default_column: str | None = None
    """The label column, if the table has it and the options name none."""
    abstain_label: str | None = None
    """Marks an unlabelled row, unless it is one of the victim's classes."""
    multi_label_names: Sequence[str] = ()


class Examples:
    """`spellings` holds lists of names for the victim's classes. The declared ones are first.

    Attributes:
        label_column: The column of the labels, or None if there is not exactly one.
        label_columns: For a multi-label head, the 0/1 column of each label, or None where the
            table lacks it. Empty unless the labels are read from such columns.
    """

    def __init__(
        self,
        table: Table,
        spellings: Sequence[Sequence[str]],
        options: DataOptions | None = None,
        hints: LabelHints | None = None,
    ) -> None:
        self.table, self.options = table, options or DataOptions()
        if next(table.rows(), None) is None:
            raise DalaError(f"{table.name} has no rows.")
        self.columns = resolve_text_columns(table, self.options.text_columns)
        self._resolve_labels(spellings, hints or LabelHints())
        self._select_rows(self._sample_row_indices())

    def _resolve_labels(self, spellings: Sequence[Sequence[str]], hints: LabelHints) -> None:
        table, label_map, column = self.table, self.options.label_map, self.options.label_column
        multi_label_names = hints.multi_label_names
        self.label_columns = () if column else find_indicator_columns(table, multi_label_names)
        matcher = LabelMatcher(spellings, label_map, (), hints.abstain_label)
        self.label_column = None
        if not self.label_columns:
            self.label_column = resolve_label_column(table, column, self.columns, matcher)
        column = self.label_column or ""
        source_names = table.class_names.get(column) or matcher.get_indicator_names(column)
        if multi_label_names and column:
            values = source_names or {str(record.get(column)) for record in table.rows()}
            label_map = infer_label_map(values, multi_label_names) | dict(label_map)
            if source_names:  # Their IDs take their meaning from the names.
                label_map = {key: name for key, name in label_map.items() if key not in ("0", "1")}
        self._matcher = LabelMatcher(spellings, label_map, source_names, hints.abstain_label)

    def _select_rows(self, selected_indices: Iterable[int] | None) -> None:
        """Validate the selected rows. None selects all of them, up to `options.count`."""
        self._selected_indices = None if selected_indices is None else sorted(selected_indices)
        vars(self).pop("digest", None)
        self._labels, self._is_blank = array("i"), bytearray()
        for row in self:
            self._labels.append(_UNLABELLED if row.label is None else row.label)
            self._is_blank.append(is_blank(row.text))
        self.has_labels = self._labels.count(_UNLABELLED) < len(self)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for row, record in self.iterate_records():
            label_vector = self.get_label_vector(record)
            digest.update(json.dumps((*row, *label_vector)).encode())
        return digest.hexdigest()[:32]

    @staticmethod
    def open_source(
        source: DataSource,
        spellings: Sequence[Sequence[str]],
        options: DataOptions | None = None,
        default_columns: Sequence[str] = (),
        splits: Sequence[str] = TEST_SPLITS,
        *,
        label_hints: LabelHints | None = None,
        row_filter: RowFilter | None = None,
        log_description: bool = True,
    ) -> Examples:
        """`default_columns` are used if the table has them and `options` names no text column.

        `row_filter` applies only if `options.count` is set, and the count is of accepted rows.
        """
        options, label_hints = options or DataOptions(), label_hints or LabelHints()
        default_label_column = label_hints.default_column
        # A headerless table's columns are named by numbers, which say nothing about another table.
        default_names = [name for name in default_columns if not name.isdecimal()]
        if isinstance(source, str | Path):
            column_names = [
                *options.text_columns,
                *default_names,
                *label_hints.multi_label_names,
                *filter(None, [options.label_column]),
            ]
            is_label = LabelMatcher(spellings, options.label_map).is_class_name
            hints = ParsingHints(column_names, is_label, default_label_column)
            table = open_table(str(source), splits, options.layout, hints)
        else:
            table, log_description = Table.from_records("the input", source.__iter__), False
        if default_names and not options.text_columns and set(default_names) <= set(table.columns):
            options = replace(options, text_columns=default_names)
        if default_label_column and normalise_name(default_label_column) in map(
            normalise_name, table.columns
        ):
            options = replace(options, label_column=options.label_column or default_label_column)
        examples = Examples(table, spellings, options, label_hints)
        if row_filter and options.count:
            examples._select_filtered_rows(row_filter, options.count)
        if log_description:
            for line in examples.format_description().split("\n"):
                logger.info(line)
        return examples

    @staticmethod
    def from_rows(
        name: str, columns: Sequence[str], class_count: int, rows: Callable[[], Iterator[DataRow]]
    ) -> Examples:
        """Wrap `rows`, whose labels are already class indices."""
        label = "\0label"

        def iterate_records() -> Iterator[dict[str, Any]]:
            return (
                dict(zip(columns, row.text, strict=True)) | {label: row.label} for row in rows()
            )

        ids = [[f"LABEL_{index}" for index in range(class_count)]]
        return Examples(
            Table(name, [*columns, label], iterate_records), ids, DataOptions(columns, label)
        )

    def select_all_rows(self) -> Examples:
        """Return a copy that selects every row of the table."""
        all_rows = copy.copy(self)
        if self.options.count:
            all_rows.options = replace(self.options, count=None)
            all_rows._select_rows(None)
        return all_rows

    def _select_filtered_rows(self, row_filter: RowFilter, count: int) -> None:
        all_rows = self.select_all_rows()
        pool: Iterable[DataRow] = all_rows
        if self.options.shuffle:
            pool = all_rows.sample_rows(len(all_rows), self.options.seed)
        accepted_indices = (
            row.source_index
            for rows in chunked(pool, FILTER_BATCH_SIZE)
            for row in itertools.compress(rows, row_filter(rows, all_rows.has_labels))
        )
        if not (selected_indices := set(itertools.islice(accepted_indices, count))):
            raise DalaError(f"Every row of {self.table.name} is of the --target class already.")
        self._select_rows(selected_indices)

    def format_description(self) -> str:
        """Describe the columns and the first row, so that a user can verify the parsing."""
        first_row, shortener = next(iter(self)), reprlib.Repr()
        shortener.maxstring = 100
        text = ", ".join(map(repr, self.columns))
        label_columns = filter(None, self.label_columns or [self.label_column])
        labels = (
            f"labels from {', '.join(map(repr, label_columns))}" if self.has_labels else "no labels"
        )
        label = "" if first_row.label is None else f" ({self._matcher.names[first_row.label]})"
        lines = (
            f"Read {len(self):,} rows of {self.table.name}: text from {text}, {labels}.",
            f"The first: {', '.join(map(shortener.repr, first_row.text))}{label}",
        )
        return "\n".join(map(escape_line, lines))

    def check_unlabelled_marker(self) -> None:
        """Raise `DalaError` if -1, which marks an unlabelled row, appears to be a class."""
        if self.label_column is None or self._matcher.is_class_name("-1"):
            return
        counts = Counter(normalise_label(row.get(self.label_column)) for row in self.table.rows())
        classes = {
            self._matcher.match_label(label, "")
            for label in counts
            if self._matcher.is_class_name(label)
        }
        is_one_class_missing = len(classes) + 1 == len(self._matcher.names)
        if counts["-1"] and classes and (is_one_class_missing or counts["-1"] > counts.total() / 2):
            raise DalaError(
                f"{counts['-1']:,} of the {counts.total():,} rows of {self.table.name} have the "
                "label -1, and would be skipped as unlabelled. If -1 is a class, map it, as in "
                "`--label-map=-1=0`. If it is not, pass --trust-labels."
            )

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[DataRow]:
        return (row for row, _ in self.iterate_records())

    def iterate_records(self) -> Iterator[tuple[DataRow, RawRow]]:
        """Yield each selected row with all the cells of its source record."""
        if (indices := self._selected_indices) is None:
            records = enumerate(itertools.islice(self.table.rows(), self.options.count))
            return ((self._parse_row(index, record), record) for index, record in records)
        return self._read_records(indices)

    def read_rows(self, source_indices: Iterable[int]) -> list[DataRow]:
        """Return the rows at `source_indices`, in the order of the table."""
        return [row for row, _ in self._read_records(sorted(source_indices))]

    def iterate_labels(self, include_blank: bool = True) -> Iterator[tuple[int, int | None]]:
        """Yield the source index and the label of each selected row, without reading the table."""
        indices = self._selected_indices or range(len(self))
        for index, label, is_blank_row in zip(indices, self._labels, self._is_blank, strict=True):
            if include_blank or not is_blank_row:
                yield index, None if label == _UNLABELLED else label

    def get_label_vector(self, record: RawRow, location: str = "A row") -> tuple[int | None, ...]:
        """Return 0, 1 or None for each of `label_columns`."""
        return read_indicators(record, self.label_columns, location) if self.label_columns else ()

    def _read_records(self, sorted_indices: Sequence[int]) -> Iterator[tuple[DataRow, RawRow]]:
        records = zip(sorted_indices, self.table.select_rows(sorted_indices), strict=True)
        return ((self._parse_row(index, record), record) for index, record in records)

    def _parse_row(self, index: int, record: RawRow) -> DataRow:
        location = f"Row {index + 1} of {self.table.name}"
        text = tuple([_get_cell_text(record, column, location) for column in self.columns])
        if self.label_column is not None:
            label = self._matcher.match_label(record.get(self.label_column), location)
        else:
            label = combine_indicators(self.get_label_vector(record, location), self.label_columns)
        return DataRow(index, text, label)

    def sample_rows(self, max_count: int, seed: int = 0) -> list[DataRow]:
        """Return up to `max_count` rows in random order, only labelled ones if any exist."""
        labels, has_labels = self.iterate_labels(), self.has_labels
        usable = array("q", (i for i, label in labels if label is not None or not has_labels))
        generator = random.Random(seed)
        rows = self.read_rows(generator.sample(usable, min(max_count, len(usable))))
        generator.shuffle(rows)
        return rows

    def _sample_row_indices(self) -> set[int] | None:
        if not self.options.shuffle or self.options.count is None:
            return None
        row_count = self.table.count_rows()
        generator = random.Random(self.options.seed)
        return set(generator.sample(range(row_count), min(self.options.count, row_count)))


def _get_cell_text(record: Mapping[str, Any], column: str, location: str) -> str:
    if column not in record:
        raise DalaError(f"{location} has no column {column!r}.")
    return validate_text(record[column], location)


def validate_text(value: Any, location: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise DalaError(f"{location} has a {type(value).__name__} where its text should be.")
    text = "" if value is None else str(value)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise DalaError(
            f"{location} has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise DalaError(
            f"{location} contains a lone surrogate, which is invalid Unicode."
        ) from error
    return text
