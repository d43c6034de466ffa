"""Predicts each edit's gain before the edit is evaluated."""

import math

import numpy as np

from textattack_dala.domain.edit import Edits, apply_edits, shift_span
from textattack_dala.inference.gradients import GradientRequest
from textattack_dala.search.budget import GRADIENT_QUERY_COUNT
from textattack_dala.search.config import SamplingConfig, ThompsonConfig
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.strategies.candidate_pool import CandidatePool, FloatArray
from textattack_dala.search.strategies.excerpts import measure_excerpt_gains
from textattack_dala.search.strategies.regression import compress_gains
from textattack_dala.search.trial import Trial


class GainPredictor:
    """The sum of a candidate's prior, the adapter's output, a gradient term and an excerpt term."""

    def __init__(
        self, pool: CandidatePool, config: ThompsonConfig, sampling: SamplingConfig
    ) -> None:
        self._pool, self._config, self._sampling = pool, config, sampling
        self.static_gains = pool.priors + config.adapter_weight * pool.adapter_gains
        self._gradient_gains = np.zeros(len(pool.edits))
        self._excerpt_gains = np.zeros(len(pool.edits))
        self._gradient_trial: Trial | None = None
        self._gradient_query_count = -math.inf

    @property
    def has_gradient(self) -> bool:
        return self._gradient_trial is not None

    def predict_gains(self) -> FloatArray:
        """Excerpt gains are measured in the regression's units, so they undo the scaling."""
        excerpt_term = self._excerpt_gains / self._config.prediction_scale
        return self.static_gains + self._gradient_gains + excerpt_term

    def update_excerpt_gains(self, applied_edits: Edits) -> SearchCoroutine[None]:
        predictions, sampling = self.static_gains + self._gradient_gains, self._sampling
        measured = yield from measure_excerpt_gains(
            self._pool, predictions, applied_edits, self._config.excerpts, sampling.small_edit_count
        )
        gains = compress_gains(np.array([*measured.values()]), sampling.gain_scale)
        self._excerpt_gains[[*measured]] = gains

    def update_gradient_gains(self, trial: Trial) -> SearchCoroutine[None]:
        """Take a gradient at `trial`, if the victim has gradients and one is due."""
        pool, context = self._pool, self._pool.context
        if not (context.modes.gradients and self._is_gradient_due(trial)):
            return
        # A gain is relative to the span's original words, so reverting `trial` is estimated too.
        text, applied = context.document.text, trial.edits
        applied_span_indexes = pool.span_indexes[pool.get_indexes(applied)]
        request = GradientRequest(
            apply_edits(text, applied),
            context.label,
            [shift_span(span, applied) for span in pool.spans],
            [*pool.span_indexes.tolist(), *applied_span_indexes.tolist()],
            [*(edit.replacement for edit in pool.edits), *(e.removed(text) for e in applied)],
        )
        estimates = yield from context.estimate_gradients(request)
        changes, sensitivities = (estimate.double().numpy() for estimate in estimates)
        edit_count, reversions = len(pool.edits), np.zeros(len(pool.spans))
        reversions[applied_span_indexes] = changes[edit_count:]
        is_visible = sensitivities[:edit_count] > 0
        changes = (changes[:edit_count] - reversions[pool.span_indexes]) * is_visible
        sensitivities = _normalise_by_rms(sensitivities[:edit_count]) - is_visible
        self._gradient_gains = _normalise_by_rms(changes) + sensitivities
        self._gradient_trial, self._gradient_query_count = trial, context.query_count

    def _is_gradient_due(self, trial: Trial) -> bool:
        context, previous = self._pool.context, self._gradient_trial
        return (
            (previous is None or trial.progress != previous.progress)
            and context.query_count - self._gradient_query_count >= self._config.refresh_interval
            and context.get_remaining_queries(len(trial.edits) + 1) >= 2 * GRADIENT_QUERY_COUNT
        )


def _normalise_by_rms(values: FloatArray) -> FloatArray:
    """A confident victim's gradient is tiny, but its direction is still informative."""
    return values / (math.sqrt(np.square(values[values != 0]).mean()) if values.any() else 1.0)
