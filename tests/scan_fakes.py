"""Rows and function victims whose flip rates are known exactly."""

from itertools import product

from textattack_dala import api

NOUNS = ("film", "story", "script", "music", "ending", "dialogue")
ADVERBS = ("really", "truly", "rather", "simply", "clearly")
ROWS = [
    {"text": f"the {noun} was {adverb} {adjective}", "label": label, "topic": noun}
    for noun, adverb, (adjective, label) in product(
        NOUNS, ADVERBS, [("wonderful", "positive"), ("dreadful", "negative")]
    )
]


def classify_text(text):
    return "positive" if "wonderful" in text.lower() else "negative"


def predict_any_case(texts):
    return list(map(classify_text, texts))


def predict_lower_case(texts):
    """Upper case flips every positive row, and no negative one."""
    return ["positive" if "wonderful" in text else "negative" for text in texts]


def predict_labels(texts):
    """A multi-label head. Upper case hides `praise`, and leaves `cinema` alone."""
    return [
        {
            "praise": 0.9 if "wonderful" in text else 0.2,
            "cinema": 0.8 if "film" in text.lower() else 0.2,
            "threat": 0.1,
        }
        for text in texts
    ]


def run_scan(model, out, perturbations="uppercase", data=ROWS, **options):
    return api.scan(model, data, out=out, perturbations=perturbations, **options)
