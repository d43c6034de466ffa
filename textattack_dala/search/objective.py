"""The objective of the search: a flipped prediction that no detector flags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.goal import Goal, Untargeted
from textattack_dala.domain.text import Text
from textattack_dala.inference.readings import Readings
from textattack_dala.search.config import ObjectiveConfig
from textattack_dala.search.criteria import Assessment as Assessment

AssessFunction = Callable[[list[tuple[Text, int]]], list[Assessment]]


@dataclass(frozen=True)
class SearchObjective:
    """With no detectors, any flip that meets the goal completes it."""

    detectors: Sequence[CalibratedDetector] = ()
    goal: Goal = field(default_factory=Untargeted)
    config: ObjectiveConfig = field(default_factory=ObjectiveConfig)

    def compute_progress(self, readings: Readings, labels: Tensor) -> Tensor:
        return self._compute_progress_and_flags(readings, labels)[0]

    @torch.no_grad()
    def assess_readings(self, readings: Readings, labels: Tensor) -> list[Assessment]:
        measured = self._compute_progress_and_flags(readings, labels)
        progress, flipped, undetected, complete = (part.tolist() for part in measured)
        margins = self.goal.compute_margin(readings.logits, labels).tolist()
        evidence = readings.move_to_cpu().split_rows()
        return [
            Assessment(
                prediction,
                flipped[index],
                undetected[index],
                complete[index],
                progress[index],
                evidence[index],
                self._count_detector_queries(readings.texts[index]) if flipped[index] else 0,
                margins[index],
            )
            for index, prediction in enumerate(readings.predictions)
        ]

    @property
    def max_detector_queries(self) -> int:
        """The queries that the detectors can send to the victim about one flipped text."""
        return sum(item.detector.max_query_count for item in self.detectors)

    def _count_detector_queries(self, text: Text) -> int:
        return sum(item.detector.count_queries(text) for item in self.detectors)

    def build_assessor(self, read: Callable[[Sequence[Text]], Readings]) -> AssessFunction:
        def assess_texts(items: list[tuple[Text, int]]) -> list[Assessment]:
            texts, labels = zip(*items, strict=True)
            readings = read(texts).require_finite()
            return self.assess_readings(
                readings, torch.tensor(labels, device=readings.logits.device)
            )

        return assess_texts

    def _compute_progress_and_flags(self, readings: Readings, labels: Tensor) -> tuple[Tensor, ...]:
        """Return progress, flipped, undetected and complete, each of shape [texts]."""
        margin = self.goal.compute_margin(readings.logits.double(), labels)
        flipped = margin > self.config.min_flip_margin
        if not self.detectors or not flipped.any():
            return margin, flipped, flipped, flipped
        # Detectors flag every text near the decision boundary, so they count only after a flip.
        rows = (flipped.nonzero()[:, 0],)
        flipped_readings = readings.select_rows(rows[0].tolist())
        scored = [(item, item.compute_scores(flipped_readings)) for item in self.detectors]
        passed = torch.stack([scores <= item.threshold for item, scores in scored]).all(dim=0)
        excess = torch.stack([item.compute_excess(scores) for item, scores in scored])
        cost = self.config.detector_weight * excess.log1p().sum(dim=0)
        reward = margin[rows].clamp(max=self.config.max_rewarded_margin) + self.config.flip_bonus
        progress = margin.index_put(rows, torch.nn.functional.softplus(reward - cost))
        return (
            progress,
            flipped,
            flipped.index_put(rows, passed),
            flipped.index_put(rows, cost == 0),
        )
