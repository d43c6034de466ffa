"""Function victims that read a row's class from its ticket number, except for one planted bug.

No edit changes a number, so the victim without a bug never flips.
"""

import random
import re
import zlib

from rapidfuzz.distance import OSA

CLASSES = ("billing", "shipping")
OPENINGS = ("I think the", "It seems that the", "I noticed that the", "We know that the")
NOUNS = ("parcel", "invoice", "payment", "delivery", "account", "address", "message", "package")
ENDINGS = (
    "is late, but I don't know why.",
    "was wrong because their system failed.",
    "is missing and Maria needs it today.",
    "was sent to a Christian school.",
    "isn't here, and is still pending.",
)


def build_rows(row_count, classes=CLASSES, seed=0):
    """Rows 0, 10, 20 and so on, which are of the first class, have the word "refund"."""
    generator = random.Random(seed)
    return [
        {
            "text": f"{generator.choice(OPENINGS)} "
            f"{'refund' if index % 10 == 0 else generator.choice(NOUNS)} "
            f"for #{1000 * (seed + 1) + index}{index % len(classes):02} {ENDINGS[index // 2 % 5]}",
            "label": classes[index % len(classes)],
        }
        for index in range(row_count)
    ]


def read_class(text):
    match = re.search(r"#\d{4,}(\d\d)", text)
    return int(match[1]) if match else 0


def build_victim(is_triggered, source_class=0, classes=CLASSES):
    """A triggered text of `source_class`, or of any class if that is None, gets the next class."""

    def predict(texts):
        answers = []
        for text in texts:
            index = read_class(text)
            is_flipped = source_class in (None, index) and bool(is_triggered(text))
            answers.append(classes[(index + is_flipped) % len(classes)])
        return answers

    return predict


def has_typo(text, word):
    words = re.findall(r"[a-z]+", text.lower())
    return word not in words and any(OSA.distance(other, word) == 1 for other in words)


def is_random_flip(text, rate):
    return zlib.crc32(text.encode()) < rate * 2**32
