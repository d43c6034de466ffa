"""Mask words and query the victim again, as MLMD (arXiv 2304.08767) and ADDMU (2210.12396) do."""

import torch
from cachetools import LRUCache
from more_itertools import divide
from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.domain.goal import compute_logit_margin
from textattack_dala.domain.text import Document, Text
from textattack_dala.inference.caching import get_or_compute_values
from textattack_dala.inference.readings import Readings

MAX_MASKED_VARIANT_COUNT = 32
"""A text with more words is masked in this many contiguous groups."""
MAX_CACHE_SIZE = 50_000


@register_detector(sort_order=2)
class Masking(Detector):
    """The negative of the predicted class's minimum logit margin over all single-word maskings.

    Masking an edit reverts a flip that depends on it. Uses the low-precision victim, if any.
    """

    name = "masking"
    needs = "scores"
    max_query_count = MAX_MASKED_VARIANT_COUNT

    def __init__(self) -> None:
        self._score_cache = LRUCache[tuple[Text, int], float](MAX_CACHE_SIZE)

    def count_queries(self, text: Text) -> int:
        return len(self._build_masked_variants(text))

    def score(self, readings: Readings) -> Tensor:
        keys = list(zip(readings.texts, readings.logits.argmax(dim=1).tolist(), strict=True))
        return torch.tensor(get_or_compute_values(self._score_cache, keys, self._compute_scores))

    def _compute_scores(self, keys: list[tuple[Text, int]]) -> list[float]:
        """Return the score of each (text, predicted class)."""
        variant_lists = [self._build_masked_variants(text) for text, _ in keys]
        read_texts = self.victim.low_precision_reader or self.victim.read
        logits = read_texts([text for variants in variant_lists for text in variants]).logits.cpu()
        return [
            -float(compute_logit_margin(group, torch.full([len(group)], label)).min())
            for (_, label), group in zip(
                keys, logits.split(list(map(len, variant_lists))), strict=True
            )
        ]

    def _build_masked_variants(self, text: Text) -> list[Text]:
        document, token = Document(text), self.victim.unknown_token
        indexes = document.find_word_indexes(self.victim.get_visible_spans(text))
        groups = divide(min(max(len(indexes), 1), MAX_MASKED_VARIANT_COUNT), indexes)
        return [document.replace_words((index, token) for index in group) for group in groups]
