"""The base class of the edit kinds whose edits are regular-expression substitutions."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Span, Text
from textattack_dala.edits.base import Candidate, EditKind, Request
lazy from textattack_dala.edits.editable import get_default_editable_spans
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE

TEXT_START, TEXT_END = r"\A(?=\s*\S)", r"(?<=\S)(?=\s*+\Z)"
"""The empty spans before a column, and after its last visible character."""


class PatternRule(NamedTuple):
    """Replaces one match of `pattern` by `template`, which may refer to its groups."""

    tag: str
    pattern: str
    template: str


class PatternKind(EditKind):
    """Certifies what its `rules` generate. A text takes one edit of the kind at most."""

    rules: ClassVar[Sequence[PatternRule]]
    prior: ClassVar[float] = -0.2
    can_edit_names = True  # No rule changes a letter.

    def __init_subclass__(cls) -> None:
        cls.tags = tuple(dict.fromkeys(rule.tag for rule in cls.rules))

    def candidates(self, request: Request) -> Iterator[Candidate]:
        for column in request.columns:
            for edit, tag in self._generate_edits(request.text, column):
                yield Candidate(edit, self.prior, tag, self.name, is_local=False)

    def certifies(self, text: Text, edit: Edit) -> bool:
        """Compare the resulting texts, because two spans can describe one change."""
        editable_spans = get_default_editable_spans(text, DEFAULT_LANGUAGE)
        edited_text = apply_edits(text, [edit])
        return any(
            edit.start - 1 <= listed.end
            and listed.start <= edit.end + 1
            and apply_edits(text, [listed]) == edited_text
            and self.is_allowed(listed, editable_spans)
            for listed, _ in self._generate_edits(text, edit.column)
        )

    def _generate_edits(self, text: Text, column: int) -> Iterator[tuple[Edit, str]]:
        for tag, pattern, template in self.rules:
            for match in re.finditer(pattern, text[column]):
                yield self.edit(Span(column, *match.span()), match.expand(template)), tag
