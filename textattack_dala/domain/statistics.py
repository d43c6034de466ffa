"""Rates, their intervals, and accuracy."""

from collections import Counter
from collections.abc import Iterable, Sequence

Z_95 = 1.959963984540054
# The minimum balanced accuracy, rescaled so that chance is 0 and a perfect model is 1.
MIN_JUDGE_ADJUSTED_ACCURACY, MIN_VICTIM_ADJUSTED_ACCURACY = 0.5, 0.3


def compute_rate(count: int, total: int) -> float | None:
    return count / total if total else None


def compute_wilson_interval(count: float, total: float) -> list[float] | None:
    """The 95% Wilson interval, which stays accurate near 0 and 1."""
    if not total:
        return None
    centre = count + Z_95**2 / 2
    half_width = Z_95 * (count * (total - count) / total + Z_95**2 / 4) ** 0.5
    return [
        min(max((centre + sign * half_width) / (total + Z_95**2), 0.0), 1.0) for sign in (-1, 1)
    ]


def compute_balanced_accuracy(labels: Sequence[int], predictions: Sequence[int]) -> float:
    correct_labels = (
        label for label, prediction in zip(labels, predictions, strict=True) if label == prediction
    )
    return compute_mean_recall(Counter(correct_labels), Counter(labels))


def compute_mean_recall(correct_counts: Counter[int], total_counts: Counter[int]) -> float:
    """Return the mean per-class recall, on which the majority class scores only chance."""
    return (
        compute_mean(
            [correct_counts[label] / count for label, count in total_counts.items() if count]
        )
        or 0.0
    )


def is_above_chance(
    balanced_accuracy: float, class_count: int, min_adjusted_accuracy: float
) -> bool:
    """Whether `balanced_accuracy`, adjusted for chance, reaches `min_adjusted_accuracy`."""
    return balanced_accuracy >= 1 / class_count + min_adjusted_accuracy * (1 - 1 / class_count)


def compute_mean(values: Iterable[float]) -> float | None:
    value_list = list(values)
    return sum(value_list) / len(value_list) if value_list else None
