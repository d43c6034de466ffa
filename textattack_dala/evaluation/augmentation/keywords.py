"""Misspell the words that decide a training row's class.

A model with word features loses a word's evidence to any typo in it. Training rows repair that in
two ways: the model learns the typos as words, and it learns to rely on the rest of the text.
"""

import heapq
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from textattack_dala.domain.edit import Edit, Edits, has_overlap
from textattack_dala.domain.text import Document, Span, Word, match_case
from textattack_dala.evaluation.augmentation.source_run import SourceRun
from textattack_dala.evaluation.augmentation.training_rows import TrainingRow
from textattack_dala.evaluation.bugs.rules import RuleApplier

KIND_WEIGHTS = {"typo": 1.0, "misspelling": 0.25, "ocr": 0.25}
"""The spelling perturbations, with their shares of the misspelt words."""
SMOOTHING_ROW_COUNT, MIN_WORD_WEIGHT = 2, 1e-3
WORDS_PER_TYPO, MAX_TYPO_COUNT = 5, 20
RANDOM_ERROR_RATE = 0.25
MAX_CACHED_WORDS = 2**15


class KeywordSpeller:
    """Draws copies of a row in which its most predictive words are misspelt.

    `kinds` holds the spelling perturbations that flipped a row of the run. It may be empty.
    """

    def __init__(
        self,
        run: SourceRun,
        rows: Sequence[TrainingRow],
        applier: RuleApplier,
        generator: random.Random,
    ) -> None:
        self.applier, self.generator = applier, generator
        rules = run.list_rules()
        observed_kinds = run.flip_counts.keys() | {rule.kind for rule in rules}
        self.kinds = [kind for kind in KIND_WEIGHTS if kind in observed_kinds]
        self._bug_words = {rule.old for rule in rules if rule.kind in KIND_WEIGHTS}
        self._class_counts = Counter(row.label for row in rows)
        self._word_counts = Counter[str]()
        self._class_word_counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for row in rows if self.kinds else ():
            words = {word.text.lower() for word in Document(row.text).words}
            self._word_counts.update(words)
            self._class_word_counts[row.label].update(words)
        self._row_count = len(rows)
        self._used_counts = Counter[tuple[str, str, tuple[str, ...]]]()
        self._sort_spellings = lru_cache(MAX_CACHED_WORDS)(self._sort_spellings_randomly)

    def add_spelling_errors(
        self, row: TrainingRow, rule_edits: Sequence[Edits], copy_count: int
    ) -> list[Edits]:
        """Return `rule_edits`, then `copy_count` copies with misspelt keywords.

        Every copy also gets errors in random words. They act as dropout, without which a model
        overfits the words that all copies of a row repeat, and loses clean accuracy.
        """
        if not self.kinds:
            return list(rule_edits)
        spans = self.applier.get_editable_spans(row.text)
        words = [
            word
            for word in map(spans.document.words.__getitem__, spans.indexes)
            if self._list_kinds(word.text.lower())
        ]
        copies = [*rule_edits, *islice(self._generate_keyword_edits(row, words), copy_count)]
        return [(*edits, *self._generate_random_edits(row, words, edits)) for edits in copies]

    def _generate_random_edits(
        self, row: TrainingRow, words: Sequence[Word], edits: Edits
    ) -> Iterator[Edit]:
        for word in words:
            if self.generator.random() < RANDOM_ERROR_RATE and not any(
                has_overlap(Span(*word[1:]), edit.span) for edit in edits
            ):
                yield self._draw_edit(word, row)

    def _generate_keyword_edits(self, row: TrainingRow, words: Sequence[Word]) -> Iterator[Edits]:
        weights = [self._compute_weight(word.text.lower(), row.label) for word in words]
        max_weight = max(weights, default=0)
        weights = [
            max_weight if word.text.lower() in self._bug_words else weight
            for word, weight in zip(words, weights, strict=True)
        ]
        typo_count = min(math.ceil(len(words) / WORDS_PER_TYPO), MAX_TYPO_COUNT)
        while words:
            # Weighted sampling without replacement.
            keys = list(map(self.generator.expovariate, weights))
            indexes = heapq.nsmallest(typo_count, range(len(words)), key=keys.__getitem__)
            yield tuple(self._draw_edit(words[index], row) for index in sorted(indexes))

    def _compute_weight(self, word: str, label: tuple[str, ...]) -> float:
        """Return the pointwise mutual information of `word` and the class, times √recall."""
        joint_count, class_count = self._class_word_counts[label][word], self._class_counts[label]
        prior = class_count / self._row_count
        precision = (joint_count + SMOOTHING_ROW_COUNT * prior) / (
            self._word_counts[word] + SMOOTHING_ROW_COUNT
        )
        information = max(math.log(precision / prior), 0)
        return information * math.sqrt(joint_count / class_count) + MIN_WORD_WEIGHT

    def _list_kinds(self, word: str) -> list[str]:
        return [kind for kind in self.kinds if self._sort_spellings(word, kind)]

    def _sort_spellings_randomly(self, word: str, kind: str) -> list[str]:
        """Return the spellings of `word` in a random order, weighted by their frequency."""
        frequencies = self.applier.list_spellings(word, kind)
        spellings = [spelling for spelling in frequencies if spelling.lower() == spelling != word]
        return sorted(spellings, key=lambda new: self.generator.expovariate(frequencies[new]))

    def _draw_edit(self, word: Word, row: TrainingRow) -> Edit:
        """Each class cycles through a word's spellings, so that it gets as many as possible."""
        text = word.text.lower()
        kinds = self._list_kinds(text)
        (kind,) = self.generator.choices(kinds, [KIND_WEIGHTS[kind] for kind in kinds])
        spellings, key = self._sort_spellings(text, kind), (text, kind, row.label)
        spelling = spellings[self._used_counts[key] % len(spellings)]
        self._used_counts[key] += 1
        return Edit(word.column, word.start, word.end, match_case(spelling, word.text), kind)
