"""A detector that counts misspelled words."""

import re

import torch
from symspellpy import Verbosity
from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.readings import Readings

_WORD = re.compile(r"\w(?:\w|[^\w\s'\u2019/.,-]\w){2,}+(?!['\u2019]t)")
"""Allows symbols inside a word, as in gre@t. Does not match the "isn" of "isn't"."""


@register_detector(sort_order=3)
class Misspellings(Detector):
    """Counts out-of-dictionary words that are within one edit of a dictionary word."""

    name = "misspellings"

    def score(self, readings: Readings) -> Tensor:
        word_lists = (_WORD.findall(" ".join(text).lower()) for text in readings.texts)
        return torch.tensor([float(sum(map(self._is_misspelled, words))) for words in word_lists])

    def _is_misspelled(self, word: str) -> bool:
        if self.language.is_word(word) or sum(map(str.isalpha, word)) < 3:
            return False
        suggestions = self.language.spell_checker.lookup(word, Verbosity.TOP)
        return bool(suggestions) and suggestions[0].distance > 0
