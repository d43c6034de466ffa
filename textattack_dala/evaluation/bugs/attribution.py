"""Find the edit that is responsible for a flip with several edits."""

from collections.abc import Sequence

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edits, apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.answers import AnswerCache
from textattack_dala.evaluation.bugs.inputs import BugFlip, RowPool
from textattack_dala.evaluation.bugs.rules import WORD_KINDS


def isolate_edits(
    flips: Sequence[BugFlip], pool: RowPool, cache: AnswerCache, max_query_count: int
) -> list[Edits]:
    """Return, for each of `flips`, the smallest subset of its edits that bisection finds to flip.

    Bisection stops where neither half flips alone. When `max_query_count` is too small for all,
    the earlier flips are bisected.
    """
    rows = [pool.rows[pool.positions[flip.source_index]] for flip in flips]
    subsets = [_split_edits(row.text, flip.edits) for row, flip in zip(rows, flips, strict=True)]
    pending = []
    for index, (flip, edits) in enumerate(zip(flips, subsets, strict=True)):
        is_pruned = flip.perturbation is None and len(flip.edits) > 1  # An attack prunes its edits.
        query_count = 2 * (len(edits) - 1).bit_length()
        if not is_pruned and 0 < query_count <= max_query_count:
            max_query_count -= query_count
            pending.append(index)
    while pending:
        halves = [
            (index, half, apply_edits(rows[index].text, half))
            for index in pending
            for half in _split_in_half(subsets[index])
        ]
        cache.fetch_answers(text for _, _, text in halves)
        flipping_halves = {
            index: half
            for index, half, text in halves
            if set(cache.answers[text].list_flipped_heads(rows[index])) & set(flips[index].heads)
        }
        for index, half in flipping_halves.items():
            subsets[index] = half
        pending = [index for index, half in flipping_halves.items() if len(half) > 1]
    return subsets


def _split_edits(text: Text, edits: Edits) -> Edits:
    """Split each edit that rewrites a whole text into one edit for each word."""
    return tuple(
        part._replace(kind=edit.kind)
        for edit in edits
        for part in (
            diff_texts(text, apply_edits(text, [edit]))
            if edit.kind in WORD_KINDS and len(edit.removed(text).split()) > 1
            else [edit]
        )
    )


def _split_in_half(edits: Edits) -> tuple[Edits, Edits]:
    return edits[: len(edits) // 2], edits[len(edits) // 2 :]
