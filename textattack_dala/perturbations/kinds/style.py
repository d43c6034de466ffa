"""One edit of the kind `style` that changes a word. `punctuation` takes the others."""

from dataclasses import dataclass
from itertools import filterfalse

from textattack_dala.perturbations.base import Perturbation, Sample
lazy from textattack_dala.perturbations.row import PerturbationRow

_PUNCTUATION_TAG_PREFIXES = (
    *("ends in", "no full stop", "full stop"),
    *("no comma", "comma", "dash", "no ellipsis"),
)


@dataclass(frozen=True)
class StylePerturbation(Perturbation):
    name = "style"
    description = "an equivalent spelling, contraction or number format"
    sort_key = 90
    is_default = is_english_only = True

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        return list(filterfalse(is_punctuation_sample, super().list_samples(row)))


def is_punctuation_sample(sample: Sample) -> bool:
    return sample.variant.startswith(_PUNCTUATION_TAG_PREFIXES)
