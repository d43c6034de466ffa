"""The settings of `dala harden`. No heavy imports, so that the command line starts quickly."""

import math
from dataclasses import dataclass

from textattack_dala.domain.errors import DalaError

TEST_ROWS, SCAN_ROWS, KIT_EFFORT = 200, 1000, 0.2


@dataclass(frozen=True)
class HardenSettings:
    """Training settings for `harden`. docs/harden.md gives the measured effect of each.

    Args:
        effort: Scales the training tokens of both stages.
        lora: Train LoRA weights in the consistency stage, instead of all weights.
        learning_rate: The learning rate of the consistency stage. None selects one by `lora`.
        consistency: The weight of the loss between the model on an edited text and on the
            original text.
        spelling: Train the first layer on misspelled words before the consistency stage.
        withheld_share: The fraction of the listed phrases and misspellings that training omits.
        seed: The random seed.
        correct_typos: Save the model with a tokenizer that maps typos to their words.

    Example:
        settings = HardenSettings(effort=0.5, lora=True)
    """

    effort: float = 1.0
    lora: bool = False
    learning_rate: float | None = None
    consistency: float = 1.0
    spelling: bool = True
    withheld_share: float = 0.2
    seed: int = 0
    correct_typos: bool = False

    def __post_init__(self) -> None:
        for name in ("effort", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise DalaError(f"{name} must be a number above zero; got {value!r}.")
        if not 0 <= self.consistency < math.inf:
            raise DalaError(f"consistency must be finite and >= 0; got {self.consistency!r}.")
        if not 0 <= self.withheld_share <= 1:
            raise DalaError(f"withheld_share must be from 0 to 1; got {self.withheld_share!r}.")
