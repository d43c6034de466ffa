"""Match a file's labels to the victim's classes."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from textattack_dala.data.names import normalise_name
from textattack_dala.domain.errors import DalaError

_INTEGER = re.compile(r"([+-]?\d{1,9})(?:[.,]0*)?(?:[eE][+-]?0+)?")
NO_LABEL = frozenset({"", "-1", "nan"})
MAX_CACHED_LENGTH = 100


def normalise_label(value: object) -> str:
    """Return one key for 1, "1", 1.0 and " 1", and one for names that differ only in case."""
    text = "" if value is None else str(value)
    return _normalise_short_text(text) if len(text) <= MAX_CACHED_LENGTH else _normalise_text(text)


def _normalise_text(text: str) -> str:
    match = _INTEGER.fullmatch(text.strip())
    return str(int(match[1])) if match else normalise_name(text)


_normalise_short_text = lru_cache(4096)(_normalise_text)


def resolve_class_index(name: str, spellings: Sequence[Sequence[str]], option: str) -> int:
    matcher = LabelMatcher(spellings, {})
    index = matcher.match_label(name, option) if matcher.is_valid_label(name) else None
    if index is None:
        raise DalaError(f"{option} is {name!r}, but {matcher.describe_classes()}.")
    return index


class LabelMatcher:
    """`spellings` holds lists of names for the victim's classes, each in the victim's order.

    `ignored_label` marks an unlabelled row, unless it is a class.
    """

    def __init__(
        self,
        spellings: Sequence[Sequence[str]],
        label_map: Mapping[str, str],
        source_names: Sequence[str] = (),
        ignored_label: str | None = None,
    ) -> None:
        self.names = spellings[-1]
        self._unlabelled_keys = NO_LABEL | {normalise_label(ignored_label)}
        indices_by_name = {
            normalise_label(name): index for names in spellings for index, name in enumerate(names)
        }
        # Where the classes are named "1" to "5", a number is a name and never an id.
        has_numeric_names = all(_INTEGER.fullmatch(name) for name in spellings[0])
        ids = {str(index): index for index in range(len(self.names))}
        classes = indices_by_name if has_numeric_names else ids | indices_by_name
        if unknown := [name for name in label_map.values() if normalise_label(name) not in classes]:
            raise DalaError(f"--label-map names {unknown[0]!r}, but {self.describe_classes()}.")
        mapped = {
            normalise_label(label): classes[normalise_label(class_name)]
            for label, class_name in label_map.items()
        }
        self._classes = classes | mapped
        if all(normalise_label(name) in self._classes for name in source_names):
            source_ids = {
                str(index): self._classes[normalise_label(name)]
                for index, name in enumerate(source_names)
            }
            self._classes = classes | source_ids | mapped

    def is_class_name(self, value: object) -> bool:
        return normalise_label(value) in self._classes

    def get_indicator_names(self, column: str) -> list[str]:
        """Return the classes that 0 and 1 denote in a `column` named after one of two classes.

        In a column `toxic`, 1 means toxic whatever the victim's id for that class is.
        """
        if len(self.names) != 2 or not self.is_class_name(column):
            return []
        if any(_INTEGER.fullmatch(name) for name in (column, *self.names)):
            return []
        class_index = self._classes[normalise_label(column)]
        return [self.names[1 - class_index], self.names[class_index]]

    def is_valid_label(self, value: object) -> bool:
        return self.is_class_name(value) or normalise_label(value) in self._unlabelled_keys

    def match_label(self, value: object, location: str) -> int | None:
        """Return the victim's class index, or None for an unlabelled row."""
        key = normalise_label(value)
        if key not in self._classes and key not in self._unlabelled_keys:
            raise DalaError(
                f"{location} has the label {str(value)[:60]!r}, but {self.describe_classes()}. Map "
                "the file's labels with --label-map, as in `--label-map bad=0,good=1`."
            )
        return self._classes.get(key)

    def describe_classes(self) -> str:
        class_list = ", ".join(f"{index} ({name})" for index, name in enumerate(self.names))
        return f"the victim's classes are {class_list}"
