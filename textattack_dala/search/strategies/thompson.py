"""The default strategy: evaluate several edits at once, and regress their individual gains.

One edit barely changes a confident victim's output. Several edits together move the logit margin
enough for the output and its gradient to rank them. Pruning later removes the unnecessary ones.
"""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.edits.proposer import Proposal
from textattack_dala.edits.registry import get_kind_class
from textattack_dala.edits.whole_text import WholeTextKind
from textattack_dala.search.config import SamplingConfig, ThompsonConfig
from textattack_dala.search.context import SearchContext
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.strategies.candidate_pool import CandidatePool, FloatArray
from textattack_dala.search.strategies.prediction import GainPredictor
from textattack_dala.search.strategies.regression import GainRegression
from textattack_dala.search.trial import Trial


class ThompsonSamplingStrategy:
    """Each edit set has the best edits under one sample from the posterior of the gains."""

    def __init__(
        self,
        proposal: Proposal,
        config: ThompsonConfig,
        sampling: SamplingConfig,
        context: SearchContext,
    ) -> None:
        self._sampling = sampling
        self._config, self._context, self._rng = config, context, context.create_rng()
        self._pool = pool = CandidatePool(proposal, context)
        self._predictor = GainPredictor(pool, config, sampling)
        used = pool.get_indexes(edit for trial in context.earlier_findings for edit in trial.edits)
        is_reused = np.isin(pool.span_indexes, pool.span_indexes[used])
        self._predictor.static_gains -= sampling.unverified_penalty * is_reused
        self._is_misspelling = np.array([get_kind_class(e.kind).is_misspelling for e in pool.edits])
        has_both = bool(self._is_misspelling.any() and not self._is_misspelling.all())
        self._is_spelled_phase = context.modes.spelled_first and has_both
        self._edit_count = max(
            config.initial_edit_count, context.word_count / config.words_per_initial_edit
        )
        self._next_excerpt_trial_count = 0
        self._proposed_edit_sets: list[Edits] = []
        self._rejected_edit_sets: set[frozenset[Edit]] = set()
        """By TextAttack's constraints."""

    def propose_edit_sets(self) -> SearchCoroutine[list[Edits] | None]:
        context, config = self._context, self._config
        self._proposed_edit_sets = []
        allowed = (t for t in context.trials if context.excluded_edits.isdisjoint(t.edits))
        best = max(allowed, key=lambda trial: trial.progress)
        if self._is_spelled_phase and not self._has_spelled_queries(best):
            self._is_spelled_phase = False
            if edit_sets := self._list_whole_text_edit_sets():
                return edit_sets
        # Once the guard accepts the edits of a trial near a flip, they lose their penalty.
        if self._is_near_flip(best) and not (yield from context.verify_edits(best.edits)):
            return []
        yield from self._update_predictions(best)
        edit_sets = self._sample_new_edit_sets()
        if edit_sets and len(self._rejected_edit_sets) <= config.max_rejected_edit_sets:
            self._proposed_edit_sets = edit_sets
        elif self._is_spelled_phase:
            self._is_spelled_phase = False
        else:
            return None
        return self._proposed_edit_sets

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        if self._proposed_edit_sets and not self._is_spelled_phase:
            growth = math.inf if self._should_leap() else self._config.growth_factor
            self._edit_count = min(self._edit_count * growth, self._context.limits.max_edit_count)
        evaluated = {frozenset(trial.edits) for trial in trials}
        if rejected := set(map(frozenset, self._proposed_edit_sets)) - evaluated:
            self._rejected_edit_sets |= rejected
            self._edit_count = max(self._edit_count / 2, 1)

    def _update_predictions(self, best: Trial) -> SearchCoroutine[None]:
        context, config = self._context, self._config
        latest = next(reversed(context.trials))
        # A gradient says nothing about phrases, and the adapter's first edit set often suffices.
        if not self._is_spelled_phase and (latest.edits or not self._pool.adapter_gains.any()):
            is_small = len(best.edits) <= self._sampling.small_edit_count
            yield from self._predictor.update_gradient_gains(best if is_small else latest)
        if (
            context.modes.excerpts
            and self._edit_count >= context.limits.max_edit_count
            and len(context.trials) >= self._next_excerpt_trial_count
        ):
            self._next_excerpt_trial_count = len(context.trials) + config.refresh_interval
            yield from self._predictor.update_excerpt_gains(best.edits)

    def _should_leap(self) -> bool:
        """A long text's queries are too expensive for gradual growth, unless a flip is near."""
        return (
            self._context.modes.excerpts
            and self._predictor.has_gradient
            and not any(map(self._is_near_flip, self._context.trials))
        )

    def _is_near_flip(self, trial: Trial) -> bool:
        initial_progress = self._context.trials.initial_trial.progress
        return trial.progress >= initial_progress * self._config.near_flip_margin_share

    def _has_spelled_queries(self, best: Trial) -> bool:
        """A gradient finds typos in a few queries, so without progress they are not delayed."""
        context, config, share = self._context, self._config, self._config.spelled_share
        if context.modes.gradients and (initial := context.trials.initial_trial.progress) < 0:
            margin_shares = config.near_flip_margin_share, 1
            shares = share, config.min_spelled_share
            share = float(np.interp(best.progress / initial, margin_shares, shares))
        information = self._compute_information_per_edit(math.ceil(self._edit_count))
        return context.finding_query_count < share * information * context.planning_budget

    def _list_whole_text_edit_sets(self) -> list[Edits]:
        """Such an edit overlaps every other, so a sampled edit set seldom contains it."""
        return [
            (edit,)
            for edit in self._pool.edits
            if issubclass(get_kind_class(edit.kind), WholeTextKind)
            and edit not in self._context.excluded_edits
        ]

    def _compute_information_per_edit(self, edit_count: int) -> float:
        """Return the information about each of `edit_count` edits, relative to a small set."""
        small_count = self._sampling.small_edit_count
        return small_count / max(edit_count, small_count)

    def _sample_new_edit_sets(self) -> list[Edits]:
        context, config = self._context, self._config
        predictions = self._predictor.predict_gains()
        offsets = config.prediction_scale * (predictions - predictions.mean())
        regression = GainRegression(self._pool, offsets, config, self._sampling)
        edit_count = math.ceil(self._edit_count)
        while edit_count > 1 and not context.get_remaining_queries(edit_count):
            edit_count -= 1
        min_width = 1 if context.modes.long_text else config.trials_per_round
        trial_count = min(
            context.compute_round_width(min_width, self._sampling),
            context.get_remaining_queries(edit_count),
        )
        information = self._compute_information_per_edit(edit_count)
        edit_sets: dict[frozenset[Edit], Edits] = {}
        duplicate_count, max_duplicate_count = 0, self._sampling.max_duplicate_samples
        while len(edit_sets) < trial_count and duplicate_count < max_duplicate_count:
            # Each duplicate widens the next sample, and many duplicates also shrink it.
            factor = config.growth_factor**duplicate_count
            should_shrink = duplicate_count > edit_count
            size = edit_count - (int(self._rng.integers(edit_count)) if should_shrink else 0)
            if len(context.trials) == 1 and not duplicate_count:
                factor = config.initial_exploration_factor
                # The best edit alone often suffices, and then needs no pruning.
                size = size if edit_sets or trial_count == 1 else 1
            scale = factor * self._sampling.exploration_scale * information
            edits = self._select_top_edits(regression.sample_gains(self._rng, scale), size)
            key = frozenset(edits)
            if (
                context.trials.get_trial(edits)
                or key in self._rejected_edit_sets
                or key in edit_sets
            ):
                duplicate_count += 1
            else:
                edit_sets[key] = edits
        return list(edit_sets.values())

    def _select_top_edits(self, gains: FloatArray, edit_count: int) -> Edits:
        """Return the edits by ascending gain, which is the order in which pruning removes them."""
        pool, sampling = self._pool, self._sampling
        is_unverified = pool.needs_guard.copy()
        is_unverified[pool.get_indexes(self._context.accepted_edits)] = False
        gains -= sampling.unverified_penalty * is_unverified
        rejected = (edit for edits in self._rejected_edit_sets if len(edits) == 1 for edit in edits)
        gains[pool.get_indexes(rejected)] = -np.inf
        if self._is_spelled_phase:
            gains[self._is_misspelling] = -np.inf
        indexes = list(islice(pool.select_compatible_edits(gains), edit_count))
        # If certified candidates exist, an unverified one needs an above-average gain.
        is_eligible = ~is_unverified | (gains > sampling.gain_scale)
        eligible = [index for index in indexes if is_eligible[index] or pool.needs_guard.all()]
        return tuple(pool.edits[index] for index in reversed(eligible or indexes[:1]))
