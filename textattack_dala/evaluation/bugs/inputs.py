"""The rows and the flips from which a scan or an attack derives its bugs."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from textattack_dala.domain.edit import Edits
from textattack_dala.domain.text import Text


class BugRow(NamedTuple):
    """A row that the victim classifies correctly.

    Args:
        source_index: The row's index in the data.
        text: The row's columns.
        labels: One entry for each head: the row's class index, or None where the victim's clean
            answer is wrong. A single-label victim has one head. A multi-label victim has one for
            each label, with the classes 0 (absent) and 1 (present).
        sample_counts: In a scan, the row's answered samples for each of its perturbations.
    """

    source_index: int
    text: Text
    labels: tuple[int | None, ...]
    sample_counts: tuple[int, ...] = ()


class BugFlip(NamedTuple):
    """Edits that change the victim's answer to the row `source_index`.

    Args:
        source_index: The row's index in the data.
        edits: The edits, with offsets into the row's text.
        perturbation: The name of the perturbation that sampled them, or None in an attack.
        heads: The heads whose answer changes.
    """

    source_index: int
    edits: Edits
    perturbation: str | None = None
    heads: tuple[int, ...] = (0,)


class HeadClass(NamedTuple):
    """One class of one head."""

    head: int
    label: int


type Scope = HeadClass | None
"""The rows of one class, or None for all rows."""


class RowPool:
    """The rows in a seeded random order, so that every prefix is a uniform sample.

    A row's *position* is its index in `rows`.
    """

    def __init__(self, rows: Sequence[BugRow], seed: int) -> None:
        self.rows = sorted(rows, key=lambda row: row.source_index)
        random.Random(seed).shuffle(self.rows)
        self.positions = {row.source_index: position for position, row in enumerate(self.rows)}
        self.class_positions: dict[HeadClass, list[int]] = defaultdict(list)
        for position, row in enumerate(self.rows):
            for head, label in enumerate(row.labels):
                if label is not None:
                    self.class_positions[HeadClass(head, label)].append(position)
        self._lower_case_texts = ["\n".join(row.text).lower() for row in self.rows]

    def list_positions(self, scope: Scope, substring: str = "") -> Sequence[int]:
        """Return the sorted positions of the rows in `scope` whose lower case has `substring`."""
        positions = range(len(self.rows)) if scope is None else self.class_positions[scope]
        texts = self._lower_case_texts
        return (
            [index for index in positions if substring in texts[index]] if substring else positions
        )

    def list_classes(self, position: int, heads: Sequence[int]) -> list[HeadClass]:
        labels = self.rows[position].labels
        return [HeadClass(head, label) for head in heads if (label := labels[head]) is not None]
