"""Resolve the text and label columns. An ambiguous table raises an error that names the option."""

from collections.abc import Sequence

from textattack_dala.data.labels import LabelMatcher, normalise_label
from textattack_dala.data.names import ID_NAMES, LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, normalise_name
from textattack_dala.data.table import Table
from textattack_dala.domain.errors import DalaError

NO_LABEL_COLUMN = "none"
MIN_PROSE_WORD_COUNT = 2


def find_column(table: Table, name: str) -> str:
    matches = [column for column in table.columns if normalise_name(column) == normalise_name(name)]
    if name not in table.columns and len(matches) != 1:
        raise _build_column_error(table, f"has no column {name!r}")
    return name if name in table.columns else matches[0]


def resolve_text_columns(table: Table, requested_names: Sequence[str]) -> tuple[str, ...]:
    if len(requested_names) > 2:
        raise DalaError("A classifier reads one text or a pair: name at most two text columns.")
    if requested_names:
        return tuple(find_column(table, name) for name in requested_names)
    column_keys = {normalise_name(column) for column in table.columns}
    candidates: list[tuple[str, ...]] = [
        pair for pair in PAIR_NAMES if column_keys.issuperset(pair)
    ]
    candidates = candidates or [
        (column,) for column in table.columns if normalise_name(column) in TEXT_NAMES
    ]
    if not candidates:
        sample = table.read_sample()
        candidates = [
            (column,)
            for column in table.columns
            if sum(len(str(row.get(column) or "").split()) for row in sample)
            >= MIN_PROSE_WORD_COUNT * len(sample)
        ]
    if len(candidates) != 1:
        raise _build_column_error(table, "needs --text-columns (one name, or two for a pair)")
    return tuple(find_column(table, name) for name in candidates[0])


def resolve_label_column(
    table: Table,
    requested_name: str | None,
    text_column_names: Sequence[str],
    matcher: LabelMatcher,
) -> str | None:
    """Return the name of the label column, or None for a table without labels."""
    if requested_name is not None:
        return (
            None
            if requested_name.lower() == NO_LABEL_COLUMN
            else find_column(table, requested_name)
        )
    other_columns = [
        column
        for column in table.columns
        if column not in text_column_names and normalise_name(column) not in ID_NAMES
    ]
    named_columns = [column for column in other_columns if normalise_name(column) == "label"]
    named_columns = named_columns or [
        column for column in other_columns if normalise_name(column) in LABEL_NAMES
    ]
    sample = table.read_sample()
    values = {
        column: {normalise_label(row.get(column)) for row in sample} - {""}
        for column in other_columns
    }
    valid_columns = [
        column
        for column in other_columns
        if values[column] and all(map(matcher.is_valid_label, values[column]))
    ]
    if len(candidates := named_columns or valid_columns) == 1:
        return candidates[0]
    if candidates or any(0 < len(labels) <= len(sample) / 2 for labels in values.values()):
        raise _build_column_error(table, f"needs --label-column (a name, or `{NO_LABEL_COLUMN}`)")
    return None


def resolve_column_indices(names: Sequence[str], columns: Sequence[str]) -> tuple[int, ...] | None:
    """Return the indices of the --edit-columns `names`, or None for all columns."""
    column_keys = [column.casefold() for column in columns]
    if unknown := [name for name in names if name.casefold() not in column_keys]:
        raise DalaError(f"--edit-columns names {unknown[0]!r}; the texts are {', '.join(columns)}.")
    return tuple(column_keys.index(name.casefold()) for name in names) or None


def _build_column_error(table: Table, problem: str) -> DalaError:
    column_list = ", ".join(repr(column) for column in table.columns)
    return DalaError(f"{table.name} {problem}. Its columns are {column_list}.")
