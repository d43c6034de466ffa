"""Read the rows of a scan, with a label for each head and their --slice-by values."""

import hashlib
import json
from collections.abc import Container, Iterator, Sequence

from textattack_dala.data import Examples
from textattack_dala.data.columns import find_column
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import is_blank
from textattack_dala.storage.scan import ScanHead, ScanRow

MAX_SLICE_COUNT, MAX_SLICE_VALUE_LENGTH = 2000, 1000
EMPTY_SLICE = "(empty)"


class ScanRows:
    """Yields a `ScanRow` without answers for each of `examples`.

    Attributes:
        heads: The victim's decisions, and whether the data labels each.
        slice_columns: The table's names of the --slice-by columns.
        digest: Covers the texts, the labels and the slice values.
    """

    def __init__(
        self,
        examples: Examples,
        class_names: Sequence[str],
        multi_label_names: Sequence[str],
        slice_by: Sequence[str],
    ) -> None:
        self.examples, self._label_count = examples, len(multi_label_names)
        self.slice_columns = list(
            dict.fromkeys(find_column(examples.table, name) for name in slice_by)
        )
        digest, labelled_heads = hashlib.sha256(), set[int]()
        slice_values = [set[str]() for _ in self.slice_columns]
        for row in self:
            digest.update(json.dumps([row.index, row.text, row.labels, row.slices]).encode())
            labelled_heads.update(
                head for head, label in enumerate(row.labels) if label is not None
            )
            for column, values, value in zip(
                self.slice_columns, slice_values, row.slices, strict=True
            ):
                values.add(value)
                if len(values) > MAX_SLICE_COUNT or len(value) > MAX_SLICE_VALUE_LENGTH:
                    raise DalaError(
                        f"--slice-by needs a column of at most {MAX_SLICE_COUNT:,} distinct values "
                        f"of at most {MAX_SLICE_VALUE_LENGTH:,} characters; got {column!r}."
                    )
        self.digest = digest.hexdigest()[:32]
        self.heads = [ScanHead(class_names=list(class_names), has_labels=0 in labelled_heads)] + [
            ScanHead(
                label=label, class_names=[f"not {label}", label], has_labels=head in labelled_heads
            )
            for head, label in enumerate(multi_label_names, start=1)
        ]

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[ScanRow]:
        return self._generate_rows(self.examples, None)

    def read_unselected_rows(self, indexes: Container[int]) -> list[ScanRow]:
        """Return the rows of the whole table at `indexes`, which -n may have left out."""
        return list(self._generate_rows(self.examples.select_all_rows(), indexes))

    def _generate_rows(
        self, examples: Examples, indexes: Container[int] | None
    ) -> Iterator[ScanRow]:
        for row, record in examples.iterate_records():
            if indexes is not None and row.source_index not in indexes:
                continue
            is_unlabelled = row.label is None and self.examples.has_labels
            label_vector = examples.get_label_vector(record) or [None] * self._label_count
            yield ScanRow(
                index=row.source_index,
                status="empty"
                if is_blank(row.text)
                else "unlabelled"
                if is_unlabelled
                else "scanned",
                original=dict(zip(examples.columns, row.text, strict=True)),
                labels=[row.label, *label_vector],
                slices=[_format_slice_value(record.get(column)) for column in self.slice_columns],
            )


def _format_slice_value(value: object) -> str:
    """Lone surrogates are escaped, because JSON readers refuse them."""
    text = "" if value is None else str(value).strip()
    return text.encode(errors="backslashreplace").decode() or EMPTY_SLICE
