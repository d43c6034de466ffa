"""Tasks on which the form of a text is its label, so that some harmless edits are not."""

import re
from collections.abc import Iterable

from textattack_dala.edits.registry import KindPredicate, get_kind_names, sort_misspellings_first

_EXCLUSION_RULES: dict[str, KindPredicate] = {
    r"acceptab(?:le|ility)|grammatical(?:ity|ly)?|grammar|(?:mis)?spel(?:ling|led|t)s?|typos?"
    r"|(?:well|ill|mal)formed|gibberish|(?:dis)?fluen(?:t|cy)": lambda kind: kind.is_misspelling,
    r"formal(?:ity)?|polite(?:ness)?": lambda kind: kind.changes_formality,
}
"""Class name patterns, and the edit kinds that each excludes."""
_NEGATING_PREFIX = r"(?:un|in|im|non|not)?"
_QUALIFIERS = frozenset(
    {"is", "has", "no", "not", "non", "very", "somewhat", "slightly", "mild", "semi", "label"}
    | {"class", "text", "sentence", "language", "tone", "style", "register", "error", "errors"}
    | {"mistake", "mistakes", "correct", "incorrect", "good", "bad", "high", "low", "word"}
)
"""Words that leave a class name about form: `not_formal`, `spelling_error`."""
MAX_OTHER_CLASSES = 3
"""Such as `neutral` and `clean`. With more, one form class is a topic among others."""


def find_excluded_kinds(label_names: Iterable[str]) -> tuple[str, ...]:
    """Return the edit kinds that can change the true answer, by whole class names.

    `formal` is about form. `formal_complaint` and `affluent` are not.
    """
    stems = [_remove_qualifiers(name) for name in label_names]
    excluded_kinds: tuple[str, ...] = ()
    for pattern, predicate in _EXCLUSION_RULES.items():
        class_pattern = re.compile(f"{_NEGATING_PREFIX}(?:{pattern})")
        match_count = sum(bool(class_pattern.fullmatch(stem)) for stem in stems)
        if match_count and len(stems) - match_count <= max(MAX_OTHER_CLASSES, match_count):
            excluded_kinds = get_kind_names(predicate)
    return sort_misspellings_first(excluded_kinds)


def _remove_qualifiers(label_name: str) -> str:
    """Join, in lower case, the non-qualifier words of a snake_case, camelCase or spaced name."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label_name).casefold())
    return "".join(word for word in words if word not in _QUALIFIERS)
