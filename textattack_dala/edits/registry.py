"""The built-in edit kinds by name. Reading it imports no model library.

To add a kind, add a module to `edits/kinds/` that defines a subclass of `EditKind` with a `name`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from textattack_dala.edits import kinds
from textattack_dala.edits.base import EditKind, KindContext
from textattack_dala.edits.discovery import discover_subclasses
lazy from textattack_dala.edits.language import ENGLISH, Language, get_language

type KindPredicate = Callable[[type[EditKind]], bool]


@cache
def get_kind_classes() -> Mapping[str, type[EditKind]]:
    """Return the concrete kinds that the modules of `edits/kinds/` define, by `sort_key`."""
    return discover_subclasses(kinds, EditKind)  # type: ignore[type-abstract]


def get_kind_names(predicate: KindPredicate = lambda _: True) -> tuple[str, ...]:
    """Return the names of the built-in kinds that satisfy `predicate`, in order."""
    return tuple(name for name, kind in get_kind_classes().items() if predicate(kind))


def get_kind_class(name: str) -> type[EditKind]:
    """Return the built-in kind `name` or, for a user's kind, `EditKind` with its defaults."""
    return get_kind_classes().get(name, EditKind)


def has_misspelling(kind_names: Iterable[str]) -> bool:
    return any(get_kind_class(name).is_misspelling for name in kind_names)


def sort_misspellings_first(kind_names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(kind_names, key=lambda name: not get_kind_class(name).is_misspelling))


def supports_language(name: str, language: Language) -> bool:
    kind = get_kind_class(name)
    if kind.is_english_only:
        return language.code == ENGLISH
    return language.has_spelling_rules or not kind.is_language_dependent


def build_kind(name: str, context: KindContext) -> EditKind:
    return get_kind_classes()[name].from_context(context)


def build_certified_kinds(language: Language | None = None) -> dict[str, EditKind]:
    """Build the kinds that have a certificate and need no model. `language` defaults to English.

    Misspellings come first: an edit of unknown kind is assigned the first kind that certifies it.
    """
    context = KindContext(language or get_language(ENGLISH))
    names = get_kind_names(lambda kind: kind.has_certificate() and not kind.needs_states)
    return {
        name: build_kind(name, context)
        for name in sort_misspellings_first(names)
        if supports_language(name, context.language)
    }
