"""One substitution from the paraphrases file."""

from dataclasses import dataclass

from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND
from textattack_dala.perturbations.substitution import SubstitutionPerturbation


@dataclass(frozen=True)
class ParaphrasePerturbation(SubstitutionPerturbation):
    name = PARAPHRASE_KIND
    description = "one substitution from the paraphrases file"
    sort_key = 110
