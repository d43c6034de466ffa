"""Distance to the nearest training rows."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.readings import Readings

NEIGHBOUR_RANK = 10
MAX_STORED_ROW_COUNT = 1500  # Limits the size of a kit.


@register_detector(is_default=True, sort_order=5)
class NearestNeighbours(Detector):
    """Distance between unit-length features to the 10th nearest training row (Sun et al., 2022)."""

    name = "knn"
    needs = "features"
    tensor_schema: ClassVar[Mapping[str, str]] = {"bank": "bank"}

    def fit(self, readings: Readings, labels: Tensor) -> None:
        self.bank = normalize(readings.features[:MAX_STORED_ROW_COUNT]).half()

    def score(self, readings: Readings) -> Tensor:
        distances = torch.cdist(normalize(readings.features), self.bank.float())
        return distances.kthvalue(min(NEIGHBOUR_RANK, distances.shape[1]), dim=1).values
