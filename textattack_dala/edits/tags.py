"""Edit tags, which name the adapter's rows in a kit.

| Tag | Result |
|---|---|
| Emitted by a built-in kind but not in its `tags` | Error |
| Stored in the kit but in no kind's `tags` or `retired_tags` | Error |
| Declared but not stored, in an older kit | The row of the kind's empty tag, or else zero |
| Emitted by a user's kind, on which no kit is trained | Zero row |
"""

from collections.abc import Iterable

from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.base import Candidate, EditKind, format_full_tag
from textattack_dala.edits.registry import get_kind_classes


def check_emitted_tags(kind: EditKind, candidates: Iterable[Candidate]) -> None:
    """Raise `ValueError` if a built-in `kind` emitted a tag that it does not declare.

    That is a bug, so it stops the run, whereas a `DalaError` would fail only the row.
    """
    if kind.name not in get_kind_classes():
        return
    if undeclared_tags := {candidate.tag for candidate in candidates}.difference(kind.tags):
        raise ValueError(
            f"Edit kind {kind.name!r} emitted the tag {min(undeclared_tags)!r}, which is not in "
            f"{type(kind).__name__}.tags."
        )


def check_stored_tags(stored_tags: Iterable[str]) -> None:
    """Raise `DalaError` if a kit's `stored_tags` include one that no built-in kind declares."""
    known_tags = {
        format_full_tag(name, tag)
        for name, kind in get_kind_classes().items()
        for tag in (*kind.tags, *kind.retired_tags)
    }
    if unknown_tags := set(stored_tags) - known_tags:
        raise DalaError(
            f"The kit's edit_tags include {min(unknown_tags)!r}, which this version does not know "
            f"({len(unknown_tags)} unknown in all). Upgrade textattack-dala, refit the kit with "
            "`dala fit`, or pass --no-adapter."
        )
