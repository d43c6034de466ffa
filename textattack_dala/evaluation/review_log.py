"""Resolve the choices on one finding to a verdict, and migrate the entries of format 1.

A run stores every choice ever made, so merging is a set union: it is idempotent and does not depend
on the order of the files. The page's reviews.js implements `resolve_choices` too.
"""

from collections.abc import Iterable
from typing import NamedTuple

from textattack_dala.storage.review_files import Choice, Format1Entry, Format1Source, Verdict


class Review(NamedTuple):
    """The effective verdict on one finding."""

    verdict: Verdict
    sampled: bool
    has_conflict: bool


def get_current_choices(choices: Iterable[Choice]) -> list[Choice]:
    """Return the `choices` of one finding that are neither undone nor replaced."""
    active = [choice for choice in choices if not choice.undone]
    replaced_ids = {choice_id for choice in active for choice_id in choice.replaces}
    return [choice for choice in active if choice.id not in replaced_ids]


def get_precedence(choice: Choice) -> tuple[int, bool, bool]:
    """Rank concurrent choices by time. In format 1, localStorage entries rank lowest."""
    return choice.time, choice.format_1_source != "browser", choice.verdict == "reject"


def resolve_choices(choices: Iterable[Choice]) -> Review | None:
    """Return the effective verdict of one finding's choices, or None if it has none."""
    current = [choice for choice in get_current_choices(choices) if choice.verdict]
    latest = max(current, key=get_precedence, default=None)
    if latest is None or latest.verdict is None:
        return None
    return Review(
        verdict=latest.verdict,
        sampled=any(choice.sampled for choice in current),
        has_conflict=any(choice.verdict != latest.verdict for choice in current),
    )


def migrate_entry(
    entry: Format1Entry, source: Format1Source, stored_choices: Iterable[Choice] = ()
) -> Choice:
    """Convert a format 1 entry, which replaces the `stored_choices` of earlier format 1 files.

    A format 1 file also repeats the reviews that its page embedded. The ID depends on the content
    alone, so such a copy merges as a choice that the run already stores. A format 1 reviews.json
    has no history by which to recognise a stale copy, so its verdicts are never replaced.
    """
    replaced = [
        choice
        for choice in get_current_choices(stored_choices)
        if choice.format_1_source in ("file", "browser")
    ]
    return Choice(
        **entry.model_dump(exclude={"sampled"}),
        sampled=entry.sampled or any(choice.sampled for choice in replaced),
        id=f"{entry.finding}-{entry.verdict or 'clear'}-{int(entry.sampled)}",
        format_1_source=source,
        replaces=[choice.id for choice in replaced],
    )
