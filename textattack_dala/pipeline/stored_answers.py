"""Detect that a black box has changed, by resending some of a run's texts.

Its fingerprint is only its answers to four probes, which retraining may leave unchanged.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from more_itertools import chunked, nth

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.record import Record, StoredAnswer, build_stored_edits
from textattack_dala.domain.text import Text
from textattack_dala.inference.readings import Readings
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.victims import Victim

BATCH_SIZE = 512
SAMPLE_SIZE, MAX_SAMPLE_MISMATCH_FRACTION = 16, 0.1
PROBABILITY_TOLERANCE, BOUNDARY_TOLERANCE = 0.01, 1e-4
"""A server's batching moves probabilities a little, and so may flip a text on the boundary."""


class Expectation(NamedTuple):
    """The stored answer for `text`. `probability` is that of `label`, if it was stored."""

    row_index: int
    text: Text
    prediction: int | None
    label: int = 0
    probability: float | None = None
    is_edited: bool = False

    def matches(self, reading: Readings) -> bool:
        is_same_class = reading.predictions[0] == self.prediction
        if self.probability is None:
            return is_same_class
        change = abs(_get_probability(reading, self.label) - self.probability)
        if is_same_class:
            return change <= PROBABILITY_TOLERANCE
        # A label without scores has a probability of 0 or 1, and is never near the boundary.
        return change <= BOUNDARY_TOLERANCE and self.probability > 0


def _get_probability(reading: Readings, label: int) -> float:
    return float(reading.logits[0].softmax(dim=0)[label])


def store_answers(
    record: Record, attempts: Sequence[Sequence[Edit]], readings: dict[Text, Readings]
) -> None:
    """Store the `readings` of the original, the successes and the failed `attempts`."""
    if not record.sides or record.label is None:
        return
    successes = [success.get_edits() for success in record.all_records if success.adversarial]
    for edits in ((), *successes, *attempts):
        if reading := readings.get(apply_edits(record.get_text("original"), edits)):
            answer = StoredAnswer(
                edits=build_stored_edits(edits, list(record.original)),
                prediction=reading.predictions[0],
                probability=round(_get_probability(reading, record.label), 6),
            )
            record.answers.append(answer)


def check_stored_answers(victim: Victim, run: RunDirectory, *, is_sampled: bool = False) -> None:
    """Raise `DalaError` if `victim` no longer gives the answers that `run` holds.

    With `is_sampled`, for a server whose run is unfinished, only `SAMPLE_SIZE` texts are sent
    again. A few may then differ, so that a language model's noise does not waste the run.
    """
    expectations: Iterable[Expectation] = _list_expectations(run)
    tolerated_count = 0
    if is_sampled:
        # An edited text is near the decision boundary, and so the most sensitive to a change.
        expectations = heapq.nsmallest(
            SAMPLE_SIZE, expectations, lambda item: (not item.is_edited, compute_digest(item.text))
        )
        tolerated_count = int(MAX_SAMPLE_MISMATCH_FRACTION * len(expectations))
    if mismatch := nth(_find_mismatches(victim, expectations), tolerated_count):
        raise DalaError(
            f"{victim.name} no longer gives the answers that {run.path} holds (row index "
            f"{mismatch.row_index}), so the model has changed. Choose another --out."
        )


def _find_mismatches(victim: Victim, expectations: Iterable[Expectation]) -> Iterator[Expectation]:
    for batch in chunked(expectations, BATCH_SIZE):
        readings = victim.read_uncached([expected.text for expected in batch])
        for index, expected in enumerate(batch):
            # A confirmed answer was given to the text alone, so it need not hold in a batch.
            if not (
                expected.matches(readings.select_rows([index]))
                or expected.matches(victim.read_uncached([expected.text]))
            ):
                yield expected


def _list_expectations(run: RunDirectory) -> Iterator[Expectation]:
    for row in run.settings.control_rows:
        if row.prediction is not None:
            yield Expectation(row.index, tuple(row.original.values()), row.prediction)
    for record in run.read_records():
        original, label = record.get_text("original"), record.label or 0
        for answer in record.answers:
            text = apply_edits(original, record.resolve_edits(answer.edits))
            yield Expectation(
                record.index, text, answer.prediction, label, answer.probability, bool(answer.edits)
            )
        if not record.answers:  # Formats 1 and 2 have only the predictions.
            predictions = record.prediction, record.adversarial_prediction
            for side, prediction in zip(record.sides, predictions, strict=False):
                yield Expectation(record.index, record.get_text(side), prediction)
