"""One real misspelling at a random word."""

from dataclasses import dataclass
from importlib.metadata import version

from textattack_dala.edits.kinds.misspelling import DICTIONARY_PACKAGE
from textattack_dala.perturbations.substitution import SubstitutionPerturbation


@dataclass(frozen=True)
class MisspellingPerturbation(SubstitutionPerturbation):
    name = "misspelling"
    description = "one common misspelling"
    sort_key = 20
    is_default = is_english_only = True

    def get_data_version(self) -> str:
        return f"{DICTIONARY_PACKAGE} {version(DICTIONARY_PACKAGE)}"
