"""The strategy for a victim that returns only labels: start with many edits, then shrink.

One small edit rarely changes a label, so it carries no information. Large edit sets do (HQA-Attack,
arXiv 2402.01806), and which of them flip shows each edit's gain (LimeAttack, arXiv 2308.00319).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr

from textattack_dala.domain.edit import Edits
from textattack_dala.edits.proposer import Proposal
from textattack_dala.search.config import LabelOnlyConfig, SamplingConfig
from textattack_dala.search.context import SearchContext
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.strategies.candidate_pool import CandidatePool
from textattack_dala.search.trial import Trial


class LabelOnlyStrategy:
    """Bayesian probit regression of flips on edits, explored by Thompson sampling.

    The label flips when the sum of the edits' gains exceeds the victim's margin. An edit's gain is
    a term for its span plus a term for the edit. Each edit set is just large enough for an expected
    flip, so the sets shrink as effective edits are identified.
    """

    def __init__(
        self,
        proposal: Proposal,
        config: LabelOnlyConfig,
        sampling: SamplingConfig,
        context: SearchContext,
    ) -> None:
        self._sampling, self._context, self._rng = sampling, context, context.create_rng()
        self._pool = pool = CandidatePool(proposal, context)
        self._span_features, span_count = len(pool.edits) + pool.span_indexes, len(pool.spans)
        # The features are the edits, then the spans, then the negated margin.
        span_means = np.full(span_count, sampling.gain_scale)
        edit_means = pool.priors + pool.adapter_gains
        self._means = np.concatenate([edit_means, span_means, [-config.margin_mean]])
        self._variances = np.full_like(self._means, config.prior_std**2)
        self._variances[: len(pool.edits)] = sampling.gain_scale**2
        self._sampled_edit_sets: set[Edits] = set()
        self._is_exhausted = False

    def propose_edit_sets(self) -> SearchCoroutine[list[Edits] | None]:
        yield from ()  # This strategy takes no measurement of its own.
        if self._is_exhausted:
            return None
        # Every second edit set may exceed the limits.
        width = self._context.compute_round_width(2, self._sampling)
        samples = [self._sample_new_edit_set(index % 2 == 0) for index in range(width)]
        if not any(samples):
            return None
        return [edits for edits in samples if not self._context.trials.get_trial(edits)]

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        context = self._context
        for trial in trials:
            self._update_posterior(self._pool.get_indexes(trial.edits), trial.assessment.flipped)
        self._is_exhausted = not (
            context.get_remaining_queries(context.limits.max_edit_count)
            or any(context.limits.allows_edits(trial.edits) for trial in trials)
        )

    def _sample_new_edit_set(self, within_limits: bool) -> Edits:
        """Return no edits after `max_duplicate_samples` consecutive duplicates."""
        for _ in range(self._sampling.max_duplicate_samples):
            edits = self._sample_edit_set(within_limits)
            if (key := tuple(sorted(edits))) not in self._sampled_edit_sets:
                self._sampled_edit_sets.add(key)
                return edits
        return ()

    def _sample_edit_set(self, within_limits: bool) -> Edits:
        """Take the best edits under one posterior sample, until a flip is expected."""
        sampling, pool, means = self._sampling, self._pool, self._means
        noise = self._rng.standard_normal(len(means)) * np.sqrt(self._variances)
        sample = means + sampling.exploration_scale * noise
        gains = sample[: len(pool.edits)] + sample[self._span_features]
        gains -= sampling.unverified_penalty * pool.needs_guard
        edits, margin = [], means[-1]
        for index in pool.select_compatible_edits(gains, within_limits=within_limits):
            edits.append(pool.edits[index])
            margin += means[index] + means[self._span_features[index]]
            if len(edits) >= self._context.limits.max_edit_count and margin > 0:
                break
        return tuple(edits)

    def _update_posterior(self, indexes: list[int], flipped: bool) -> None:
        """Apply one step of assumed-density filtering, as in TrueSkill."""
        features, sign = [*indexes, *self._span_features[indexes], -1], 1 if flipped else -1
        variances = self._variances[features]
        total = variances.sum() + self._sampling.gain_scale**2
        z_score = sign * self._means[features].sum() / math.sqrt(total)
        hazard = math.exp(-(z_score**2) / 2 - log_ndtr(z_score)) / math.sqrt(math.tau)
        self._means[features] += sign * variances / math.sqrt(total) * hazard
        self._variances[features] *= 1 - variances / total * hazard * (hazard + z_score)
