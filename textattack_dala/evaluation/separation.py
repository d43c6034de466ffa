"""Whether the victim's predictions on clean rows show that it separates the classes."""

from collections import Counter
from dataclasses import dataclass, field

from textattack_dala.domain.statistics import (
    MIN_VICTIM_ADJUSTED_ACCURACY,
    compute_mean_recall,
    compute_wilson_interval,
    is_above_chance,
)
from textattack_dala.storage.settings import RunSettings

BALANCED_SAMPLE_SIZE, MIN_ROWS_PER_CLASS = 100, 2


def compute_class_quota(class_count: int) -> int:
    """Return the number of clean rows of each class on which separation is checked."""
    return max(BALANCED_SAMPLE_SIZE // max(class_count, 1), MIN_ROWS_PER_CLASS)


@dataclass
class CleanPredictions:
    """Counts of clean rows, by class ID."""

    labelled: Counter[int] = field(default_factory=Counter)
    correct: Counter[int] = field(default_factory=Counter)
    predicted: Counter[int] = field(default_factory=Counter)

    def add_prediction(self, label: int | None, prediction: int) -> None:
        if prediction >= 0:
            self.predicted[prediction] += 1
        if label is not None:
            self.labelled[label] += 1
            self.correct[label] += prediction == label

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall of the classes that have rows. None with fewer than two of them."""
        return compute_mean_recall(self.correct, self.labelled) if len(self.labelled) > 1 else None


def find_separation_problem(
    clean_predictions: CleanPredictions, settings: RunSettings
) -> str | None:
    """Return why `clean_predictions` do not show that the victim separates classes, or None."""
    names, target = settings.label_names, settings.target_class
    if settings.has_labels and len(clean_predictions.labelled) == 1:
        (label,) = clean_predictions.labelled
        return (
            f"every labelled row is of the class {names[label]!r}, so the victim cannot be told "
            "from a constant (add rows of another class to the data)"
        )
    if len(clean_predictions.predicted) == 1:
        ((prediction, row_count),) = clean_predictions.predicted.items()
        return (
            f"the victim does not separate the classes: it predicts {names[prediction]!r} for "
            f"all {row_count:,} clean rows"
        )
    if settings.has_labels and (accuracy := clean_predictions.balanced_accuracy) is not None:
        # A constant victim scores 1 / class_count, whatever classes the data lacks.
        class_count = len(clean_predictions.labelled)
        evidence = (
            f"its balanced accuracy on {clean_predictions.labelled.total():,} clean rows is "
            f"{accuracy:.0%}, and chance is {1 / class_count:.0%}"
        )
        if not is_above_chance(accuracy, class_count, MIN_VICTIM_ADJUSTED_ACCURACY):
            return f"the victim is weak and does not separate the classes: {evidence}"
        # The size of a simple random sample whose accuracy has the same variance.
        effective_size = class_count**2 / sum(
            1 / count for count in clean_predictions.labelled.values()
        )
        bounds = compute_wilson_interval(accuracy * effective_size, effective_size)
        if bounds and bounds[0] <= 1 / class_count:
            return f"too few rows show that the victim separates the classes: {evidence}"
    if (
        target is not None
        and clean_predictions.predicted
        and not clean_predictions.predicted[target]
    ):
        return f"the victim predicts the --target class {names[target]!r} for no clean row"
    return None
