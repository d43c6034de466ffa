"""A strategy's interface to the search."""

import zlib
from collections.abc import Sequence, Set

import numpy as np

from textattack_dala.domain.edit import Edit
from textattack_dala.search.config import SamplingConfig
from textattack_dala.search.evaluator import TrialEvaluator
from textattack_dala.search.modes import SearchModes
from textattack_dala.search.trial import Trial
from textattack_dala.search.trial_cache import TrialHistory
from textattack_dala.search.verification import EditVerifier


class SearchContext:
    """A read-only view of one row's search, for the strategy that seeks its next finding.

    `score_texts`, `estimate_gradients` and `verify_edits` are measurements. The evaluator and the
    verifier run them and do the accounting.
    """

    def __init__(
        self,
        evaluator: TrialEvaluator,
        verifier: EditVerifier,
        modes: SearchModes,
        earlier_findings: Sequence[Trial],
        word_count: int,
        stall_limit: float,
        seed: int,
    ) -> None:
        self.document, self.label = evaluator.limits.document, evaluator.label
        self.limits, self.modes, self.word_count = evaluator.limits, modes, word_count
        self.trials: TrialHistory = evaluator.trials
        self.earlier_findings = tuple(earlier_findings)
        self.excluded_edits: Set[Edit] = verifier.excluded_edits
        self.accepted_edits: Set[Edit] = verifier.accepted_edits
        self.planning_budget = min(stall_limit, evaluator.budget.limit)
        """The number of queries that a strategy can count on."""
        self.needs_guard, self.verify_edits = verifier.needs_guard, verifier.verify_edits
        self.score_texts = evaluator.score_texts
        self.estimate_gradients = evaluator.estimate_gradients
        self.get_remaining_queries = evaluator.budget.get_remaining_queries
        self._budget, self._seed = evaluator.budget, seed
        self._start_query_count = evaluator.budget.primary_query_count

    @property
    def query_count(self) -> int:
        return self._budget.query_count

    @property
    def finding_query_count(self) -> int:
        """The primary queries spent on the current finding."""
        return self._budget.primary_query_count - self._start_query_count

    def compute_round_width(self, min_width: int, sampling: SamplingConfig) -> int:
        """Return the number of edit sets for the next round. Only a hard row's rounds widen, so
        it needs few of them, and an easy row spends no more queries."""
        width = int(sampling.widening_share * self.finding_query_count)
        return max(min_width, min(width, sampling.max_round_width or 0))

    def create_rng(self) -> np.random.Generator:
        """Seed by the text and not by its row index, so that every interface finds the same."""
        checksum = zlib.crc32(ascii(self.document.text).encode())
        return np.random.default_rng([self._seed, checksum])
