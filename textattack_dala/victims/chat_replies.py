"""Extract a class from the text of a language model's reply."""

import re
from collections.abc import Sequence
from typing import NamedTuple

NEGATION = r"not|no|non|never|neither|nor|hardly|cannot|far from|\w+n t"
_REASONING_BLOCK = re.compile(r"(?s)\A.*</think(?:ing)?>|<think(?:ing)?>.*")
"""Some chat templates emit the opening tag themselves, and a truncated block has no closing tag."""


class Reply(NamedTuple):
    text: str
    is_truncated: bool


def strip_reasoning(text: str) -> str:
    return _REASONING_BLOCK.sub("", text).strip()


def extract_answer(reply: Reply, answers: Sequence[str]) -> str | None:
    """Return the reply without its reasoning, or None if it was truncated before an answer."""
    text = strip_reasoning(reply.text)
    if not reply.is_truncated:
        return text
    # In a truncated reply, the text after a bare class name is only an explanation.
    first_sentence, *rest = re.split(r"[.!\n]", text, maxsplit=1)
    return (
        first_sentence
        if rest and _normalise_words(first_sentence) in map(_normalise_words, answers)
        else None
    )


def _normalise_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def parse_answer(reply: str, answers: Sequence[str]) -> int | None:
    """Return the index of the only class that `reply` names, or None.

    A name must match whole words, with no negation earlier in its clause.
    """
    classes = {_normalise_words(answer): index for index, answer in enumerate(answers)}
    class_pattern = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
    class_indices: set[int | None] = set()
    for clause in map(_normalise_words, re.split(r"[,;:!?\n]|\.(?!\w)|\bbut\b", reply)):
        is_negated = False
        for match in re.finditer(rf"\b(?:({class_pattern})|{NEGATION})\b", clause):
            if match[1]:
                class_indices.add(None if is_negated else classes[match[1]])
            else:
                is_negated = True
    return class_indices.pop() if len(class_indices) == 1 else None
