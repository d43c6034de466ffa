"""Varied neutral phrases, so that a model learns their form and not one list."""

from functools import cache
from importlib.resources import files

from textattack_dala.edits.kinds.phrase import Phrase
from textattack_dala.storage.bugs import Rule


@cache
def load_phrase_rules() -> tuple[Rule, ...]:
    """Return a rule for each phrase of phrases.txt, at each end of a text that it suits."""
    rules, section = [], ""
    for line in files(__package__).joinpath("phrases.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            for phrase in map(str.strip, line.split("|")):
                rules += _build_rules(phrase, section)
    return tuple(rules)


def _build_rules(phrase: str, section: str) -> list[Rule]:
    if section == "either":
        return [
            *_build_rules(f"{phrase[0].upper()}{phrase[1:]},", "opening"),
            *_build_rules(f", {phrase}", "closing"),
        ]
    is_opening = section == "opening"
    return [Rule(operation="prepend" if is_opening else "append", kind=Phrase.name, new=phrase)]
