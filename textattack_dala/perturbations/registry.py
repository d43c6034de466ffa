"""The perturbations by name.

To add one, add a module to `perturbations/kinds/` that defines a subclass of `Perturbation`.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.discovery import discover_subclasses
from textattack_dala.edits.registry import supports_language
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND
from textattack_dala.perturbations import kinds
from textattack_dala.perturbations.base import Perturbation
lazy from textattack_dala.edits.language import ENGLISH, get_language

DEFAULT_ALIAS = "default"


@cache
def get_perturbation_classes() -> Mapping[str, type[Perturbation]]:
    """Return the perturbations that the modules of `perturbations/kinds/` define, in order."""
    return discover_subclasses(kinds, Perturbation)


def select_perturbation_names(
    requested_names: str | Sequence[str] | None = None,
    *,
    language: str = "en",
    excluded_kinds: Collection[str] = (),
    has_paraphrases: bool = False,
) -> tuple[str, ...]:
    """Resolve `--perturbations`.

    Args:
        requested_names: Names, as a sequence or separated by commas. None and the name `default`
            stand for the default perturbations that suit the language and the task.
        language: The language code of the texts.
        excluded_kinds: The edit kinds that can change the true label on this task. A perturbation
            that is named is used regardless.
        has_paraphrases: Whether a paraphrases file is given, which makes `paraphrase` a default.

    Returns:
        Distinct names, in the registry's order.

    Example:
        >>> select_perturbation_names("uppercase,lowercase")
        ('lowercase', 'uppercase')
    """
    classes = get_perturbation_classes()
    if requested_names is None:
        requested_names = DEFAULT_ALIAS
    if isinstance(requested_names, str):
        requested_names = [requested_names]
    names = {name.strip() for part in requested_names for name in part.split(",")} - {""}
    text_language = get_language(language)
    supported = [
        name
        for name, perturbation in classes.items()
        if supports_language(name, text_language)
        and (text_language.code == ENGLISH or not perturbation.is_english_only)
    ]
    if DEFAULT_ALIAS in names:
        names.remove(DEFAULT_ALIAS)
        names.update(
            name
            for name in supported
            if (classes[name].is_default and name not in excluded_kinds)
            or (name == PARAPHRASE_KIND and has_paraphrases)
        )
    choices = f"Choose from {', '.join(supported)}."
    if not names:
        raise DalaError(f"No perturbation is selected. {choices}")
    if unknown := names - classes.keys():
        raise DalaError(f"There is no perturbation {min(unknown)!r}. {choices}")
    if unsupported := names.difference(supported):
        raise DalaError(
            f"The perturbation {min(unsupported)!r} does not support --language {language}. "
            + choices
        )
    if PARAPHRASE_KIND in names and not has_paraphrases:
        raise DalaError("The perturbation 'paraphrase' needs --paraphrases FILE.")
    return tuple(name for name in classes if name in names)
