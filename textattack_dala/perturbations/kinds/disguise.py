"""Each disguise of the kind `obfuscation`, applied to every column."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation, Sample, merge_columns
lazy from textattack_dala.perturbations.row import PerturbationRow


@dataclass(frozen=True)
class DisguisePerturbation(Perturbation):
    name = "disguise"
    description = "the whole text in homoglyphs or leetspeak, or with its letters separated"
    sort_key = 230
    is_adversarial = reports_variants = True

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        return merge_columns(row.list_samples("obfuscation"))
