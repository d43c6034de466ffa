"""The default judge: two logistic models over the features of a passage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scipy.special import expit

from textattack_dala.validity.features import (
    ENTAILMENT_MODEL,
    LANGUAGE_MODEL,
    PassageFeatures,
    compute_passage_features,
)
from textattack_dala.validity.judge import Judgement
from textattack_dala.validity.passages import PassagePair

ENSEMBLE_MODELS = (ENTAILMENT_MODEL, LANGUAGE_MODEL)
MIN_WEAKER_ENTAILMENT = -5.0
"""An added or dropped claim is still entailed in one direction, which the mean would reward."""


@dataclass(frozen=True)
class LogisticModel:
    """`weights` is keyed by the fields of `PassageFeatures`."""

    weights: Mapping[str, float]
    intercept: float

    def predict_probability(self, features: PassageFeatures) -> float:
        logit = sum(weight * getattr(features, name) for name, weight in self.weights.items())
        return float(expit(self.intercept + logit))


@dataclass(frozen=True)
class EnsembleJudge:
    """Passes a passage if P(same meaning) * P(natural) >= `min_probability`."""

    meaning: LogisticModel
    naturalness: LogisticModel
    min_probability: float
    is_english_only = True

    def assess_passages(self, pairs: Sequence[PassagePair]) -> list[Judgement]:
        return list(map(self.assess_features, compute_passage_features(pairs)))

    def assess_features(self, features: PassageFeatures) -> Judgement:
        """A refusal is attributed to the less probable of the two."""
        if features.weaker_entailment < MIN_WEAKER_ENTAILMENT:
            return Judgement.CHANGED
        meaning = self.meaning.predict_probability(features)
        naturalness = self.naturalness.predict_probability(features)
        if meaning * naturalness >= self.min_probability:
            return Judgement.KEPT
        return Judgement.CHANGED if meaning < naturalness else Judgement.UNNATURAL


DEFAULT_ENSEMBLE = EnsembleJudge(
    meaning=LogisticModel(
        {"entailment": 0.34, "contradiction": -0.193, "span_length": 2.203}, intercept=-2.032
    ),
    naturalness=LogisticModel(
        {"added_surprisal": -0.473, "contradiction": -0.203}, intercept=0.925
    ),
    min_probability=0.57,
)
"""Fitted by benchmarks/judge.py. A change here or in the features needs a new `DEFAULT_JUDGE`."""
