"""Read the training rows with their raw cells, except those that are also test rows."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from textattack_dala.data import DataOptions, DataSource, Examples
from textattack_dala.data.columns import NO_LABEL_COLUMN, resolve_label_column
from textattack_dala.data.examples import TRAINING_SPLITS
from textattack_dala.data.labels import LabelMatcher, normalise_label
from textattack_dala.data.multi_label import find_indicator_columns
from textattack_dala.data.table import RawRow, Table
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text, is_blank
from textattack_dala.evaluation.augmentation.source_run import SourceRun

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")


class TrainingRow(NamedTuple):
    """`label` identifies the class by the row's own label cells, and `cells` is the whole row."""

    text: Text
    label: tuple[str, ...]
    cells: RawRow


@dataclass(frozen=True)
class TrainingTable:
    """`test_row_count` rows of `table` are not in `rows`, because the run tested them."""

    table: Table
    text_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    rows: list[TrainingRow]
    test_row_count: int


def get_text_key(text: Text) -> Text:
    """Return a key that ignores letter case, punctuation and whitespace."""
    return tuple(_NON_ALPHANUMERIC.sub("", part.casefold()) or part for part in text)


def read_training_rows(source: DataSource, options: DataOptions, run: SourceRun) -> TrainingTable:
    """Labels are copied and never interpreted, so they need not match the victim's classes."""
    examples = Examples.open_source(
        source,
        [run.label_names],
        replace(options, label_column=NO_LABEL_COLUMN),
        run.columns,
        TRAINING_SPLITS,
        log_description=False,
    )
    table = examples.table
    if len(examples.columns) != len(run.columns):
        raise DalaError(
            f"The run has {len(run.columns)} text columns, and {table.name} has "
            f"{len(examples.columns)}. Name them with --text-columns."
        )
    label_columns = _resolve_label_columns(examples, options, run)
    test_keys = set(map(get_text_key, run.texts))
    rows, test_row_count = [], 0
    for row, cells in examples.iterate_records():
        label = tuple(normalise_label(cells.get(column)) for column in label_columns)
        if get_text_key(row.text) in test_keys:
            test_row_count += 1
        elif any(label) and not is_blank(row.text):
            rows.append(TrainingRow(row.text, label, cells))
    if not rows:
        raise DalaError(
            f"{table.name} has no labelled row besides the {test_row_count:,} that the run tested. "
            "Pass the model's training rows as --train."
        )
    return TrainingTable(table, examples.columns, label_columns, rows, test_row_count)


def _resolve_label_columns(
    examples: Examples, options: DataOptions, run: SourceRun
) -> tuple[str, ...]:
    table = examples.table
    indicator_columns = find_indicator_columns(table, run.multi_label_names)
    if indicator_columns and not options.label_column:
        return tuple(filter(None, indicator_columns))
    matcher = LabelMatcher([run.label_names], options.label_map)
    column = resolve_label_column(table, options.label_column, examples.columns, matcher)
    if column is None:
        raise DalaError(f"{table.name} has no labels. Name their column with --label-column.")
    return (column,)
