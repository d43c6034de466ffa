"""The training rows, excluding duplicates of test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textattack_dala.data import Examples
from textattack_dala.detectors.calibration import MIN_CALIBRATION_ROW_COUNT
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text, is_blank
from textattack_dala.kit.reference import MAX_TRAINING_ROWS

LabelledRow = tuple[Text, int]


@dataclass(frozen=True)
class TrainingRows:
    """`rows` are shuffled. `dropped_count` is the number of rows that were also test rows."""

    rows: list[LabelledRow]
    dropped_count: int
    columns: Sequence[str]

    @staticmethod
    def from_splits(train: Examples, test: Examples, seed: int) -> TrainingRows:
        for examples in (train, test):
            if not examples.has_labels:
                raise DalaError(
                    f"Hardening needs labelled rows, and {examples.table.name} has none."
                )
        if len(train.columns) != len(test.columns):
            raise DalaError(
                f"The training rows give {' and '.join(train.columns)}, but the test rows give "
                f"{' and '.join(test.columns)}. Name as many columns with --text-columns."
            )
        test_texts = {_normalise_text(row.text) for row in test}
        sampled_rows = sample_non_blank_rows(train, MAX_TRAINING_ROWS, seed)
        rows = [row for row in sampled_rows if _normalise_text(row[0]) not in test_texts]
        if len(rows) < MIN_CALIBRATION_ROW_COUNT:
            raise DalaError(
                f"{train.table.name} has {len(rows)} labelled rows that are not also test rows, "
                f"and hardening needs at least {MIN_CALIBRATION_ROW_COUNT}."
            )
        return TrainingRows(rows, len(sampled_rows) - len(rows), test.columns)

    def to_dicts(self, label_names: Sequence[str]) -> list[dict[str, Any]]:
        """Return rows for `fit`, labelled by name: an index could match a numeric class name."""
        return [
            dict(zip(self.columns, text, strict=True)) | {self.label_column: label_names[label]}
            for text, label in self.rows
        ]

    @property
    def label_column(self) -> str:
        return "label of " + " and ".join(self.columns)


def sample_non_blank_rows(examples: Examples, max_row_count: int, seed: int) -> list[LabelledRow]:
    sample = examples.sample_rows(max_row_count, seed)
    return [(text, label) for _, text, label in sample if label is not None and not is_blank(text)]


def _normalise_text(text: Text) -> Text:
    """Remove case and whitespace, in which a data set's duplicate rows often differ."""
    return tuple("".join(part.casefold().split()) for part in text)
