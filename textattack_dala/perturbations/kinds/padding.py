"""Short and long padding, before and after the text."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation


@dataclass(frozen=True)
class PaddingPerturbation(Perturbation):
    name = "padding"
    description = "harmless text before or after the text"
    sort_key = 240
    is_adversarial = reports_variants = True
