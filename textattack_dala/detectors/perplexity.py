"""A detector that uses only the text, and no victim output."""

from torch import Tensor

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.fluency import get_fluency_model
from textattack_dala.inference.readings import Readings


@register_detector(is_default=True, sort_order=7)
class Perplexity(Detector):
    """Log perplexity under distilgpt2 (Arora et al., 2021)."""

    name = "perplexity"

    def score(self, readings: Readings) -> Tensor:
        return get_fluency_model().compute_log_perplexities(readings.texts)
