"""A re-iterable table, to which every source of rows is converted."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from textattack_dala.data.layout import Layout
from textattack_dala.data.limits import check_column_count
from textattack_dala.data.spool import Spool

SAMPLE_ROWS = 200
RawRow = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    """`class_names` maps a column to the names of its class IDs, if the source declares them.

    `layout` is the detected format of a delimited file or a workbook, whose cells are strings.
    """

    name: str
    columns: Sequence[str]
    rows: Callable[[], Iterator[RawRow]]
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    layout: Layout | None = None

    @staticmethod
    def from_records(name: str, rows: Callable[[], Iterator[RawRow]]) -> Table:
        columns: dict[str, Any] = {}
        for record in rows():
            columns.update(record)
            check_column_count(name, len(columns))
        return Table(name, list(columns), rows)

    def count_rows(self) -> int:
        return len(self.rows) if isinstance(self.rows, Spool) else sum(1 for _ in self.rows())

    def select_rows(self, sorted_indexes: Iterable[int]) -> Iterator[RawRow]:
        if isinstance(self.rows, Spool):
            yield from self.rows.select_values(sorted_indexes)
            return
        rows, next_index = self.rows(), 0
        for index in sorted_indexes:
            yield from itertools.islice(rows, index - next_index, index - next_index + 1)
            next_index = index + 1

    def read_sample(self) -> list[RawRow]:
        return list(itertools.islice(self.rows(), SAMPLE_ROWS))
