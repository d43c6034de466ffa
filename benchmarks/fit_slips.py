"""Fit the `typo` perturbation on one half of NoiseQA, and measure its coverage of the other half.

    python benchmarks/fit_slips.py KEYBOARD.jsonl

Each line of the file has a question as `original`, and as a person `typed` it.
"""

import argparse
import json
import math
from collections import Counter
from pathlib import Path

from noiseqa import RealSlip, find_real_slips, read_halves

from textattack_dala.domain.diff import diff_texts
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.edits.registry import has_misspelling
from textattack_dala.edits.slips import LETTER_SHAPES, SlipShape
from textattack_dala.perturbations import PerturbationConfig, PerturbationSampler
from textattack_dala.perturbations.kinds.typo import REFERENCE_WORD_LENGTH
from textattack_dala.perturbations.slip_sites import list_safe_spellings
from textattack_dala.validity.certificates import Certificates

SECOND_SLIP = "two slips in a word"
SAMPLER = PerturbationSampler(PerturbationConfig(("typo",)))


def classify_slip(question: str, slip: RealSlip) -> tuple[str | None, set[str]]:
    """Return the shape that gives `slip` (None if none does), and the shapes possible there."""
    typed_question = question[: slip.start] + slip.typed + question[slip.end :]
    samples = [
        sample
        for sample in SAMPLER.list_samples((question,), "typo")
        if sample.edits[0].start <= slip.end and slip.start <= sample.edits[0].end
    ]
    nearby = (sample for sample in samples if slip.start <= sample.edits[0].start < slip.end)
    possible_shapes = {sample.variant for sample in nearby}
    for sample in samples:
        if sample.apply((question,)) == (typed_question,):
            return sample.variant, possible_shapes | {sample.variant}
    for (edit,), shape in samples:
        word = edit.removed((question,))
        if shape in LETTER_SHAPES and any(
            question[: edit.start] + typed + question[edit.end :] == typed_question
            for second_shape in LETTER_SHAPES
            for typed in list_safe_spellings(word, second_shape, DEFAULT_LANGUAGE, edit.replacement)
        ):
            return SECOND_SLIP, possible_shapes
    return None, possible_shapes


def fit_length_exponent(slips: list[tuple[str, RealSlip]]) -> float:
    """Maximise the likelihood of each slip's word among the words of its question."""

    def compute_log_likelihood(exponent: float) -> float:
        return sum(
            exponent * math.log(len(slip.original.split()[0]))
            - math.log(sum(len(word.rstrip("?")) ** exponent for word in question.split()))
            for question, slip in slips
            if slip.original.strip()
        )

    return max((step / 20 for step in range(1, 41)), key=compute_log_likelihood)


def summarise_half(pairs: list[tuple[str, str]]) -> dict[str, object]:
    slips = [(pair[0], slip) for pair in pairs for slip in find_real_slips(*pair)]
    word_slips = [(question, slip) for question, slip in slips if slip.changes_word]
    letter_count = sum(character.isalpha() for question, _ in pairs for character in question)
    mark_slips = [slip for _, slip in slips if slip.is_final_mark]
    results = [classify_slip(*entry) for entry in slips]
    counts = Counter(shape for shape, _ in results)
    opportunities = Counter(
        possible for shape, shapes in results if shape in SlipShape for possible in shapes
    )
    letter_slip_count = sum(counts[shape] for shape in LETTER_SHAPES)
    certificates, misspelled_count = Certificates(), 0
    for question, slip in slips:
        text, typed = (question,), (question[: slip.start] + slip.typed + question[slip.end :],)
        parts = (certificates.decompose_edit(text, edit) for edit in diff_texts(text, typed))
        misspelled_count += has_misspelling(part.kind for group in parts for part in group)
    return {
        "question_count": len(pairs),
        "unchanged_share": sum(not find_real_slips(*pair) for pair in pairs) / len(pairs),
        "slip_count": len(slips),
        "coverage": 1 - counts[None] / len(slips),
        "counted_as_misspelled": misspelled_count / len(slips),
        "share_of_words": len(word_slips) / sum(len(question.split()) for question, _ in pairs),
        "rate": REFERENCE_WORD_LENGTH * len(word_slips) / letter_count,
        "length_exponent": fit_length_exponent(word_slips),
        "second_slip_rate": counts[SECOND_SLIP] / (counts[SECOND_SLIP] + letter_slip_count),
        "question_mark_rate": len(mark_slips) / sum("?" in question for question, _ in pairs),
        "dropped_mark_share": sum(not slip.typed for slip in mark_slips) / len(mark_slips),
        "shape_weights": {  # Smoothed, so that a rare shape is neither absent nor certain.
            shape.value: round((counts[shape] + 0.5) / (opportunities[shape] + 1), 3)
            for shape in SlipShape
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keyboard", type=Path)
    fitting_pairs, held_out_pairs = read_halves(parser.parse_args().keyboard)
    summaries = {"fit": summarise_half(fitting_pairs), "held_out": summarise_half(held_out_pairs)}
    print(json.dumps(summaries, indent=2))


if __name__ == "__main__":
    main()
