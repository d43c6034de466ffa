"""Fold look-alike characters and correct misspellings, before a classifier reads a text.

This file stands alone, so that it can be served. It needs only symspellpy:

    normalise = Normaliser.load()  # Reads words.txt, beside this file.
    model.predict([normalise(text) for text in texts])
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from symspellpy import SymSpell, Verbosity

WORDS_FILE = Path(__file__).with_name("words.txt")
MIN_WORD_LENGTH, MIN_LENGTH_FOR_TWO_EDITS, MAX_WORD_LENGTH = 3, 7, 30
_TO_LATIN = str.maketrans(
    "асеіјорѕхуԁАВСЕНІКМОРТХαικνορυΑΒΕΗΙΚΜΝΟΡΤΧΥΖ",
    "aceijopsxydABCEHIKMOPTXaikvopuABEHIKMNOPTXYZ",
)
_CHUNK = re.compile(r"\S+")
_WORD_PATTERN = re.compile(r"[^\W_](?:.*[^\W_])?")
_LITERAL = re.compile(r"://|www\.|^[@#<\[]|@\w+\.\w|\d\d")
_WORD_SEPARATORS = re.compile(r"[-/.,'\u2019]+")


class Normaliser:
    """`words` gives each word's count. Of the nearest corrections, the most frequent is used."""

    def __init__(self, words: Mapping[str, int]) -> None:
        self.words, self._checker = words, SymSpell(max_dictionary_edit_distance=2)
        for word, count in words.items():
            self._checker.create_dictionary_entry(word, count)
        self._correct_chunk_cached = lru_cache(2**16)(self._correct_chunk)

    @staticmethod
    def load(path: Path = WORDS_FILE) -> Normaliser:
        lines = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
        return Normaliser({word: int(count) for word, count in lines})

    def __call__(self, text: str) -> str:
        normalised = unicodedata.normalize("NFKC", text)
        visible = "".join(
            character for character in normalised if unicodedata.category(character) != "Cf"
        )
        return _CHUNK.sub(lambda chunk: self._correct_chunk_cached(chunk[0]), visible)

    def _correct_chunk(self, chunk: str) -> str:
        if _LITERAL.search(chunk) or not (
            match := _WORD_PATTERN.search(chunk[: 2 * MAX_WORD_LENGTH])
        ):
            return chunk
        word = match[0]
        if any(character.isascii() and character.isalpha() for character in word):
            word = word.translate(_TO_LATIN)
        return chunk[: match.start()] + self._correct_spelling(word) + chunk[match.end() :]

    def _correct_spelling(self, word: str) -> str:
        lowered, parts = word.lower(), _WORD_SEPARATORS.split(word.lower())
        is_short = sum(map(str.isalpha, word)) < MIN_WORD_LENGTH
        if is_short or len(word) > MAX_WORD_LENGTH or lowered in self.words:
            return word
        if "'" in word or "\u2019" in word or all(part in self.words for part in parts):
            return word
        # A word with a capital may be a name, so its maximum edit distance is 1.
        max_distance = 2 if len(word) >= MIN_LENGTH_FOR_TWO_EDITS and word.islower() else 1
        if suggestions := self._checker.lookup(lowered, Verbosity.TOP, max_distance):
            correction: str = suggestions[0].term
            return (
                correction.upper()
                if word.isupper()
                else correction.capitalize()
                if word.istitle()
                else correction
            )
        if "-" in word:
            return "-".join(map(self._correct_spelling, word.split("-")))
        return self._restore_space(word) if word.islower() else word

    def _restore_space(self, word: str) -> str:
        """Split `word` into the most frequent pair of known words, if there is one."""
        counts = {
            (first, second): self.words[first] * self.words[second]
            for index in range(1, len(word))
            if (first := word[:index]) in self.words and (second := word[index:]) in self.words
        }
        return " ".join(max(counts, key=counts.__getitem__, default=(word,)))
