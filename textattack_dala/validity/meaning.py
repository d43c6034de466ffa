"""Models that say whether two sentences mean the same."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import torch
from transformers import AutoModelForSequenceClassification

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.goal import compute_logit_margin
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.instruction import InstructionModel
from textattack_dala.inference.loading import is_classifier, load_auxiliary_model, load_config
from textattack_dala.inference.prompts import Prompt
from textattack_dala.validity.passages import PassagePair

EQUIVALENCE_PROMPT = Prompt(
    "Sentence 1: {first}\nSentence 2: {second}\n"
    "Do these two sentences mean exactly the same thing?\nOPTIONS:\n- yes\n- no",
    ("no", "yes"),
    ("first", "second"),
)


class MeaningModel(Protocol):
    @property
    def min_margin(self) -> float:
        """The lowest margin of an equivalent pair. docs/results.md has precision and recall."""

    def compute_margins(self, pairs: Sequence[PassagePair]) -> list[float]:
        """Return each pair's logit margin in favour of equivalence."""


class EntailmentMeaningModel:
    """Each sentence must entail the other."""

    min_margin = 2.5

    def __init__(self, name: str) -> None:
        self.classifier = Classifier.build_low_precision_model(
            *load_auxiliary_model(AutoModelForSequenceClassification, name, int8=True)
        )
        self.entailment_index = _find_entailment_index(name)

    def compute_margins(self, pairs: Sequence[PassagePair]) -> list[float]:
        logits = self.classifier.compute_logits([*pairs, *(pair[::-1] for pair in pairs)])
        margins = compute_logit_margin(logits, torch.full((len(logits),), self.entailment_index))
        return margins.view(2, -1).amin(dim=0).tolist()


class PromptedMeaningModel:
    """An instruction model's answer to `EQUIVALENCE_PROMPT`. Such models are biased to yes."""

    min_margin = 3.5

    def __init__(self, name: str) -> None:
        self.model = InstructionModel(name, EQUIVALENCE_PROMPT, int8=True)

    def compute_margins(self, pairs: Sequence[PassagePair]) -> list[float]:
        return self.model.compute_logits(pairs).diff()[:, 0].tolist()


def _find_entailment_index(name: str) -> int:
    for index, label in load_config(name).id2label.items():
        if label.casefold() == "entailment":
            return int(index)
    raise DalaError(f"{name} cannot guard: it has no class called entailment.")


def check_guard(name: str) -> None:
    """Raise `DalaError` if the classifier `name` has no entailment class. Loads no weights."""
    if is_classifier(name):
        _find_entailment_index(name)


@cache
def load_meaning_model(name: str) -> MeaningModel:
    return EntailmentMeaningModel(name) if is_classifier(name) else PromptedMeaningModel(name)


def check_same_meaning(
    name: str, pairs: Sequence[PassagePair], min_margin: float | None = None
) -> list[bool]:
    if not pairs:
        return []
    model = load_meaning_model(name)
    return [margin >= (min_margin or model.min_margin) for margin in model.compute_margins(pairs)]


def is_same_model(first: str, second: str) -> bool:
    """Compare the last path components, so that a local copy or a mirror matches too."""
    return Path(first).name.casefold() == Path(second).name.casefold()
