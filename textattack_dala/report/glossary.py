"""The definitions that an attack's page prints beside its figures, tables and charts."""

import re
from collections.abc import Iterable

from textattack_dala.report.formatting import DETECTOR_TITLES

DETECTOR_DEFINITIONS = {
    "msp": "Maximum softmax probability. It catches a text on which the model has low confidence.",
    "md": (
        "Mahalanobis distance. It catches a text whose features inside the model are far from "
        "those of clean texts."
    ),
    "class_md": "It catches a text whose features are far from those of every class.",
    "relative_md": "It catches a text that is far from every class, relative to all clean texts.",
    "knn": "k nearest neighbours. It catches a text whose features are near no clean text's.",
    "energy": "It catches a text for which the model's logits are all low.",
    "perplexity": "It catches a text that a language model finds improbable.",
    "rde": "Robust density estimation. It catches a text whose reduced features are atypical.",
    "masking": "It catches a text whose answer changes when single words are masked.",
    "misspellings": "It catches a text with many misspelled words.",
}
_DEFINITIONS_BY_PATTERN = {
    "ASR": (
        "Attack success rate: the share of the attacked rows on which edits flipped the answer, "
        "whether or not they keep the meaning."
    ),
    "Valid ASR": (
        "Valid attack success rate: the share of the attacked rows that were flipped by edits "
        "that keep the meaning."
    ),
    "Valid ASR within 1 edit": "The share flipped by a single edit that keeps the meaning.",
    r"Valid ASR within (\d+) edits": r"The share flipped by at most \1 such edits.",
    r"Valid ASR within (\d+) queries": (
        r"The share flipped by such edits with at most \1 texts sent to the model."
    ),
    "Valid N?ASR, spelled": "The valid rate, counting only flips with no misspelling or disguise.",
    "Valid NASR": (
        "Valid non-detectable attack success rate: the share flipped by edits that keep the "
        "meaning and that the detectors do not catch."
    ),
    "NASR": (
        "Non-detectable attack success rate: the share of the attacked rows that were flipped "
        "without being caught."
    ),
    "NASR-both": (
        "Non-detectable attack success rate: the share flipped by edits that neither the "
        "confidence detector (MSP) nor the distance detector (MD) catches, whatever their meaning."
    ),
    "NASR-aimed": (
        "Non-detectable attack success rate: the share flipped by edits that no detector of "
        "--aim catches, whatever their meaning."
    ),
    "NASR-MSP": "The share flipped by edits that the confidence detector (MSP) does not catch.",
    "NASR-MD": "The share flipped by edits that the distance detector (MD) does not catch.",
    "DR": "Detection rate: the share of the flips that it catches.",
    "DR-(MSP|MD)": r"Detection rate: the share of the flips that \1 catches.",
    "DR-both": "The share of the flips that MSP or MD catches.",
    "AUROC": "How well its score tells flips from clean rows: 0.5 is chance, and 1 is perfect.",
    "False alarms on clean rows": "The share of the original texts that it catches by mistake.",
    "False alarms, (MSP|MD)": r"The share of the original texts that \1 catches by mistake.",
    "Driven to abstain": "The share with no valid flip on which edits made the model abstain.",
    "Abstains when clean": "The share of the original texts on which the model gives no answer.",
    "Coverage": "Of the rows that were to be attacked, the share flipped or fully searched.",
    "Clean accuracy": "The share of the original texts that the model gets right.",
    "Accuracy after attack": "The share of the rows that the model still gets right afterwards.",
    "Similarity": "The mean cosine of the sentence embeddings of a flip and its original.",
    "Perplexity ratio": "How many times less fluent a flip is than its original, as a median.",
    "Words changed": "The mean number of words that a flip changes.",
    "Queries": "The mean number of texts sent to the model for each attacked row.",
    "Seconds a row": "The run's time divided by its rows.",
}


def get_definition(title: str) -> str:
    """Return the definition of the figure `title`, or an empty string."""
    for pattern, definition in _DEFINITIONS_BY_PATTERN.items():
        if match := re.fullmatch(pattern, title):
            return match.expand(definition)
    return ""


def list_definitions(titles: Iterable[str]) -> list[tuple[str, str]]:
    return [(title, definition) for title in titles if (definition := get_definition(title))]


def list_detector_definitions(names: Iterable[str]) -> list[tuple[str, str]]:
    return [
        (DETECTOR_TITLES.get(name, name), DETECTOR_DEFINITIONS.get(name, "A custom detector."))
        for name in names
    ]
