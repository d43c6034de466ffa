"""The base class of the perturbations that replace one word or span."""

from collections.abc import Hashable
from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation, Sample
lazy from textattack_dala.perturbations.row import PerturbationRow


@dataclass(frozen=True)
class SubstitutionPerturbation(Perturbation):
    """Draws spans uniformly, however many replacements each one has. It has no `name` itself."""

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        return [
            Sample((edit,), f"{edit.removed(row.text)} → {edit.replacement}".lower())
            for edit, *_ in row.list_candidates(self.name)
        ]

    def get_stratum(self, sample: Sample) -> Hashable:
        return sample.edits[0].span
