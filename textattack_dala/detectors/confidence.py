"""Detectors that use only the logits."""

from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.readings import Readings


@register_detector(is_default=True, sort_order=1)
class MaxSoftmax(Detector):
    """-max_y P(y | x) (Hendrycks and Gimpel, 2017)."""

    name = "msp"
    needs = "scores"
    supports_gpu = True

    def score(self, readings: Readings) -> Tensor:
        return -readings.logits.double().softmax(dim=1).amax(dim=1)


@register_detector(is_default=True, sort_order=6)
class Energy(Detector):
    """-log sum_y exp(logit_y) (Liu et al., 2020)."""

    name = "energy"
    needs = "logits"
    supports_gpu = True

    def score(self, readings: Readings) -> Tensor:
        return -readings.logits.logsumexp(dim=1)
