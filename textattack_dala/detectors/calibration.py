"""Threshold calibration, always on rows that were held out from the detector's fit."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.false_alarms import (
    DEFAULT_FALSE_ALARM_RATE,
    AimAt,
    check_false_alarm_rate,
)
from textattack_dala.inference.readings import Readings

MIN_CALIBRATION_ROW_COUNT, MIN_RELIABLE_ROW_COUNT = 20, 300
MIN_SINGLE_SPLIT_ROW_COUNT = 4000
HELD_OUT_FRACTION = 0.25
FOLD_COUNT = 10
# The margin of `search_threshold` covers a defender who calibrates on this many other rows.
DEFENDER_ROW_COUNT = 1000
STANDARD_ERRORS = 3
RANK_WEIGHT = 4.0
"""With `aim_at="middle"`, the excess of a score at the top of the clean distribution."""


@dataclass(frozen=True, eq=False)
class CalibratedDetector:
    """A fitted detector, with its scores on held-out clean rows."""

    detector: Detector
    clean_scores: Tensor
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
    aim_at: AimAt = "edge"

    def __post_init__(self) -> None:
        check_false_alarm_rate(self.false_alarm_rate)

    @property
    def name(self) -> str:
        return self.detector.name

    def compute_scores(self, readings: Readings) -> Tensor:
        """Return [texts], on the device of `readings`."""
        inputs = readings if self.detector.supports_gpu else readings.move_to_cpu()
        try:
            scores = torch.as_tensor(self.detector.score(inputs)).double()
        except RuntimeError:
            if not readings.logits.requires_grad:
                raise
            # NumPy and scikit-learn reject tensors that require gradients, so retry without.
            detached = Readings(
                readings.texts, readings.logits.detach(), readings.features.detach()
            )
            return self.compute_scores(detached)
        if scores.shape != (len(readings),) or not scores.isfinite().all():
            raise DalaError(f"The detector {self.name!r} must give one finite score for each text.")
        return scores.to(readings.logits.device)

    @cached_property
    def threshold(self) -> float:
        """The score above which a text is flagged."""
        return self._compute_upper_quantile(self.false_alarm_rate)

    @cached_property
    def search_threshold(self) -> float:
        """A stricter threshold, which allows for the sampling error of any calibration set."""
        rate = self.false_alarm_rate
        standard_error = math.sqrt(
            rate * (1 - rate) * (1 / len(self.clean_scores) + 1 / DEFENDER_ROW_COUNT)
        )
        return self._compute_upper_quantile(min(rate + STANDARD_ERRORS * standard_error, 0.5))

    def compute_excess(self, scores: Tensor) -> Tensor:
        """Return [texts]: the distance of each score above the `aim_at` target, normalised to be
        comparable across detectors.
        """
        edge_excess = ((scores - self.search_threshold) / self._score_scale).relu()
        if self.aim_at == "edge":
            return edge_excess
        # Use ranks, because clean scores may be concentrated far below the threshold.
        quantiles = self._upper_quantiles.to(scores.device)
        lower_bounds, upper_bounds = quantiles[:-1], quantiles[1:]
        bin_fractions = (
            (scores[:, None] - lower_bounds) / (upper_bounds - lower_bounds).clamp(min=1e-12)
        ).clamp(0, 1)
        return edge_excess + RANK_WEIGHT * bin_fractions.mean(dim=1)

    @cached_property
    def _upper_quantiles(self) -> Tensor:
        probabilities = torch.linspace(0.5, 0.99, 11, dtype=torch.float64)
        return self.clean_scores.double().quantile(probabilities)

    @cached_property
    def _score_scale(self) -> float:
        return (self.threshold - self._compute_upper_quantile(0.5)) or 1.0

    def _compute_upper_quantile(self, tail_fraction: float) -> float:
        return float(self.clean_scores.double().quantile(1 - tail_fraction))


def calibrate_detector(
    detector: Detector,
    readings: Readings,
    labels: Tensor,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
) -> CalibratedDetector:
    """Fit `detector` on shuffled clean rows, and calibrate its threshold.

    In-sample scores are biased low. So `HELD_OUT_FRACTION` of the rows are held out or, below
    `MIN_SINGLE_SPLIT_ROW_COUNT` rows, the scores come from cross-validation.
    """
    row_count = len(readings)
    if row_count < MIN_CALIBRATION_ROW_COUNT:
        raise DalaError(
            f"Detectors need at least {MIN_CALIBRATION_ROW_COUNT} training rows; got {row_count}."
        )
    if row_count >= MIN_SINGLE_SPLIT_ROW_COUNT:
        folds = [range(int(row_count * HELD_OUT_FRACTION))]
    else:
        folds = [range(fold_index, row_count, FOLD_COUNT) for fold_index in range(FOLD_COUNT)]
    scores = []
    for held_out_indexes in folds:
        training_indexes = [index for index in range(row_count) if index not in held_out_indexes]
        detector.fit(readings.select_rows(training_indexes), labels[training_indexes])
        scores.append(
            CalibratedDetector(detector, torch.empty(0)).compute_scores(
                readings.select_rows(held_out_indexes)
            )
        )
    if len(folds) > 1:
        detector.fit(readings, labels)
    return CalibratedDetector(detector, torch.cat(scores), false_alarm_rate)
