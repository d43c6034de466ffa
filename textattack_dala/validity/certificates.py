"""Checks edits against their kinds' certificates, whichever attack made them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

from textattack_dala.domain.diff import UNKNOWN_KIND, trim_edit
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.edits import EditKind, build_certified_kinds

MAX_SPLIT_COUNT = 400
"""An edit with more split points than this is not decomposed, and goes to the judge."""
_BOUNDARY = re.compile(r"^|\b|$")


@dataclass(frozen=True)
class Certificates:
    """`kinds` holds the built-in certified kinds and the user's kinds, which are treated alike."""

    kinds: Mapping[str, EditKind] = field(default_factory=build_certified_kinds)

    def has_certificate(self, kind_name: str) -> bool:
        """Return whether the kind, built-in or a user's, can certify an edit."""
        return kind_name in self.kinds and self.kinds[kind_name].has_certificate()

    def is_certified(self, text: Text, edit: Edit) -> bool:
        return edit.kind in self.kinds and self.kinds[edit.kind].certifies(text, edit)

    def decompose_edit(self, text: Text, edit: Edit) -> list[Edit]:
        """Split an edit of `UNKNOWN_KIND` into the certified edits at its ends, and the rest."""
        if edit.kind != UNKNOWN_KIND:
            return [edit]
        if edit.removed(text) == edit.replacement:
            return []
        if certified_edit := self._assign_certified_kind(text, edit):
            return [certified_edit]
        old_offsets, new_offsets = (
            [boundary.start() for boundary in _BOUNDARY.finditer(part)]
            for part in (edit.removed(text), edit.replacement)
        )
        if len(old_offsets) * len(new_offsets) > MAX_SPLIT_COUNT:
            return [edit]
        for old_offset, new_offset in list(product(old_offsets, new_offsets))[1:-1]:
            head = edit._replace(
                end=edit.start + old_offset, replacement=edit.replacement[:new_offset]
            )
            tail = edit._replace(
                start=edit.start + old_offset, replacement=edit.replacement[new_offset:]
            )
            for part, rest in ((head, tail), (tail, head)):
                if certified_edit := self._assign_certified_kind(text, part):
                    trimmed = trim_edit(text[edit.column], rest)
                    return sorted([certified_edit, *self.decompose_edit(text, trimmed)])
        # The judge still reads it, but a misspelling must not count as correctly spelled.
        names = (name for name, kind in self.kinds.items() if kind.resembles(text, edit))
        return [edit._replace(kind=next(names, UNKNOWN_KIND))]

    def _assign_certified_kind(self, text: Text, edit: Edit) -> Edit | None:
        if edit.removed(text) == edit.replacement:
            return None
        for name, kind in self.kinds.items():
            if kind.certifies_unlabelled(text, labelled_edit := edit._replace(kind=name)):
                return labelled_edit
        return None
