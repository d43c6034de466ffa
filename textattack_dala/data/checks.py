"""Checks that detect a misconfiguration before any expensive work."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.special import bdtrc

from textattack_dala.domain.errors import DalaError

MIN_ROWS_FOR_PERMUTATION_TEST = 50
LABEL_CHECK_ROW_COUNT = 200
FALLBACK_CALIBRATION_ROW_COUNT = 500
"""The number of rows that detectors are calibrated on when there is no kit."""
MIN_ACCURACY_GAIN = 0.15
SIGNIFICANCE_LEVEL = 0.001


def check_label_order(
    predictions: Sequence[int], labels: Sequence[int], label_names: Sequence[str]
) -> None:
    """Raise `DalaError` if a permutation of `labels` gives a significantly higher accuracy."""
    answered = [pair for pair in zip(labels, predictions, strict=True) if pair[1] >= 0]
    labels, predictions = (
        [label for label, _ in answered],
        [prediction for _, prediction in answered],
    )
    if len(labels) < MIN_ROWS_FOR_PERMUTATION_TEST:
        return
    counts = np.zeros((len(label_names),) * 2)
    np.add.at(counts, (list(labels), list(predictions)), 1)
    _, permutation = linear_sum_assignment(counts + 1e-3 * np.eye(len(counts)), maximize=True)
    is_correct = np.equal(labels, predictions)
    is_correct_remapped = permutation[list(labels)] == predictions
    gain_count, loss_count = (
        int((is_correct_remapped & ~is_correct).sum()),
        int((is_correct & ~is_correct_remapped).sum()),
    )
    p_value = bdtrc(gain_count - 1, gain_count + loss_count, 0.5) if gain_count else 1.0
    if gain_count - loss_count >= MIN_ACCURACY_GAIN * len(labels) and p_value < SIGNIFICANCE_LEVEL:
        mapping = ",".join(
            f"{label}={class_index}" for label, class_index in enumerate(permutation)
        )
        meaning = ", ".join(
            f"{label} is {label_names[class_index]}"
            for label, class_index in enumerate(permutation)
        )
        raise DalaError(
            f"The labels look permuted: the victim is right on {is_correct.mean():.0%} of "
            f"{len(labels)} rows, and would be on {is_correct_remapped.mean():.0%} if {meaning}. "
            f"Pass `--label-map {mapping}`, or --trust-labels to use them unchanged."
        )


def resolve_label_names(
    user_names: Sequence[str], victim_names: Sequence[str], stored_names: Sequence[str] = ()
) -> list[str]:
    """Return the class names for reports and a label judge: the first non-empty of
    `user_names`, `stored_names` and `victim_names`.
    """
    names = list(user_names or stored_names or victim_names)
    folded = [name.casefold() for name in names]
    if user_names and (len(names) != len(victim_names) or len(set(folded) - {""}) != len(names)):
        raise DalaError(
            f"--label-names needs {len(victim_names)} different names, for "
            f"{', '.join(victim_names)}."
        )
    victim_folded = [name.casefold() for name in victim_names]
    if sorted(folded) == sorted(victim_folded) and folded != victim_folded:
        raise DalaError(
            f"--label-names must follow the victim's own order: {', '.join(victim_names)}."
        )
    return names
