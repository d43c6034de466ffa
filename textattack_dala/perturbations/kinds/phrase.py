"""One edit of the kind `phrase` in each sample."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation


@dataclass(frozen=True)
class PhrasePerturbation(Perturbation):
    name = "phrase"
    description = "a neutral opening, ending or courtesy"
    sort_key = 100
    is_default = is_english_only = True
