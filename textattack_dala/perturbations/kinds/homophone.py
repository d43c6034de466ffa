"""One confused homophone at a random word."""

from dataclasses import dataclass

from textattack_dala.perturbations.substitution import SubstitutionPerturbation


@dataclass(frozen=True)
class HomophonePerturbation(SubstitutionPerturbation):
    name = "homophone"
    description = "one confused homophone, such as there for their"
    sort_key = 30
    is_default = is_english_only = True
