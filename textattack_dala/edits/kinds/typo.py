"""Typing errors. The certificate is that a spell checker, or a rule, restores the text."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from rapidfuzz.distance import OSA
lazy from symspellpy import Verbosity

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Span, Text, match_case
from textattack_dala.edits.base import Candidate, Request
from textattack_dala.edits.misspelling import Misspelling
from textattack_dala.edits.slips import SlipShape, generate_letter_slips
lazy from textattack_dala.edits.editable import get_default_editable_spans
lazy from textattack_dala.edits.language import Language
lazy from textattack_dala.edits.typing_errors import (
    MAX_WORD_LENGTH,
    find_redundant_question_marks,
    is_question_mark_slip,
    is_shift_slip,
    is_space_slip,
    is_unambiguous_join,
)

MIN_SCRAMBLED_WORD_LENGTH = 4
"""A shorter word may only gain a letter. Any other typo in it is read as another word."""
MIN_FIRST_LETTER_WORD_LENGTH = 6
"""A shorter word is hard to recognise without its first letter."""
MAX_SLIP_DISTANCE = 2
_TYPO_TYPES = {
    SlipShape.NEXT_KEY: "next key",
    SlipShape.SWAPPED: "swapped",
    SlipShape.DOUBLED: "doubled",
    SlipShape.EXTRA_KEY: "doubled",  # Both add a letter.
    SlipShape.DROPPED: "dropped",
    SlipShape.DROPPED_LAST: "dropped",
}
_WORD_POSITIONS = ("early", "middle", "late")
NO_QUESTION_MARK = "no question mark"
JOIN_PRIOR = QUESTION_MARK_PRIOR = -0.2


class Typo(Misspelling):
    name = "typo"
    sort_key = 40
    tags = (
        *(
            f"{typo_type}, {position}"
            for typo_type in dict.fromkeys(_TYPO_TYPES.values())
            for position in _WORD_POSITIONS
        ),
        SlipShape.DROPPED_FIRST.value,
        SlipShape.MISSING_SPACE.value,
        NO_QUESTION_MARK,
    )

    def candidates(self, request: Request) -> Iterator[Candidate]:
        for span, word, prior in self.find_long_words(request):
            for typo, tag in _generate_typos(word.lower(), self.language).items():
                # One group for each typo, so that no text gets the same one twice.
                yield Candidate(self.edit(span, match_case(typo, word)), prior, tag, group=typo)
        yield from self._generate_joins(request)
        sentences = set(request.sentences)
        document = request.document
        for span in find_redundant_question_marks(document, self.language):
            if document.sentences[document.find_sentence_index(*span[:2])] in sentences:
                yield Candidate(self.edit(span, ""), QUESTION_MARK_PRIOR, NO_QUESTION_MARK)

    def certifies(self, text: Text, edit: Edit) -> bool:
        editable_spans = get_default_editable_spans(text, self.language)
        if is_space_slip(text, edit, self.language) or is_question_mark_slip(
            editable_spans.document, edit, self.language
        ):
            return editable_spans.is_editable(edit.span, allow_names=True)
        typo, word = edit.replacement.lower(), edit.removed(text).lower()
        is_typo = is_restored(typo, word, self.language) or is_shift_slip(text, edit)
        return is_typo and editable_spans.is_editable(edit.span)

    def resembles(self, text: Text, edit: Edit) -> bool:
        """Whether `edit` turns words into a similar spelling that is no word."""
        old, new = edit.removed(text).lower(), edit.replacement.lower()
        return (
            old.replace(" ", "").isalpha()
            and new.replace(" ", "").isalnum()
            and 0 < OSA.distance(old, new, score_cutoff=MAX_SLIP_DISTANCE) <= MAX_SLIP_DISTANCE
            and not all(self.language.is_other_word(token, old) for token in new.split())
        )

    def _generate_joins(self, request: Request) -> Iterator[Candidate]:
        """Yield the missing spaces. A text takes one at most, so that no three words are joined."""
        tag = SlipShape.MISSING_SPACE.value
        for first, second in pairwise(request.words):
            span = Span(first.column, first.start, second.end)
            edit = self.edit(span, first.text + second.text)
            if (
                first.column == second.column
                and edit.removed(request.text) == f"{first.text} {second.text}"
                and len(edit.replacement) <= MAX_WORD_LENGTH
                and is_unambiguous_join(first.text.lower(), second.text.lower(), self.language)
            ):
                yield Candidate(edit, JOIN_PRIOR, tag, group=tag)


def is_restored(typo: str, word: str, language: Language) -> bool:
    """Whether `typo` is not a word or name, and `word` is its first correction."""
    if OSA.distance(typo, word, score_cutoff=1) != 1 or not word.isalpha():
        return False
    # A space may split a word into two others: "the rapist".
    if all(language.is_other_word(token, word) for token in typo.split()):
        return False
    suggestions = language.spell_checker.lookup(typo, Verbosity.TOP)
    return bool(suggestions) and suggestions[0].term == word


@lru_cache(maxsize=2**14)
def _generate_typos(word: str, language: Language) -> dict[str, str]:
    """Map each restorable typo of the lower-case `word` to its tag."""
    if len(word) > MAX_WORD_LENGTH:
        return {}
    typos: dict[str, str] = {}
    if len(word) >= MIN_FIRST_LETTER_WORD_LENGTH:
        typos[word[1:]] = SlipShape.DROPPED_FIRST.value
    for shape, typo_type in _TYPO_TYPES.items():
        for _, index, typo in generate_letter_slips(word, shape, language):
            if index and max(len(word), len(typo)) >= MIN_SCRAMBLED_WORD_LENGTH:
                typos[typo] = f"{typo_type}, {_WORD_POSITIONS[3 * index // len(word)]}"
    return {typo: tag for typo, tag in typos.items() if is_restored(typo, word, language)}
