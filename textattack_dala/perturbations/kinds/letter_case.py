"""Every column in lower case, or in capitals."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation, Sample, merge_columns
lazy from textattack_dala.perturbations.row import PerturbationRow


@dataclass(frozen=True)
class LowercasePerturbation(Perturbation):
    name = "lowercase"
    description = "the whole text in lower case"
    sort_key = 40
    is_default = True

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        return merge_columns(super().list_samples(row))


@dataclass(frozen=True)
class UppercasePerturbation(LowercasePerturbation):
    name = "uppercase"
    description = "the whole text in capitals"
    sort_key = 50
