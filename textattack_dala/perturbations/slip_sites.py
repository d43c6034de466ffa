"""Where a text can have a keyboard slip, and which slips keep its label.

The rules are looser than the `typo` kind's certificate, because a random slip is not selected for
its effect: names and short words are included, and no spell checker has to restore the result.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Span, Word
from textattack_dala.edits.casing import Casing, detect_casing
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.edits.grammar import NEGATIONS, get_lemmas
from textattack_dala.edits.language import ENGLISH, Language
from textattack_dala.edits.lexicon import NUMBER_WORD
from textattack_dala.edits.slips import (
    SPACE_SHAPES,
    SlipShape,
    generate_letter_slips,
    generate_space_slips,
)
from textattack_dala.edits.typing_errors import MAX_WORD_LENGTH, find_redundant_question_marks

_WORD = re.compile(r"(?<!\w)[^\W\d_]++(?:['\u2019][^\W\d_]++)?+(?!\w)")
_PREDICTABLE_WORDS = frozenset(
    {"the", "an", "that", "this", "what", "which", "and", "to", "at", "of", "is", "was", "did"}
)
"""Context restores these even where the slip is another word, as in "he" for "the"."""
_ADDITIONS = (SlipShape.DOUBLED, SlipShape.EXTRA_KEY, SlipShape.NO_CAPITAL, SlipShape.HELD_SHIFT)
MAX_ABBREVIATION_LENGTH = 3
"""Nearly every string of up to this length is some abbreviation, which is not a word."""
MIN_SHORT_WORD_FREQUENCY = 1e-4


class SlipSites:
    """`words` are the editable words, and `question_marks` the marks that may be mistyped."""

    def __init__(self, editable_spans: EditableSpans) -> None:
        self._editable_spans, self.language = editable_spans, editable_spans.language
        self._text = editable_spans.document.text
        self.words = [
            word
            for column, column_text in enumerate(self._text)
            for match in _WORD.finditer(column_text)
            if len(match[0]) <= MAX_WORD_LENGTH
            # A caseless word in an English run is in another script, such as Chinese.
            and (self.language.code != ENGLISH or match[0].lower() != match[0].upper())
            and self._is_editable(word := Word(match[0], column, *match.span()))
        ]
        marks = find_redundant_question_marks(editable_spans.document, self.language)
        self.question_marks = list(filter(self._is_editable, marks))

    def list_spellings(self, index: int, shape: SlipShape) -> Sequence[str]:
        """Return what a slip of `shape` at `words[index]` can give, if it is possible there."""
        word = self.words[index]
        if shape in SPACE_SHAPES:
            return self._list_space_slips(index, shape)
        is_acronym = (
            len(word.text) <= MAX_ABBREVIATION_LENGTH
            and word.text.isupper()
            and detect_casing(self._text[word.column]) is not Casing.UPPER
        )
        return () if is_acronym else list_safe_spellings(word.text, shape, self.language)

    def _list_space_slips(self, index: int, shape: SlipShape) -> list[str]:
        if index + 1 == len(self.words):
            return []
        word, next_word = self.words[index : index + 2]
        gap = Span(word.column, word.end, next_word.start)
        is_single_space = (
            next_word.column == word.column and self._text[word.column][gap.start : gap.end] == " "
        )
        if not (is_single_space and self._is_editable(gap)):
            return []
        slips = generate_space_slips(word.text, next_word.text)
        spellings = [slip.typed for slip in slips if slip.shape is shape]
        if shape is SlipShape.EXTRA_SPACE:
            return spellings
        return [
            typed
            for typed in spellings
            if not _is_negation(word.text.lower())
            and not _is_word(typed.lower().split()[-1], "", self.language)
        ]

    def build_edit(self, index: int, shape: SlipShape, spelling: str) -> Edit:
        word, last_word = self.words[index], self.words[index + (shape in SPACE_SHAPES)]
        return Edit(word.column, word.start, last_word.end, spelling, "typo")

    def _is_editable(self, span: Span | Word) -> bool:
        return self._editable_spans.is_editable(span, allow_names=True)


@lru_cache(maxsize=2**14)
def list_safe_spellings(
    word: str, shape: SlipShape, language: Language, mistyped: str | None = None
) -> tuple[str, ...]:
    """Return the slips of `shape` in `word`, or in its slip `mistyped`, that keep its sense."""
    lowered = word.lower()
    # A negation or a number is only lengthened, so that it stays recognisable.
    is_critical = _is_negation(lowered) or bool(NUMBER_WORD.fullmatch(word))
    if len(word) < 2 or (is_critical and shape not in _ADDITIONS):
        return ()
    if mistyped and (is_critical or len(word) <= MAX_ABBREVIATION_LENGTH):
        return ()
    is_spelling_variant = shape is SlipShape.NO_ACCENT and language.code == ENGLISH
    return tuple(
        typed
        for _, _, typed in generate_letter_slips(mistyped or word, shape, language)
        if typed != word and (is_spelling_variant or _keeps_sense(typed.lower(), lowered, language))
    )


def _keeps_sense(typed: str, word: str, language: Language) -> bool:
    if typed == word or not _is_word(typed, word, language):
        return True
    if language.code != ENGLISH or _is_negation(typed):
        return False
    is_shortened = word in _PREDICTABLE_WORDS and typed in (word[1:], word[:-1])
    is_without_apostrophe = typed == re.sub("['\u2019]", "", word)
    return is_shortened or is_without_apostrophe or typed in get_lemmas(word)


def _is_word(typed: str, word: str, language: Language) -> bool:
    if not (frequency := language.get_frequency(typed)):
        return False  # The usual case, which needs no dictionary lookup.
    is_name = len(word) > MAX_ABBREVIATION_LENGTH and not language.is_word(word)
    if len(typed) > MAX_ABBREVIATION_LENGTH or is_name:
        return language.is_other_word(typed, word)
    if language.code == ENGLISH:
        return len(typed) > 1 and language.is_word(typed)
    return frequency >= MIN_SHORT_WORD_FREQUENCY


def _is_negation(word: str) -> bool:
    return word in NEGATIONS or word.endswith(("n't", "n\u2019t"))
