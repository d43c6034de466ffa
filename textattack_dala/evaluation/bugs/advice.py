"""What to try against a bug."""

from collections.abc import Sequence

import numpy as np

from textattack_dala.evaluation.bugs.rules import has_sampler
from textattack_dala.storage.bugs import ConfidenceThreshold, Rule

CANDIDATE_THRESHOLDS = (*(step / 20 for step in range(1, 20)), 0.98, 0.99)
MIN_STOPPED_FLIP_RATE, MAX_CLEAN_REJECTION_RATE = 0.5, 0.2
CLEAN_REJECTION_COST = 2
"""The weight of the clean rejection rate, relative to the rate of stopped flips."""

_FAMILIES = {
    **dict.fromkeys(("typo", "misspelling", "ocr"), "spelling"),
    **dict.fromkeys(("lowercase", "uppercase"), "case"),
    **dict.fromkeys(("style", "homophone", "synonym", "paraphrase", "word"), "wording"),
}
_FAMILY_ADVICE = {
    "case": "Lower-case the input, both in training and in use.",
    "whitespace": "Strip the input, and collapse each run of whitespace into one space.",
    "punctuation": "If punctuation does not matter to the task, normalise it, both in training "
    "and in use.",
    "emoji": "If emoji do not matter to the task, remove them, both in training and in use.",
    "padding": "Classify a long text in overlapping windows, and take the highest score of the "
    "class that must not be missed.",
    "disguise": "Undo look-alike and invisible characters before the model reads the text. "
    "`--normalise` measures the effect.",
    "identity": "Check whether the identity term occurs mostly in one class of the training data.",
    "name": "If names do not matter to the task, replace them by a placeholder, both in training "
    "and in use.",
}
_CHARACTER_FEATURES_ADVICE = (
    "If the model uses word features, switch to character n-grams, as in "
    'TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)). That removes more spelling errors '
    "than extra training rows do."
)
_AUGMENT_ADVICE = (
    "Retrain on the rows of `dala augment`, which applies this rule to training rows of every "
    "class."
)
_HARDEN_ADVICE = "Run `dala harden`, or retrain on the rows of `dala augment`."
_CONTEXT_ADVICE = (
    "Read the examples first: the substitution was checked for meaning only in the row that "
    "suggested it."
)


def get_family(kind: str) -> str:
    """Return the name of the group of edit kinds that have the same fix as `kind`."""
    return _FAMILIES.get(kind, kind)


def list_advice(
    rule: Rule, is_transformer: bool, threshold: ConfidenceThreshold | None
) -> list[str]:
    """Return what to try against `rule`, best first."""
    family = get_family(rule.kind)
    advice = [
        None if has_sampler(rule.kind) else _CONTEXT_ADVICE,
        _CHARACTER_FEATURES_ADVICE if family == "spelling" and not is_transformer else None,
        _FAMILY_ADVICE.get(family),
        _HARDEN_ADVICE if is_transformer else _AUGMENT_ADVICE,
        threshold
        and f"Rejecting answers with a confidence below {threshold.threshold:g} would stop "
        f"{threshold.stopped_flip_rate:.0%} of these flips, and would reject "
        f"{threshold.clean_rejection_rate:.0%} of the clean rows that the model gets right.",
    ]
    return [sentence for sentence in advice if sentence]


def find_confidence_threshold(
    flip_confidences: Sequence[float], clean_confidences: Sequence[float]
) -> ConfidenceThreshold | None:
    """Return the best threshold that stops most flips at a tolerable cost, if there is one."""
    if not flip_confidences or not clean_confidences:
        return None
    thresholds = [
        ConfidenceThreshold(
            threshold=threshold,
            stopped_flip_rate=float(np.less(flip_confidences, threshold).mean()),
            clean_rejection_rate=float(np.less(clean_confidences, threshold).mean()),
        )
        for threshold in CANDIDATE_THRESHOLDS
    ]
    return max(
        (
            item
            for item in thresholds
            if item.stopped_flip_rate > MIN_STOPPED_FLIP_RATE
            and item.clean_rejection_rate <= MAX_CLEAN_REJECTION_RATE
        ),
        key=lambda item: item.stopped_flip_rate - CLEAN_REJECTION_COST * item.clean_rejection_rate,
        default=None,
    )
