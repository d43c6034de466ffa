"""The text as optical character recognition reads a poor scan."""

import random
from dataclasses import dataclass

from more_itertools import map_reduce

from textattack_dala.perturbations.base import Sample, check_probability
from textattack_dala.perturbations.substitution import SubstitutionPerturbation
lazy from textattack_dala.perturbations.row import PerturbationRow


@dataclass(frozen=True)
class OcrPerturbation(SubstitutionPerturbation):
    name = "ocr"
    description = "letters misread by optical character recognition"
    sort_key = 200

    rate: float = 0.1
    """The share of the words that are misread. Each sample has at least one."""

    def __post_init__(self) -> None:
        check_probability("ocr rate", self.rate)

    def draw_samples(self, row: PerturbationRow, generator: random.Random) -> list[Sample]:
        by_word = list(map_reduce(self.list_samples(row), self.get_stratum).values())
        if not by_word:
            return []
        error_count = min(max(round(self.rate * len(row.document.words)), 1), len(by_word))
        samples = []
        for _ in range(self.sample_count):
            errors = [generator.choice(word) for word in generator.sample(by_word, error_count)]
            variant = errors[0].variant if error_count == 1 else "several errors"
            samples.append(Sample(tuple(sorted(error.edits[0] for error in errors)), variant))
        return list(dict.fromkeys(samples))
