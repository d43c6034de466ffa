"""The interface of every perturbation."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from more_itertools import map_reduce, roundrobin, take, unique_everseen

from textattack_dala.domain.edit import Edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.perturbations.sample import Sample as Sample
lazy from textattack_dala.perturbations.row import PerturbationRow


@dataclass(frozen=True)
class Perturbation:
    """Chooses edits without the victim. A run stores its dataclass fields.

    A subclass sets `name` and `description`. By default its samples are the candidates of the edit
    kind `name`. It may override `list_samples` and `draw_samples`.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    """A noun phrase for reports and `--help`."""
    sort_key: ClassVar[int] = 100
    is_default: ClassVar[bool] = False
    is_english_only: ClassVar[bool] = False
    is_adversarial: ClassVar[bool] = False
    """Whether it models an adversary, and not an ordinary writer."""
    reports_variants: ClassVar[bool] = False
    """Whether its variants are few and recur across rows, so that each deserves its own figures."""

    sample_count: int = 4
    """The maximum number of samples for each row."""

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        """Return every elementary sample of `row`, in a fixed order."""
        return row.list_samples(self.name)

    def draw_samples(self, row: PerturbationRow, generator: random.Random) -> list[Sample]:
        """Draw up to `sample_count` distinct samples. No stratum repeats until all are used."""
        distinct_samples = unique_everseen(self.list_samples(row), lambda sample: sample.edits)
        strata = list(map_reduce(distinct_samples, self.get_stratum).values())
        generator.shuffle(strata)
        # Shuffled on demand, so that the first samples are the same for any `sample_count`.
        shuffled_strata = (_generate_shuffled(stratum, generator) for stratum in strata)
        return take(self.sample_count, roundrobin(*shuffled_strata))

    def get_stratum(self, sample: Sample) -> Hashable:
        """Return the key by which `draw_samples` stratifies."""
        return sample.variant

    def get_data_version(self) -> str | None:
        """Return the version of external data that the samples depend on, if any."""
        return None


def check_probability(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise DalaError(f"{name} must be between 0 and 1; got {value}.")


def _generate_shuffled(samples: list[Sample], generator: random.Random) -> Iterator[Sample]:
    yield from generator.sample(samples, len(samples))


def merge_columns(samples: list[Sample]) -> list[Sample]:
    """Merge the samples that share a variant, which must each edit a different column."""
    edits_by_variant: dict[str, Edits] = defaultdict(tuple)
    for edits, variant in samples:
        edits_by_variant[variant] += edits
    return [Sample(edits, variant) for variant, edits in edits_by_variant.items()]
