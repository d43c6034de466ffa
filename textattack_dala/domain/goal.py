"""Attack goals: which predictions count as a success.

`Tensor` is a type parameter that stands for `torch.Tensor`, which this package may not import.
"""

import math
from dataclasses import dataclass
from typing import Any, Protocol


def compute_logit_margin[Tensor: Any](logits: Tensor, classes: Tensor) -> Tensor:
    """Return [rows]: the logit of each row's entry in `classes`, minus the highest other logit."""
    column = classes[:, None]
    other_logits = logits.scatter(1, column, -math.inf)
    margins: Tensor = logits.gather(1, column)[:, 0] - other_logits.amax(dim=1)
    return margins


class Goal(Protocol):
    def compute_margin[Tensor: Any](self, logits: Tensor, labels: Tensor) -> Tensor:
        """[texts, classes] and [texts] -> [texts], in logits. Positive on success."""

    def should_skip_row(self, prediction: int, label: int) -> bool:
        """Whether a clean row leaves nothing to attack."""


@dataclass(frozen=True)
class Untargeted:
    """Succeeds on any class but the label."""

    def compute_margin[Tensor: Any](self, logits: Tensor, labels: Tensor) -> Tensor:
        margins: Tensor = -compute_logit_margin(logits, labels)
        return margins

    def should_skip_row(self, prediction: int, label: int) -> bool:
        return prediction != label


@dataclass(frozen=True)
class Targeted:
    target: int

    def compute_margin[Tensor: Any](self, logits: Tensor, labels: Tensor) -> Tensor:
        targets: Tensor = labels.new_full(labels.shape, self.target)
        return compute_logit_margin(logits, targets)

    def should_skip_row(self, prediction: int, label: int) -> bool:
        return prediction != label or label == self.target


def build_goal(target: int | None) -> Goal:
    return Untargeted() if target is None else Targeted(target)
