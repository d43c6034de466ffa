"""Replaces every occurrence of a word, in all columns, and mends the article before each."""

import re
from collections.abc import Iterable

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.text import Span, Word, match_case
from textattack_dala.edits.casing import Casing, detect_casing
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.edits.grammar import get_indefinite_article

_ARTICLE = re.compile(r"(?i)(?<![\w'\u2019-])(an?) \Z")
_ARTICLE_WINDOW = len("an ")
_SENTENCE_GAP_WINDOW = 8


def follows_sentence_end(text: str, offset: int) -> bool:
    """Whether a terminator, or nothing, precedes `offset`, apart from spaces and quotes."""
    before = text[max(offset - _SENTENCE_GAP_WINDOW, 0) : offset].rstrip(' "\n')
    return not before or before.endswith((".", "!", "?"))


def build_swap_edits(
    editable_spans: EditableSpans, swaps: Iterable[tuple[Word, str]], kind: str
) -> Edits:
    """Return an edit for each (word, replacement), or none at all if any of them is protected."""
    edits = []
    for word, replacement in swaps:
        text = editable_spans.document.text[word.column]
        casing = detect_casing(text)
        if word.text.isupper():
            replacement = replacement.upper()
        elif casing is Casing.LOWER:
            replacement = replacement.lower()
        elif casing is Casing.TITLE or follows_sentence_end(text, word.start):
            replacement = replacement[0].upper() + replacement[1:]
        start = word.start
        if article := _ARTICLE.search(text, max(start - _ARTICLE_WINDOW, 0), start):
            new_article = get_indefinite_article(replacement)
            if new_article != article[1].lower():
                model = word.text if casing is Casing.UPPER else article[1]
                start, replacement = (
                    article.start(),
                    f"{match_case(new_article, model)} {replacement}",
                )
        span = Span(word.column, start, word.end)
        if not editable_spans.is_editable(span, allow_names=True):
            return ()
        edits.append(Edit(*span, replacement, kind))
    return tuple(edits)
