"""Count the outcomes of one row's samples. A scan's summary and `compare` both use these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.record import build_stored_edits
from textattack_dala.storage.scan import RowSamples, ScanFlip, ScanHead, ScanRow


class SampleCounts(NamedTuple):
    """The outcomes of one perturbation of one row, on some of the victim's heads."""

    answered_count: int
    is_correct: bool
    """Whether the clean answer is right. If not, no sample flips."""
    flip_count: int
    abstention_count: int
    is_accurate: bool | None
    """Whether the clean answer matches the data's labels. None if those heads have none."""
    accurate_count: int

    @property
    def flip_rate(self) -> float | None:
        """None if the row is outside the denominator of the flip rate."""
        is_counted = self.is_correct and self.answered_count
        return self.flip_count / self.answered_count if is_counted else None


def count_outcomes(row: ScanRow, samples: RowSamples, heads: Sequence[int]) -> SampleCounts:
    """Count `samples`. One flips if any of `heads` flips, and is accurate if all of them are."""
    is_accurate = check_accuracy(row, row.predictions, heads)
    correct_classes = row.correct_classes
    is_correct = all(correct_classes[head] is not None for head in heads)
    flip_count = abstention_count = 0
    accurate_count = samples.answered_count - len(samples.changed) if is_accurate else 0
    for sample in samples.changed:
        predictions = sample.predictions
        accurate_count += bool(check_accuracy(row, predictions, heads))
        if predictions[0] < 0:
            abstention_count += 1
        elif is_correct:
            flip_count += any(predictions[head] != correct_classes[head] for head in heads)
    return SampleCounts(
        samples.answered_count,
        is_correct,
        flip_count,
        abstention_count,
        is_accurate,
        accurate_count,
    )


def check_accuracy(row: ScanRow, predictions: Sequence[int], heads: Sequence[int]) -> bool | None:
    """Return whether `predictions` match the labels of `row` on `heads`, or None without labels."""
    matches = [
        predictions[head] == row.labels[head] for head in heads if row.labels[head] is not None
    ]
    return all(matches) if matches else None


def generate_flips(row: ScanRow, heads: Sequence[ScanHead]) -> Iterator[ScanFlip]:
    """Yield a flip for each sample of `row` or, on a multi-label head, for each flipped label."""
    columns = list(row.original)
    for name, samples in row.samples.items():
        for sample in samples.changed:
            flipped_heads = row.list_flipped_heads(sample.predictions)
            for head in [head for head in flipped_heads if head] or flipped_heads:
                edits = sample.get_edits()
                yield ScanFlip(
                    index=row.index,
                    perturbation=name,
                    original=row.original,
                    adversarial=dict(zip(columns, apply_edits(row.text, edits), strict=True)),
                    prediction=row.predictions[head],
                    adversarial_prediction=sample.predictions[head],
                    head=heads[head].label,
                    score=row.scores[head] if row.scores else None,
                    adversarial_score=sample.scores[head] if sample.scores else None,
                    edits=build_stored_edits(edits, columns),
                )
