"""The base class of the edit kinds that misspell one word."""

from collections.abc import Iterator
from typing import Self

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Span, Text
from textattack_dala.edits.base import EditKind, KindContext, Request
lazy from textattack_dala.edits.editable import get_default_editable_spans
lazy from textattack_dala.edits.language import Language

STOP_WORD_PRIOR = -0.5


class Misspelling(EditKind):
    is_language_dependent = is_misspelling = changes_formality = True

    def __init__(self, language: Language) -> None:
        self.language = language

    @classmethod
    def from_context(cls, context: KindContext) -> Self:
        return cls(context.language)

    def is_editable(self, text: Text, edit: Edit) -> bool:
        """Whether `edit` avoids names, keywords, code and other literal text."""
        return get_default_editable_spans(text, self.language).is_editable(edit.span)

    def find_long_words(self, request: Request) -> Iterator[tuple[Span, str, float]]:
        """Yield (span, word, prior). Each part of a hyphenated word is a separate word."""
        language = self.language
        for word in request.words:
            for part in language.long_word_pattern.finditer(word.text):
                if language.is_misspelling_allowed(part[0]):
                    span = Span(word.column, word.start + part.start(), word.start + part.end())
                    yield span, part[0], STOP_WORD_PRIOR * (part[0].lower() in language.stop_words)
