"""Cross-fitted calibration on the attacked rows themselves."""

import copy

import torch
from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.calibration import CalibratedDetector
from textattack_dala.inference.readings import Readings

FOLD_COUNT = 5


class CrossFittedDetector(Detector):
    """An ensemble of `FOLD_COUNT` fits, each with one fold of the rows held out.

    Scores are biased low for a fit's training rows and for texts close to them. So each text is
    scored by the fit that held out its nearest row.
    """

    def __init__(self, detector: Detector) -> None:
        vars(self).update(name=detector.name, needs=detector.needs)
        self.fold_detectors = [copy.copy(detector) for _ in range(FOLD_COUNT)]

    def fit(self, readings: Readings, labels: Tensor) -> None:
        # Assign folds by text, so that duplicates share a fold.
        fold_by_text = {
            text: index % FOLD_COUNT for index, text in enumerate(dict.fromkeys(readings.texts))
        }
        self.features, self.folds = (
            readings.features,
            [fold_by_text[text] for text in readings.texts],
        )
        for fold, detector in enumerate(self.fold_detectors):
            training_indexes = [
                row_index for row_index, row_fold in enumerate(self.folds) if row_fold != fold
            ]
            detector.fit(readings.select_rows(training_indexes), labels[training_indexes])

    def score(self, readings: Readings) -> Tensor:
        nearest_indexes = torch.cdist(readings.features.detach(), self.features).argmin(dim=1)
        scores = torch.stack([detector.score(readings) for detector in self.fold_detectors], dim=1)
        return scores.gather(1, torch.tensor(self.folds)[nearest_indexes, None])[:, 0]


def calibrate_with_cross_fitting(
    detector: Detector, readings: Readings, labels: Tensor, false_alarm_rate: float
) -> CalibratedDetector:
    has_parameters = type(detector).fit is not Detector.fit
    fitted = CrossFittedDetector(detector) if has_parameters else detector
    fitted.fit(readings, labels)
    scores = CalibratedDetector(fitted, torch.empty(0)).compute_scores(readings)
    return CalibratedDetector(fitted, scores, false_alarm_rate)
