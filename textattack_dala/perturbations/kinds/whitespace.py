"""One change of white space in each sample."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation


@dataclass(frozen=True)
class WhitespacePerturbation(Perturbation):
    name = "whitespace"
    description = "an extra space, a tab or a line break"
    sort_key = 70
    is_default = True
