"""Match a file's labels to a multi-label head that is read as a whole.

Such a victim has two classes: no label applies (0), and some label applies (1).
"""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

from textattack_dala.data.labels import NO_LABEL, normalise_label
from textattack_dala.data.names import normalise_name
from textattack_dala.data.table import RawRow, Table
from textattack_dala.domain.errors import DalaError

INDICATOR_VALUES = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}
_NEGATED_NAME = re.compile(r"no[nt]?_?(.+)")


def find_indicator_columns(table: Table, label_names: Sequence[str]) -> tuple[str | None, ...]:
    """Return the column named after each of `label_names`, or None. Empty if none has one."""
    columns_by_key = {normalise_name(column): column for column in table.columns}
    columns = tuple(columns_by_key.get(normalise_name(name)) for name in label_names)
    return columns if any(columns) else ()


def read_indicators(
    record: RawRow, columns: Sequence[str | None], location: str
) -> tuple[int | None, ...]:
    """Return 0 or 1 for each of `columns`, or None where the column or its value is missing."""
    keys = ["" if column is None else normalise_label(record.get(column)) for column in columns]
    for column, key in zip(columns, keys, strict=True):
        if key not in INDICATOR_VALUES and key not in NO_LABEL:
            raise DalaError(
                f"{location} has {key[:60]!r} in the column {column!r}, which must hold 0 or 1. To "
                "scan without labels, pass `--label-column none`."
            )
    return tuple(map(INDICATOR_VALUES.get, keys))


def combine_indicators(values: Sequence[int | None], columns: Sequence[str | None]) -> int | None:
    """Return 1 if any of `values` is 1, and otherwise 0 unless a cell of `columns` is empty."""
    present_values = set(compress(values, columns))
    return 1 if 1 in present_values else 0 if present_values == {0} else None


def infer_label_map(values: Iterable[object], label_names: Sequence[str]) -> dict[str, str]:
    """Map the `values` of one label column to "0" and "1", where their meaning is evident.

    A pair such as "non-hateful" and "hateful" is negative and positive, and so are "false" and
    "true". The name of one of the head's labels is positive.
    """
    keys, head_keys = set(map(normalise_label, values)), set(map(normalise_label, label_names))
    label_map = dict.fromkeys(head_keys, "1")
    for key in keys - head_keys:
        if (match := _NEGATED_NAME.fullmatch(key)) and match[1] in keys | head_keys:
            label_map |= {key: "0", match[1]: "1"}
    return label_map | {key: str(value) for key, value in INDICATOR_VALUES.items()}
