"""The base class of the edit kinds that rewrite a whole column as one edit."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Span, Text
from textattack_dala.edits.base import Candidate, EditKind, Request, RowSpans
lazy from textattack_dala.edits.editable import get_default_editable_spans
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE

_TOKEN = re.compile(r"\w+|\W")
WHOLE_TEXT_GROUP = "phrase"
"""Shared with `phrase`, whose words would lie outside the rewritten span and keep their form."""


class WholeTextKind(EditKind):
    """Its edits repeat protected text verbatim. Edits that overlap one exclude it."""

    can_edit_names = True
    rewrites: ClassVar[Mapping[str, Callable[[str], str]]]
    """Maps each tag to a function of one unprotected run of text."""
    prior: ClassVar[float] = 0.5

    def candidates(self, request: Request) -> Iterator[Candidate]:
        editable_spans = request.get_editable_spans()
        for tag, rewrite in self.rewrites.items():
            for column in request.columns:
                if edit := editable_spans.rewrite_column(column, rewrite, self.name):
                    yield Candidate(edit, self.prior, tag, WHOLE_TEXT_GROUP, is_local=False)

    def is_allowed(self, edit: Edit, editable_spans: RowSpans) -> bool:
        return True  # `rewrite_column` has applied `editable_spans`.

    def certifies(self, text: Text, edit: Edit) -> bool:
        """Accept unchanged tokens too, because `--protect` may have covered any of them."""
        return any(_is_partial_rewrite(text, edit, rewrite) for rewrite in self.rewrites.values())

    def certifies_unlabelled(self, text: Text, edit: Edit) -> bool:
        """Accept only a rewrite of the whole column: "US" to "us" alone may change the meaning."""
        editable_spans = get_default_editable_spans(text, DEFAULT_LANGUAGE)
        edited_text = apply_edits(text, [edit])
        return self.certifies(text, edit) and any(
            (listed := editable_spans.rewrite_column(edit.column, rewrite, self.name))
            and apply_edits(text, [listed]) == edited_text
            for rewrite in self.rewrites.values()
        )


def _is_partial_rewrite(text: Text, edit: Edit, rewrite: Callable[[str], str]) -> bool:
    """Whether each token of the column is unchanged, or is editable and changed by `rewrite`."""
    editable_spans = get_default_editable_spans(text, DEFAULT_LANGUAGE)
    edited_column = apply_edits(text, [edit])[edit.column]
    offsets = {0}  # Each offset in `edited_column` at which the tokens so far can end.
    for token in _TOKEN.finditer(text[edit.column]):
        forms = {token[0]}
        # Its characters decide, as in `rewrite_column`: code also blocks the gaps at its ends.
        if not editable_spans.has_protected_character(Span(edit.column, *token.span())):
            forms.add(rewrite(token[0]))
        offsets = {
            offset + len(form)
            for offset in offsets
            for form in forms
            if edited_column.startswith(form, offset)
        }
        if not offsets:
            return False
    return len(edited_column) in offsets
