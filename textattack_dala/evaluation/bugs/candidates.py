"""Collect the rules that a run's flips suggest."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from more_itertools import map_reduce, roundrobin, take

from textattack_dala.domain.edit import Edits
from textattack_dala.evaluation.bugs.answers import AnswerCache
from textattack_dala.evaluation.bugs.attribution import isolate_edits
from textattack_dala.evaluation.bugs.generalisation import derive_rules, find_variant_rule
from textattack_dala.evaluation.bugs.inputs import BugFlip, HeadClass, RowPool
from textattack_dala.evaluation.bugs.rules import RuleApplier, has_sampler
from textattack_dala.storage.bugs import Rule

MAX_FLIPS_PER_KIND = 1_000
MAX_JOINT_EDIT_COUNT = 4
"""A flip that needs more edits than this suggests no rule for a single one of them."""


@dataclass
class RuleSuggestion:
    """The evidence that made a rule a candidate.

    Attributes:
        position: The row from which the rule was derived. Its measurement excludes that row.
        edits: The rule's flip on that row, or None if it needed other edits too.
        classes: The classes of that row that flipped.
        support: The number of flips of each class. One that needs `n` edits counts `1 / n`.
    """

    position: int
    edits: Edits | None
    classes: list[HeadClass]
    support: dict[HeadClass, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def total_support(self) -> float:
        return sum(self.support.values())


def collect_suggestions(
    flips: Iterable[BugFlip],
    pool: RowPool,
    applier: RuleApplier,
    cache: AnswerCache,
    max_query_count: int,
) -> dict[Rule, RuleSuggestion]:
    """Attribute a sample of `flips` to their edits, and generalise those into rules."""
    sampled_flips = _sample_flips(flips, pool)
    subsets = isolate_edits(sampled_flips, pool, cache, max_query_count)
    suggestions: dict[Rule, RuleSuggestion] = {}
    for flip, edits in zip(sampled_flips, subsets, strict=True):
        position = pool.positions[flip.source_index]
        text, classes = pool.rows[position].text, pool.list_classes(position, flip.heads)
        flipping_edits: dict[Rule, Edits] = {}
        for edit in edits if len(edits) <= MAX_JOINT_EDIT_COUNT else ():
            for rule in derive_rules(applier, text, edit):
                flipping_edits[rule] = edits
        whole_rules = [find_variant_rule(applier, text, flip.edits)]
        if flip.perturbation is None:  # A scan has already measured each perturbation as a whole.
            kinds = dict.fromkeys(edit.kind for edit in flip.edits)
            whole_rules += [
                Rule(operation="perturb", kind=kind) for kind in kinds if has_sampler(kind)
            ]
        for rule in filter(None, whole_rules):
            flipping_edits[rule] = flip.edits
        for rule, rule_edits in flipping_edits.items():
            is_sole_cause = len(rule_edits) == 1
            suggestion = suggestions.setdefault(
                rule, RuleSuggestion(position, rule_edits if is_sole_cause else None, classes)
            )
            for head_class in classes:
                suggestion.support[head_class] += 1 / len(rule_edits)
    return suggestions


def _sample_flips(flips: Iterable[BugFlip], pool: RowPool) -> list[BugFlip]:
    """Alternate between the kinds and, within each, between the classes."""

    def get_position(flip: BugFlip) -> int:
        return pool.positions[flip.source_index]

    def interleave_classes(kind_flips: list[BugFlip]) -> list[BugFlip]:
        by_class = map_reduce(
            kind_flips, lambda flip: tuple(pool.list_classes(get_position(flip), flip.heads[:1]))
        )
        return take(MAX_FLIPS_PER_KIND, roundrobin(*by_class.values()))

    by_kind = map_reduce(sorted(flips, key=get_position), lambda flip: flip.edits[0].kind)
    return list(roundrobin(*map(interleave_classes, by_kind.values())))
