"""The dictionary and keyboard of a language, for typos and disguises. English adds a lexicon."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, ClassVar

from symspellpy import SymSpell
lazy import langcodes
lazy import wordfreq

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits import lexicon, names
from textattack_dala.edits.casing import Casing
from textattack_dala.edits.identification import is_other_language

ENGLISH = "en"
UNSEGMENTED_LANGUAGES = frozenset({"zh", "ja", "ko", "hi", "bn", "ta"})
"""`Document` splits words as runs of letters, which are not words in these scripts."""
SPELL_CHECKER_WORD_COUNT, STOP_WORD_COUNT = 50_000, 60
COMMON_FREQUENCY = 1e-4
"""A capitalised word that starts a sentence may be a name, unless it is this common."""
FREQUENT_WORD_THRESHOLD = 1e-5
"""In Title Case or capitals, a rarer word may be a name."""
MIN_WORD_FREQUENCY = 2e-7
"""An English spelling that is this frequent is taken for a word or a name."""
MAX_MISSPELLING_FREQUENCY, MAX_MISSPELLING_RATIO, MIN_MISSPELLING_LENGTH = 1.2e-6, 1e-3, 5
"""The exception, for "thier" and "becuase": rare, far rarer than the word, and not short."""
_KEYBOARDS = {
    ENGLISH: "qwertyuiop asdfghjkl zxcvbnm",
    **dict.fromkeys(("de", "cs", "sk", "hu", "sl", "sh"), "qwertzuiop asdfghjkl yxcvbnm"),
    "fr": "azertyuiop qsdfghjklm wxcvbn",
    "ru": "йцукенгшщзхъ фывапролджэ ячсмитьбю",
    "uk": "йцукенгшщзхї фівапролджє ячсмитьбю",
}


@dataclass(frozen=True)
class Language:
    """A language, backed by wordfreq's word list for `code`."""

    code: str
    has_spelling_rules: ClassVar[bool] = True
    long_word_pattern = re.compile(r"[^\W\d_]{3,}")

    def __reduce__(self) -> tuple[Any, ...]:
        """TextAttack's checkpoints pickle search results, and should not hold a dictionary."""
        return get_language, (self.code,)

    @cached_property
    def _frequencies(self) -> dict[str, float]:
        """Word frequencies, in descending order."""
        frequencies: dict[str, float] = wordfreq.get_frequency_dict(self.code)
        return frequencies

    def is_foreign(self, text: Text) -> bool:
        """Whether the row `text` is clearly in another language. False on weak evidence."""
        return is_other_language(" ".join(text), self.code)

    def get_frequency(self, word: str) -> float:
        """Return the share of running words that are `word`, or 0 if it is not listed."""
        return self._frequencies.get(word.casefold(), 0.0)

    def is_word(self, word: str) -> bool:
        return word.casefold() in self._frequencies

    def is_other_word(self, spelling: str, word: str) -> bool:
        """Whether `spelling` is itself a word or a name, and not a misspelling of `word`."""
        return self.is_word(spelling)

    def is_frequent_word(self, word: str) -> bool:
        return self._frequencies.get(word.casefold(), 0) >= FREQUENT_WORD_THRESHOLD

    def is_misspelling_allowed(self, word: str) -> bool:
        return True

    def is_name(self, document: Document, index: int, casing: Casing) -> bool:
        word = document.words[index].text
        if word == word.lower():
            return False
        if casing is not Casing.SENTENCE:
            return not self.is_frequent_word(word)
        is_common = self._frequencies.get(word.casefold(), 0) >= COMMON_FREQUENCY
        return not (is_common and lexicon.is_sentence_initial(document, index))

    @cached_property
    def stop_words(self) -> frozenset[str]:
        return frozenset(list(self._frequencies)[:STOP_WORD_COUNT])

    @cached_property
    def horizontal_neighbours(self) -> dict[str, str]:
        """Each key's neighbours in its row."""
        return {
            key: row[max(index - 1, 0) : index + 2].replace(key, "")
            for row in self._keyboard
            for index, key in enumerate(row)
        }

    @cached_property
    def vertical_neighbours(self) -> dict[str, str]:
        """Each row lies half a key to the right of the one above."""
        rows = ["", *self._keyboard, ""]
        return {
            key: above[index : index + 2] + below[max(index - 1, 0) : index + 1]
            for above, row, below in zip(rows, rows[1:], rows[2:], strict=False)
            for index, key in enumerate(row)
        }

    @property
    def _keyboard(self) -> list[str]:
        return _KEYBOARDS.get(self.code, _KEYBOARDS[ENGLISH]).split()

    @cached_property
    def spell_checker(self) -> Any:
        checker = SymSpell(max_dictionary_edit_distance=1)
        for word, frequency in list(self._frequencies.items())[:SPELL_CHECKER_WORD_COUNT]:
            checker.create_dictionary_entry(word, round(frequency * 1e9))
        return checker


class RulelessLanguage(Language):
    """A language with no usable word list. Only the edits that need no dictionary apply to it."""

    has_spelling_rules = False

    @cached_property
    def _frequencies(self) -> dict[str, float]:
        return {}

    def is_foreign(self, text: Text) -> bool:
        return False


class English(Language):
    stop_words = lexicon.STOP_WORDS

    def is_word(self, word: str) -> bool:
        return lexicon.is_common_word(word)

    def is_other_word(self, spelling: str, word: str) -> bool:
        frequency = self._frequencies.get(spelling, 0)
        max_frequency = min(
            MAX_MISSPELLING_FREQUENCY, MAX_MISSPELLING_RATIO * self._frequencies.get(word, 0)
        )
        is_misspelling = frequency < max_frequency and len(spelling) >= MIN_MISSPELLING_LENGTH
        return (frequency >= MIN_WORD_FREQUENCY and not is_misspelling) or self.is_word(spelling)

    def is_frequent_word(self, word: str) -> bool:
        return self.is_word(word) and super().is_frequent_word(word)

    def is_misspelling_allowed(self, word: str) -> bool:
        return word.isascii() and not lexicon.NUMBER_WORD.fullmatch(word)

    def is_name(self, document: Document, index: int, casing: Casing) -> bool:
        return names.is_name(document, index, casing)

    @cached_property
    def spell_checker(self) -> Any:
        checker = SymSpell(max_dictionary_edit_distance=1)
        checker.load_dictionary(files("symspellpy") / "frequency_dictionary_en_82_765.txt", 0, 1)
        return checker


@cache
def get_language(code: str = ENGLISH) -> Language:
    if (base_code := re.split("[-_]", code.lower())[0]) != code:
        return get_language(base_code)
    if code == ENGLISH:
        return English(code)
    listed_codes = sorted(wordfreq.available_languages().keys() - UNSEGMENTED_LANGUAGES)
    if code in listed_codes:
        return Language(code)
    if len(code) == 2 and langcodes.tag_is_valid(code):
        return RulelessLanguage(code)
    raise DalaError(
        f"There is no --language {code!r}. Give a two-letter ISO 639-1 code. "
        f"Typos are available for {', '.join(listed_codes)}."
    )


DEFAULT_LANGUAGE = get_language(ENGLISH)
