"""Learning across rows: the edits that flipped earlier rows are evaluated first.

A row learns only from the rows before the last of `MemoryConfig.update_row_counts` that it has
passed. Its result therefore depends on its position, and not on chunks, threads or interruptions.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.search.config import MemoryConfig

_TOKEN = re.compile(r"\w+|[^\w\s]")


class RememberedRow(NamedTuple):
    """An attacked row, with the edits of its finding or with none."""

    text: Text
    label: int
    edits: Sequence[Edit]


class EditMemory:
    """Counts the findings that each rule took part in. A finding of k edits gives each 1/k."""

    def __init__(self, rows: Iterable[RememberedRow] = ()) -> None:
        self._credits = defaultdict[Hashable, float](float)
        self._row_counts = Counter[int | None]()
        self._kinds: set[str] = set()
        for text, label, edits in rows:
            self._row_counts.update([label, None])
            for edit in edits:
                self._kinds.add(edit.kind)
                for scope in (label, None):
                    self._credits[scope, get_rule(text, edit)] += 1 / len(edits)

    def predict_gains(
        self, text: Text, label: int, edits: Sequence[Edit], config: MemoryConfig
    ) -> NDArray[np.float64]:
        """Return the bonus for each of `edits`, from its rule's share of the earlier rows.

        The rows of all classes together count as one more row of `label`. The square root
        keeps a dominant rule from displacing every other.
        """
        bonuses = np.zeros(len(edits))
        for index, edit in enumerate(edits):
            if edit.kind in self._kinds and (None, rule := get_rule(text, edit)) in self._credits:
                prior_credit = self._credits[None, rule] / self._row_counts[None]
                credit = self._credits.get((label, rule), 0) + prior_credit
                bonuses[index] = config.weight * math.sqrt(credit / (self._row_counts[label] + 1))
        return bonuses


def get_rule(text: Text, edit: Edit) -> Hashable:
    """Return the kind of `edit` with the tokens that it removes and adds, in any context."""
    old, new = (
        set(_TOKEN.findall(side.lower())) for side in (edit.removed(text), edit.replacement)
    )
    return edit.kind, frozenset(old - new), frozenset(new - old)


class RowHistory:
    """The memory of a search that gets its rows one at a time, as under TextAttack."""

    def __init__(self, config: MemoryConfig) -> None:
        self._update_row_counts, self.memory = config.update_row_counts, EditMemory()
        self._rows: list[RememberedRow | None] = []

    def add_row(self, row: RememberedRow | None) -> None:
        """A skipped row is None. It counts towards `update_row_counts`."""
        if len(self._rows) < max(self._update_row_counts, default=0):
            self._rows.append(row)
            if len(self._rows) in self._update_row_counts:
                self.memory = EditMemory(filter(None, self._rows))
