"""Any word that the masked LM proposes: the paper's edit. No rule keeps it harmless."""

from collections.abc import Sequence
from itertools import islice
from typing import Self

lazy import torch
lazy from torch import Tensor

from textattack_dala.domain.text import match_case
from textattack_dala.edits.base import Candidate, KindContext, Request
from textattack_dala.edits.batched import BatchedKind
lazy from textattack_dala.edits.lexicon import STOP_WORDS
lazy from textattack_dala.inference.masked_lm import MaskedLM

PLAUSIBLE_WORD_COUNT = 300
# Log-probabilities of the original word: its floor, and its value if it has several tokens.
RARE_WORD_LOG_PROBABILITY, UNKNOWN_WORD_LOG_PROBABILITY = -9.0, -6.0
SHARED_WORD_FIT, SHARED_WORD_PRIOR = -6.0, 1.2
# The prior's weights, tuned on training rows.
FIT_WEIGHT, SURPRISAL_WEIGHT, SIMILARITY_WEIGHT = 0.06, 0.07, 1.2


class WordSwap(BatchedKind):
    """`masked_share` interpolates two sets of logits at a word: masked, which favour fluent
    replacements, and unmasked, which favour words close to the original. At 0 or 1, candidates are
    ranked by the masked LM's probability alone."""

    name = "word"
    sort_key = 60
    can_edit_names = is_paper_edit = True

    def __init__(self, masked_lm: MaskedLM, candidate_count: int, masked_share: float) -> None:
        self.masked_lm = masked_lm
        self.candidate_count = candidate_count
        self.masked_share = masked_share
        self.is_interpolated = 0 < masked_share < 1

    @classmethod
    def from_context(cls, context: KindContext) -> Self:
        return cls(context.get_masked_lm(), context.word_candidate_count, context.masked_share)

    def is_replaceable(self, word: str) -> bool:
        return word.lower() not in STOP_WORDS

    def generate_chunk_candidates(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        fit, priors, word_indexes = self._score_plausible_words(requests)
        ranking_scores = priors if self.is_interpolated else fit
        best = ranking_scores.topk(min(self.candidate_count, fit.shape[1])).indices
        rows = zip(*(part.gather(1, best).tolist() for part in (word_indexes, priors)), strict=True)
        vocabulary = self.masked_lm.words
        return [
            [
                Candidate(self.edit(word, match_case(vocabulary[word_index], word.text)), prior)
                for word, row in zip(request.words, islice(rows, len(request.indexes)), strict=True)
                for word_index, prior in zip(*row, strict=True)
                if prior > -torch.inf
            ]
            for request in requests
        ]

    def _score_plausible_words(self, requests: Sequence[Request]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log-probability, prior and vocabulary index, each [words, candidates]."""
        model = self.masked_lm
        words = [word.text for request in requests for word in request.words]
        states = torch.cat([request.get_states() for request in requests])
        all_logits = model.compute_word_logits(states if self.is_interpolated else states[:, 1:])
        unmasked, masked = all_logits.cpu()[:, [0, -1]].unbind(dim=1)
        if self.is_interpolated:
            logits = torch.lerp(unmasked, masked, self.masked_share)
            is_shared = torch.cat([self._build_shared_word_mask(request) for request in requests])
        else:
            logits, is_shared = masked, torch.zeros_like(masked, dtype=torch.bool)
        fit, fluency = logits.log_softmax(dim=1), masked.log_softmax(dim=1)
        fit = torch.where(is_shared, fit.clamp(min=SHARED_WORD_FIT), fit)
        original_fluency = torch.full((len(words), 1), UNKNOWN_WORD_LOG_PROBABILITY)
        for row, word in enumerate(words):
            if (word_index := model.word_indexes.get(word.lower())) is not None:
                fit[row, word_index], original_fluency[row] = -torch.inf, fluency[row, word_index]
        plausible_count = min(max(PLAUSIBLE_WORD_COUNT, self.candidate_count), fit.shape[1])
        fit, indexes = fit.topk(plausible_count)
        original_fluency = original_fluency.clamp(min=RARE_WORD_LOG_PROBABILITY)
        surprisal = (original_fluency - fluency.gather(1, indexes)).relu()
        priors = FIT_WEIGHT * fit - SURPRISAL_WEIGHT * surprisal
        priors += SIMILARITY_WEIGHT * model.compute_cosine_similarities(words).gather(1, indexes)
        return fit, priors + SHARED_WORD_PRIOR * is_shared.gather(1, indexes), indexes

    def _build_shared_word_mask(self, request: Request) -> Tensor:
        """Return [words, vocabulary]: the content words that only the pair's other column has.

        A pair classifier relies on word overlap, and the masked LM reads one column at a time.
        """
        word_indexes = self.masked_lm.word_indexes
        is_used = torch.zeros(2, len(word_indexes), dtype=torch.bool)
        for word in request.document.words:
            if (lower_case := word.text.lower()) in word_indexes and lower_case not in STOP_WORDS:
                is_used[word.column, word_indexes[lower_case]] = True
        return (is_used.flip(0) & ~is_used)[[word.column for word in request.words]]
