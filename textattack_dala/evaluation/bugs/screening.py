"""Try the rules that no flip suggested on a few rows each.

A scan draws a few of hundreds of phrases for each row, so on a small file it can miss the one
phrase, emoji or word that breaks the victim.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from more_itertools import map_reduce, roundrobin

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits.registry import get_kind_class
from textattack_dala.evaluation.bugs.answers import AnswerCache
from textattack_dala.evaluation.bugs.candidates import RuleSuggestion
from textattack_dala.evaluation.bugs.generalisation import derive_rules, derive_sample_rules
from textattack_dala.evaluation.bugs.inputs import RowPool
from textattack_dala.evaluation.bugs.measurement import MIN_FLIPPED_ROW_COUNT
from textattack_dala.evaluation.bugs.rules import WORD_KINDS, RuleApplier, has_sampler
from textattack_dala.storage.bugs import Rule

ROWS_PER_CLASS = 2
MAX_LISTED_CHARACTERS, MAX_TOKENISED_CHARACTERS = 8_000, 500_000
"""The amounts of text from which the perturbations' variants, and the words, are collected."""


def screen_rules(
    known_rules: Collection[Rule],
    pool: RowPool,
    applier: RuleApplier,
    cache: AnswerCache,
    max_query_count: int,
    generator: random.Random,
) -> dict[Rule, RuleSuggestion]:
    """Return the rules, other than `known_rules`, that flip one of the rows they are tried on.

    Each round tries every rule on a row of another class, until `max_query_count` is spent.
    """
    word_positions = _index_words(pool)
    rule_positions = _list_variant_rules(pool, applier) | _list_typo_rules(word_positions, applier)
    suggestions: dict[Rule, RuleSuggestion] = {}
    for positions_by_rule, max_row_count in (
        (rule_positions, None),
        (_list_misspelling_rules(word_positions, applier), 2),
    ):
        pending = {
            rule: islice(_generate_positions(positions, pool, generator), max_row_count)
            for rule, positions in positions_by_rule.items()
            if rule not in known_rules
        }
        while pending and max_query_count > 0:
            trials = []
            for rule, positions in list(pending.items())[:max_query_count]:
                if (position := next(positions, None)) is None:
                    del pending[rule]
                elif edits := applier.draw_edits(rule, pool.rows[position].text, generator):
                    text = apply_edits(pool.rows[position].text, edits)
                    trials.append((rule, position, edits, text))
            max_query_count -= len(trials)
            cache.fetch_answers(text for *_, text in trials)
            for rule, position, edits, text in trials:
                if heads := cache.answers[text].list_flipped_heads(pool.rows[position]):
                    classes = pool.list_classes(position, heads)
                    support = dict.fromkeys(classes, 1.0)
                    suggestions[rule] = RuleSuggestion(position, edits, classes, support)
                    del pending[rule]
    return suggestions


def _generate_positions(
    positions: Sequence[int], pool: RowPool, generator: random.Random
) -> Iterator[int]:
    """Yield `ROWS_PER_CLASS` random rows of each class, alternating between the classes."""
    groups = list(map_reduce(positions, lambda position: pool.rows[position].labels).values())
    generator.shuffle(groups)
    yield from roundrobin(
        *(generator.sample(group, min(len(group), ROWS_PER_CLASS)) for group in groups)
    )


def _take_rows(pool: RowPool, max_character_count: int) -> list[int]:
    """Return positions that alternate between the classes, up to `max_character_count` of text."""
    positions: dict[int, None] = {}
    for position in roundrobin(*pool.class_positions.values()):
        if max_character_count < 0:
            break
        if position not in positions:
            positions[position] = None
            max_character_count -= sum(map(len, pool.rows[position].text))
    return list(positions)


def _list_variant_rules(pool: RowPool, applier: RuleApplier) -> dict[Rule, list[int]]:
    """Map each phrase, emoji and other variant to rows that it applies to."""
    positions = _take_rows(pool, MAX_LISTED_CHARACTERS)
    rule_positions: dict[Rule, dict[int, None]] = defaultdict(dict)
    for kind in filter(has_sampler, applier.sampling.names):
        inserts_phrase, phrases = get_kind_class(kind).inserts_phrase, set[tuple[str, int]]()
        for position in positions if kind not in WORD_KINDS else ():
            text = pool.rows[position].text
            for sample in applier.list_samples(text, kind):
                if not inserts_phrase:
                    for rule in derive_sample_rules(text, sample):
                        rule_positions[rule][position] = None
                elif (phrase := (sample.variant, sample.edits[0].column)) not in phrases:
                    phrases.add(phrase)
                    for rule in derive_rules(applier, text, sample.edits[0]):
                        rule_positions[rule] = dict.fromkeys(positions)
    min_row_count = MIN_FLIPPED_ROW_COUNT if len(positions) == len(pool.rows) else 1
    return {rule: list(rows) for rule, rows in rule_positions.items() if len(rows) >= min_row_count}


def _index_words(pool: RowPool) -> dict[tuple[str, int | None], list[int]]:
    """Map each recurring word, with its column in a pair, to its rows. Frequent words are first."""
    word_positions: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for position in _take_rows(pool, MAX_TOKENISED_CHARACTERS):
        text = pool.rows[position].text
        for key in dict.fromkeys(
            (word.text.lower(), word.column if len(text) > 1 else None)
            for word in Document(text).words
        ):
            word_positions[key].append(position)
    ranked = sorted(word_positions.items(), key=lambda item: -len(item[1]))
    return {key: positions for key, positions in ranked if len(positions) >= MIN_FLIPPED_ROW_COUNT}


def _list_typo_rules(
    word_positions: dict[tuple[str, int | None], list[int]], applier: RuleApplier
) -> dict[Rule, list[int]]:
    return {
        Rule(operation="perturb", kind="typo", old=word, column=column): positions
        for (word, column), positions in word_positions.items()
        if "typo" in applier.sampling.names
    }


def _list_misspelling_rules(
    word_positions: dict[tuple[str, int | None], list[int]], applier: RuleApplier
) -> dict[Rule, list[int]]:
    return {
        Rule(operation="substitute", kind="misspelling", old=word, new=new, column=column): rows
        for (word, column), rows in word_positions.items()
        if "misspelling" in applier.sampling.names
        for new in applier.list_spellings(word, "misspelling")
    }
