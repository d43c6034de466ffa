"""Bayesian linear regression of the trials' gains on their edits."""

import numpy as np

from textattack_dala.search.config import SamplingConfig, ThompsonConfig
from textattack_dala.search.strategies.candidate_pool import CandidatePool, FloatArray


def compress_gains(gains: FloatArray, gain_scale: float) -> FloatArray:
    """Gains are heavy-tailed: a few edits move a confident victim 100 times as far as the rest."""
    return np.arcsinh(gains / gain_scale)


class GainRegression:
    """A trial's gain is the sum over its edits of a term for the span and a term for the edit."""

    def __init__(
        self,
        pool: CandidatePool,
        gain_offsets: FloatArray,
        config: ThompsonConfig,
        sampling: SamplingConfig,
    ) -> None:
        """`gain_offsets` are the predicted differences from a typical edit's gain."""
        (initial_trial, *history), window = pool.context.trials, config.regression_window
        older = sorted(history[:-window], key=lambda trial: -trial.progress)
        trials, self._std = [*older[:window], *history[-window:]], sampling.gain_scale
        # The features are the edits, then the spans, then an intercept.
        self._span_features = len(pool.edits) + pool.span_indexes
        edit_means = gain_offsets + sampling.gain_scale
        self._means = np.concatenate([edit_means, np.zeros(len(pool.spans)), [0.0]])
        features = [
            [*indexes, *self._span_features[indexes], len(self._means) - 1]
            for indexes in (pool.get_indexes(trial.edits) for trial in trials)
        ]
        self._observed = np.unique(
            np.array([index for row in features for index in row], dtype=int)
        )
        self._design = np.zeros((len(trials), len(self._observed)))
        for row, row_features, trial in zip(self._design, features, trials, strict=True):
            row[np.searchsorted(self._observed, row_features)] = 1
            # The gain of a large edit set is subadditive. The intercept absorbs the shortfall.
            row[-1] = max(len(trial.edits) - sampling.small_edit_count, 1)
        gains = np.array([trial.progress - initial_trial.progress for trial in trials])
        self._targets = compress_gains(gains, sampling.gain_scale)
        # The prior and the noise have the same variance, so it cancels.
        covariance = self._design @ self._design.T + np.eye(len(trials))
        self._kalman_gain = np.linalg.solve(covariance, self._design).T

    def sample_gains(self, rng: np.random.Generator, exploration_scale: float) -> FloatArray:
        """Sample every edit's gain by Matheron's rule. Scale 0 gives the posterior means."""
        std = exploration_scale * self._std
        sample = self._means + std * rng.standard_normal(len(self._means))
        noise = std * rng.standard_normal(len(self._targets))
        residuals = self._targets + noise - self._design @ sample[self._observed]
        sample[self._observed] += self._kalman_gain @ residuals
        gains: FloatArray = sample[: len(self._span_features)] + sample[self._span_features]
        return gains
