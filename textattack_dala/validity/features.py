"""The measurements of an edited passage from which the default judge decides."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
import wordfreq
from rapidfuzz.distance import Indel

from textattack_dala.domain.goal import compute_logit_margin
from textattack_dala.edits.language import ENGLISH
from textattack_dala.inference.fluency import get_fluency_model
from textattack_dala.validity.meaning import EntailmentMeaningModel
from textattack_dala.validity.passages import PassagePair, remove_tokeniser_spaces

ENTAILMENT_MODEL, LANGUAGE_MODEL = "cross-encoder/nli-deberta-v3-base", "HuggingFaceTB/SmolLM2-135M"
UNIGRAM_DISCOUNT = 0.5
"""The share of the changed words' unigram surprisal that is subtracted: rare is not unnatural."""
MIN_FREQUENCY = 1e-8
"""The frequency of a word that wordfreq does not list."""
MAX_SPAN_LENGTH = 3
"""Bounds the credit for rephrasing, so that length alone cannot outweigh entailment."""
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")


class PassageFeatures(NamedTuple):
    entailment: float
    """The logit margin of entailment, averaged over both directions."""
    weaker_entailment: float
    """That margin in the direction where it is lower."""
    contradiction: float
    """The log-probability of contradiction, in the direction where it is higher."""
    added_surprisal: float
    """In nats, discounted for rarity, over the square root of 1 + the number of changed words."""
    span_length: float
    """The log of the mean number of added words in a changed span, from 1 to `MAX_SPAN_LENGTH`."""


@cache
def _load_entailment_model() -> EntailmentMeaningModel:
    return EntailmentMeaningModel(ENTAILMENT_MODEL)


def compute_passage_features(raw_pairs: Sequence[PassagePair]) -> list[PassageFeatures]:
    """Return the features of each (original, edited) pair. `raw_pairs` must not be empty."""
    pairs = [(_normalise_passage(old), _normalise_passage(new)) for old, new in raw_pairs]
    margins, contradictions = _score_entailment(pairs)  # The larger model loads first.
    passages = list(dict.fromkeys(passage for pair in pairs for passage in pair))
    totals = get_fluency_model(LANGUAGE_MODEL).compute_surprisals([(text,) for text in passages])
    surprisals = dict(zip(passages, totals[:, 0].tolist(), strict=True))
    features = []
    for (old, new), pair_margins, contradiction in zip(pairs, margins, contradictions, strict=True):
        old_words, new_words = (Counter(_WORD.findall(text.lower())) for text in (old, new))
        removed, added = old_words - new_words, new_words - old_words
        rarity = _sum_unigram_surprisals(added) - _sum_unigram_surprisals(removed)
        surprisal = surprisals[new] - surprisals[old] - UNIGRAM_DISCOUNT * rarity
        span_length = added.total() / max(_count_changed_spans(old, new), 1)
        features.append(
            PassageFeatures(
                entailment=sum(pair_margins) / 2,
                weaker_entailment=min(pair_margins),
                contradiction=contradiction,
                added_surprisal=surprisal / math.sqrt(1 + added.total() + removed.total()),
                span_length=math.log(min(max(span_length, 1), MAX_SPAN_LENGTH)),
            )
        )
    return features


def _normalise_passage(passage: str) -> str:
    passage = remove_tokeniser_spaces(passage)
    return passage[:1].upper() + passage[1:]


def _score_entailment(pairs: Sequence[PassagePair]) -> tuple[list[list[float]], list[float]]:
    """Return each pair's entailment margins in both directions, and its `contradiction`."""
    model = _load_entailment_model()
    logits = model.classifier.compute_logits([*pairs, *(pair[::-1] for pair in pairs)])
    margins = compute_logit_margin(logits, torch.full((len(logits),), model.entailment_index))
    contradiction_index = model.classifier.label_names.index("contradiction")
    contradictions = logits.log_softmax(dim=1)[:, contradiction_index]
    return margins.view(2, -1).T.tolist(), contradictions.view(2, -1).amax(dim=0).tolist()


def _sum_unigram_surprisals(word_counts: Counter[str]) -> float:
    return -sum(
        math.log(wordfreq.word_frequency(word, ENGLISH, minimum=MIN_FREQUENCY))
        for word in word_counts.elements()
    )


def _count_changed_spans(old: str, new: str) -> int:
    """A deletion and the insertion next to it are one span."""
    tags = "".join(opcode.tag[0] for opcode in Indel.opcodes(old.split(), new.split()))
    return len(re.findall("[^e]+", tags))
