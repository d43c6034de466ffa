"""Resolve --edits, or a preset's edit kinds, for a task and a language."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.user_code import instantiate_user_class
from textattack_dala.edits import EditKind, build_certified_kinds
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.edits.registry import get_kind_names, supports_language
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.validity.certificates import Certificates
from textattack_dala.validity.form_tasks import find_excluded_kinds

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EditSelection:
    """The edit kinds of a run. The search and the grader share it."""

    names: tuple[str, ...]
    """The kinds that the search uses: built-in ones in registry order, then custom ones."""
    requested_count: int
    """The number of kinds before those that do not suit the task or language were removed."""
    certificates: Certificates
    """Holds the instances of the built-in certified kinds and of the custom kinds."""
    excluded_kinds: tuple[str, ...]
    """The kinds that can change the true label on this task, and that were not named."""
    paraphrases: Paraphrases | None = None
    """The source of the kind `paraphrase`, if that is in `names`."""


def select_edit_kinds(
    context: VictimContext,
    preset_kinds: Sequence[str],
    edits: Sequence[str | EditKind] | None = None,
    paraphrases: Paraphrases | None = None,
) -> EditSelection:
    """Select `edits` or, if it is None, those `preset_kinds` that suit the task and language."""
    names, custom_kinds = _parse_edit_kinds(preset_kinds if edits is None else edits)
    if paraphrases is None and Paraphrase.name in names:
        raise DalaError(
            "paraphrase edits need --paraphrases FILE. `dala paraphrase` writes that file."
        )
    if paraphrases is not None and Paraphrase.name not in names:
        logger.warning("--paraphrases is not used, because --edits does not include paraphrase.")
        paraphrases = None
    language, explicit_names = context.language, () if edits is None else names
    if unsupported := [name for name in explicit_names if not supports_language(name, language)]:
        *others, last = get_kind_names(lambda kind: not kind.is_english_only)
        raise DalaError(
            f"{unsupported[0]} edits are English. Choose from {', '.join(others)} and {last}."
        )
    excluded = [
        name for name in find_excluded_kinds(context.label_names) if name not in explicit_names
    ]
    return EditSelection(
        tuple(name for name in names if name not in excluded and supports_language(name, language)),
        len(names),
        Certificates(build_certified_kinds(language) | custom_kinds),
        tuple(excluded),
        paraphrases,
    )


def _parse_edit_kinds(edits: Sequence[str | EditKind]) -> tuple[list[str], dict[str, EditKind]]:
    """Return all the names, and the custom kinds by name."""
    specs = [part.strip() for part in edits.split(",")] if isinstance(edits, str) else edits
    kinds = [
        instantiate_user_class(str(spec), EditKind, "--edits") if ".py:" in str(spec) else spec
        for spec in specs
    ]
    custom_kinds = {kind.name: kind for kind in kinds if not isinstance(kind, str)}
    names, built_in_names = [kind for kind in kinds if isinstance(kind, str)], get_kind_names()
    if conflicts := custom_kinds.keys() & built_in_names:
        raise DalaError(f"Your own kind of edit needs another `name` than {min(conflicts)!r}.")
    if (unknown := [name for name in names if name not in built_in_names]) or not kinds:
        problem = f"There is no kind of edit {unknown[0]!r}" if unknown else "No edits are named"
        raise DalaError(f"{problem}. Choose from {', '.join(built_in_names)}.")
    return [*(name for name in built_in_names if name in names), *custom_kinds], custom_kinds
