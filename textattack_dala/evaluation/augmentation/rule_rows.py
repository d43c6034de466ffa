"""Apply a run's rules to training rows of every class, so that no rule predicts a class."""

import random
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from textattack_dala.domain.edit import Edits
from textattack_dala.evaluation.augmentation.keywords import KIND_WEIGHTS
from textattack_dala.evaluation.augmentation.source_run import SourceRun
from textattack_dala.evaluation.augmentation.training_rows import TrainingRow
from textattack_dala.evaluation.bugs.rules import RuleApplier, has_sampler
from textattack_dala.storage.bugs import Rule

MAX_ATTEMPT_COUNT = 8


class RuleSchedule:
    """Each class cycles through the same rules, so each rule gets the same share of every class.

    Three cycles take turns: the bugs' own rules, the rules merged into them, and each perturbation
    that caused any flip. Rules for one word apply wherever the word occurs.
    """

    def __init__(self, run: SourceRun, applier: RuleApplier, generator: random.Random) -> None:
        self.applier, self.generator = applier, generator
        primary_rules = [bug.rule for bug in run.bugs]
        merged_rules = [merged.rule for bug in run.bugs for merged in bug.merged_rules]
        general_rules = [
            Rule(operation="perturb", kind=kind) for kind in run.flip_counts if has_sampler(kind)
        ]
        groups = [  # `KeywordSpeller` covers the spelling errors.
            [rule for rule in dict.fromkeys(rules) if rule.kind not in KIND_WEIGHTS]
            for rules in (primary_rules, merged_rules, general_rules)
        ]
        self.word_rules = list(
            dict.fromkeys(rule for rules in groups for rule in rules if rule.old)
        )
        self.groups = [
            rules for group in groups if (rules := [rule for rule in group if not rule.old])
        ]
        self._cycles: dict[tuple[str, ...], list[deque[Rule]]] = defaultdict(
            lambda: [deque(generator.sample(rules, len(rules))) for rules in self.groups]
        )

    def draw_edits(self, row: TrainingRow, count: int) -> list[Edits]:
        """Return up to `count` applications of the rules to `row`."""
        return list(islice(self._generate_edits(row, count), count))

    def _generate_edits(self, row: TrainingRow, count: int) -> Iterator[Edits]:
        cycles, lower_case_text = self._cycles[row.label], "\n".join(row.text).lower()
        word_rules = [rule for rule in self.word_rules if rule.old in lower_case_text]
        self.generator.shuffle(word_rules)
        yield from self._apply_first(word_rules, row)
        for index in range(count if cycles else 0):
            cycle = cycles[index % len(cycles)]
            for _ in range(min(len(cycle), MAX_ATTEMPT_COUNT)):
                cycle.rotate()
                if edits := self._apply_first([cycle[0]], row):
                    yield from edits
                    break

    def _apply_first(self, rules: Sequence[Rule], row: TrainingRow) -> list[Edits]:
        """Return the edits of the first of `rules` that changes `row`, or an empty list."""
        options = (self.applier.draw_edits(rule, row.text, self.generator) for rule in rules)
        return list(islice(filter(None, options), 1))
