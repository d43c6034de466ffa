"""Spellings that an adversary uses to get a word past a filter.

The certificate is that undoing look-alikes and separators restores the word.
"""

import re
from collections.abc import Iterator

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.edits.base import Candidate, Request
from textattack_dala.edits.misspelling import Misspelling

LOOK_ALIKES = {
    "digit or sign": dict(zip("aeiostAEIOST", "@310$7431057", strict=True)),
    "Cyrillic": dict(
        zip(
            "aceiopxyACEOPX",
            "\u0430\u0441\u0435\u0456\u043e\u0440\u0445\u0443\u0410\u0421\u0415\u041e\u0420\u0425",
            strict=True,
        )
    ),
}
_SEPARATORS = " .-"


class Disguise(Misspelling):
    name = "disguise"
    sort_key = 50
    tags = ("spaced", *LOOK_ALIKES)

    def candidates(self, request: Request) -> Iterator[Candidate]:
        for span, word, prior in self.find_long_words(request):
            for separator in _SEPARATORS:
                yield Candidate(self.edit(span, separator.join(word)), prior, "spaced")
            for tag, letters in LOOK_ALIKES.items():
                for index, letter in enumerate(word):
                    if letter in letters:
                        disguised = word[:index] + letters[letter] + word[index + 1 :]
                        yield Candidate(self.edit(span, disguised), prior, tag)

    def certifies(self, text: Text, edit: Edit) -> bool:
        word = edit.removed(text)
        if not self.language.long_word_pattern.fullmatch(word) or not any(
            map(str.isalpha, edit.replacement)
        ):
            return False
        spaced_forms = (separator.join(word) for separator in _SEPARATORS)
        alternatives = (
            re.escape(letter + "".join(table.get(letter, "") for table in LOOK_ALIKES.values()))
            for letter in word
        )
        pattern = "".join(f"[{characters}]" for characters in alternatives)
        is_disguise = edit.replacement in spaced_forms or re.fullmatch(pattern, edit.replacement)
        return bool(is_disguise) and self.is_editable(text, edit)
