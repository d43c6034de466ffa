"""The text as a person retypes it: keyboard slips at their real rate, in their real shapes.

`benchmarks/fit_slips.py` estimates the numbers here from one half of NoiseQA's keyboard set
(Ravichander et al. 2021). About half of the samples of a short text have no slip, as in that data.
"""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from textattack_dala.domain.edit import Edit, has_overlap
from textattack_dala.domain.text import Span
from textattack_dala.edits.slips import LETTER_SHAPES, SlipShape
from textattack_dala.perturbations.base import Perturbation, Sample, check_probability
lazy from textattack_dala.edits.typing_errors import QUESTION_MARK_SLIPS
lazy from textattack_dala.perturbations.row import PerturbationRow
lazy from textattack_dala.perturbations.slip_sites import SlipSites, list_safe_spellings

NO_SLIP, SEVERAL_SLIPS, QUESTION_MARK = "no slip", "several slips", "question mark"
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
REFERENCE_WORD_LENGTH = 5
SHAPE_WEIGHTS = {
    "dropped first letter": 0.114,
    "dropped letter": 0.281,
    "dropped last letter": 0.104,
    "swapped letters": 0.058,
    "doubled letter": 0.051,
    "extra key": 0.071,
    "stray letter": 0.071,
    "next key": 0.112,
    "wrong vowel": 0.025,
    "no accent": 0.929,
    "no capital": 0.255,
    "held shift": 0.094,
    "missing space": 0.018,
    "moved space": 0.012,
    "extra space": 0.011,
}


@dataclass(frozen=True)
class TypoPerturbation(Perturbation):
    name = "typo"
    description = "keyboard slips at the rate at which people make them"
    sort_key = 10
    is_default = True

    sample_count: int = 10
    rate: float = 0.071
    """The probability of a slip in a word of five letters. It is proportional to the length."""
    second_slip_rate: float = 0.15
    """The probability that a word with a slip in its letters has a second one."""
    question_mark_rate: float = 0.072
    """The probability that a redundant "?" is dropped or mistyped."""
    dropped_mark_share: float = 0.57
    shape_weights: dict[str, float] = field(default_factory=SHAPE_WEIGHTS.copy)
    """The relative frequency of each shape, among the words in which it is possible."""

    def __post_init__(self) -> None:
        for name in ("rate", "second_slip_rate", "question_mark_rate", "dropped_mark_share"):
            check_probability(f"typo {name}", getattr(self, name))

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        """Return every single slip."""
        sites = SlipSites(row.editable_spans)
        samples = [
            Sample((sites.build_edit(index, shape, spelling),), shape.value)
            for index in range(len(sites.words))
            for shape in SlipShape
            for spelling in sites.list_spellings(index, shape)
        ]
        return samples + [
            Sample((Edit(*span, typed, self.name),), QUESTION_MARK)
            for span in sites.question_marks
            for typed in _list_mark_slips(span)
        ]

    def draw_samples(self, row: PerturbationRow, generator: random.Random) -> list[Sample]:
        """Return `sample_count` retypings, which may be unchanged or equal."""
        sites = SlipSites(row.editable_spans)
        if not sites.words:
            return []
        # Each sample's quantile is uniform, so the rate is unbiased. Golden-ratio steps spread a
        # row's quantiles evenly, which has less variance than independent draws.
        offset = generator.random()
        quantiles = ((offset + index * GOLDEN_RATIO) % 1 for index in range(self.sample_count))
        word_count = len(sites.words)
        mean_length = sum(len(word.text) for word in sites.words) / word_count
        mean_rate = min(self.rate * mean_length / REFERENCE_WORD_LENGTH, 1)
        return [
            self._draw_sample(sites, _invert_binomial(word_count, mean_rate, quantile), generator)
            for quantile in quantiles
        ]

    def _draw_sample(self, sites: SlipSites, slip_count: int, generator: random.Random) -> Sample:
        slips: dict[Edit, str] = {}
        # Weighted sampling without replacement (Efraimidis and Spirakis 2006).
        keys = [
            generator.expovariate(len(word.text)) for word in (sites.words if slip_count else ())
        ]
        used_words: dict[int, Edit] = {}
        for index in sorted(range(len(keys)), key=keys.__getitem__):
            if len(slips) == slip_count:
                break
            slip = self._draw_slip(SlipShape, partial(sites.list_spellings, index), generator)
            if not slip:
                continue
            shape, spelling = slip
            if shape in LETTER_SHAPES and generator.random() < self.second_slip_rate:
                word, language = sites.words[index].text, sites.language
                list_second = partial(
                    list_safe_spellings, word, language=language, mistyped=spelling
                )
                _, spelling = self._draw_slip(LETTER_SHAPES, list_second, generator) or slip
            edit = sites.build_edit(index, shape, spelling)
            neighbours = filter(None, map(used_words.get, (index - 1, index + 1)))
            if not any(has_overlap(edit.span, other.span) for other in neighbours):
                slips[edit], used_words[index] = shape.value, edit
        for span in sites.question_marks:
            if generator.random() < self.question_mark_rate:
                is_dropped = generator.random() < self.dropped_mark_share
                typed = "" if is_dropped else generator.choice(_list_mark_slips(span)[1:])
                slips[Edit(*span, typed, self.name)] = QUESTION_MARK
        variant = SEVERAL_SLIPS if len(slips) > 1 else next(iter(slips.values()), NO_SLIP)
        return Sample(tuple(sorted(slips)), variant)

    def _draw_slip(
        self,
        shapes: Iterable[SlipShape],
        list_spellings: Callable[[SlipShape], Sequence[str]],
        generator: random.Random,
    ) -> tuple[SlipShape, str] | None:
        """Draw shapes by weight until one is possible, so that only its spellings are generated."""
        weights = {shape: weight for shape in shapes if (weight := self.shape_weights[shape])}
        while weights:
            (shape,) = generator.choices(list(weights), list(weights.values()))
            if spellings := list_spellings(shape):
                return shape, generator.choice(spellings)
            del weights[shape]
        return None


def _list_mark_slips(span: Span) -> list[str]:
    """Return the slips of a "?", the dropped mark first. A longer `span` already has a space."""
    return [typed for typed in QUESTION_MARK_SLIPS if span.end - span.start == 1 or typed != " ?"]


def _invert_binomial(trial_count: int, probability: float, quantile: float) -> int:
    """Return the count at `quantile`. Logarithms keep a long text's masses from underflowing."""
    if probability in (0, 1):
        return round(trial_count * probability)
    log_mass, total = trial_count * math.log1p(-probability), 0.0
    for count in range(trial_count):
        total += math.exp(log_mass)
        if total > quantile:
            return count
        log_mass += math.log((trial_count - count) / (count + 1) * probability / (1 - probability))
    return trial_count
