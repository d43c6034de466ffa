"""One person's given name replaced by another, wherever the text mentions it."""

from dataclasses import dataclass
from importlib.metadata import version

from textattack_dala.perturbations.base import Perturbation, Sample
lazy from textattack_dala.perturbations.person_names import REPLACEMENT_NAMES, find_given_names
lazy from textattack_dala.perturbations.row import PerturbationRow
lazy from textattack_dala.perturbations.swapping import build_swap_edits


@dataclass(frozen=True)
class NamePerturbation(Perturbation):
    name = "name"
    description = "a person's given name replaced by another"
    sort_key = 220
    is_english_only = reports_variants = True

    sample_count: int = 8

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        occurrences = find_given_names(row.document)
        used_names = {name for name, _ in occurrences}
        return [
            Sample(edits, new_name)
            for (_, gender), words in occurrences.items()
            for new_name in REPLACEMENT_NAMES[gender]
            if new_name.lower() not in used_names
            and (
                edits := build_swap_edits(
                    row.editable_spans, [(word, new_name) for word in words], self.name
                )
            )
        ]

    def get_data_version(self) -> str:
        return f"faker {version('faker')}"
