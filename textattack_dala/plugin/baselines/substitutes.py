"""Substitutes for the sentence encoder and the tagger that stock recipes download."""

import io
import sys
from collections.abc import Sequence
from typing import Any

from textattack.constraints.grammaticality import PartOfSpeech
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder
from textattack.transformations import WordSwapHomoglyphSwap
from torch import Tensor

from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.inference.overrides import override_attributes
from textattack_dala.inference.sentence_encoder import get_sentence_encoder


class MiniLMEncoder(SentenceEncoder):
    """Replaces the Universal Sentence Encoder, with the same defaults."""

    def __init__(self, threshold: float = 0.8, metric: str = "angular", **options: Any) -> None:
        super().__init__(threshold=threshold, metric=metric, **options)
        self.model = self  # Its check of a single text calls `model.encode`.

    def encode(self, sentences: Sequence[str]) -> Tensor:
        return get_sentence_encoder().encode_sentences(sentences)


def build_homoglyph_swap() -> Any:
    """TextAttack 0.3.11's wheel lacks a file that this class opens, and TextBugger never uses."""
    module = sys.modules[WordSwapHomoglyphSwap.__module__]
    with override_attributes(module, open=lambda *_, **__: io.StringIO()):
        return WordSwapHomoglyphSwap()


class DictionaryPartOfSpeech(PartOfSpeech):
    """Replaces NLTK's tagger: two words match if they share a part of speech in the dictionary."""

    def _get_pos(self, before_ctx: Any, word: str, after_ctx: Any) -> set[str]:
        classes = {tag[:2] for tag in get_penn_tags(word.lower())}
        return {"NN" if kind == "VB" and self.allow_verb_noun_swap else kind for kind in classes}

    def _can_replace_pos(self, pos_a: set[str], pos_b: set[str]) -> bool:
        return not pos_a or not pos_b or bool(pos_a & pos_b)
