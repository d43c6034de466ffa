"""Which combinations of edits a finding may contain."""

import math
from collections import Counter
from dataclasses import dataclass

from textattack_dala.domain.edit import Edit, Edits, has_overlap
from textattack_dala.domain.text import Document
from textattack_dala.search.config import EditLimitConfig


@dataclass(frozen=True)
class EditLimits:
    document: Document
    max_edit_count: int
    max_edits_per_sentence: float

    def can_add_edit(self, edits: Edits, edit: Edit) -> bool:
        if len(edits) >= self.max_edit_count or any(has_overlap(edit.span, e.span) for e in edits):
            return False
        return self.allows_edits((*edits, edit))

    def allows_edits(self, edits: Edits) -> bool:
        """Return whether the non-overlapping `edits` are within both limits."""
        counts = Counter(self.document.find_sentence_index(e.column, e.start) for e in edits)
        return (
            len(edits) <= self.max_edit_count
            and max(counts.values(), default=0) <= self.max_edits_per_sentence
        )


def build_edit_limits(config: EditLimitConfig, document: Document, word_count: int) -> EditLimits:
    """`word_count` is the number of words that the victim sees."""
    edit_count = config.word_share * word_count
    if config.min_edit_count:
        edit_count = max(config.min_edit_count, int(edit_count))
    return EditLimits(
        document,
        math.ceil(min(edit_count, config.max_edit_count or math.inf)),
        config.max_edits_per_sentence or math.inf,
    )
