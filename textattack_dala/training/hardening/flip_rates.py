"""Flip rates, as a scan defines them, of edits that a scan does not report separately."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from more_itertools import flatten

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.row_means import RowMean
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.evaluation.requery import PredictFunction
from textattack_dala.perturbations import PerturbationSampler
from textattack_dala.storage.bugs import Rule
from textattack_dala.training.hardening.rows import LabelledRow
from textattack_dala.training.hardening.withheld import WithheldEdits

WITHHELD_KINDS = ("misspelling", "phrase")
MAX_WITHHELD_SAMPLE_COUNT, MAX_RULE_ROW_COUNT = 4, 200


class SampledRow(NamedTuple):
    text: Text
    label: int
    samples: list[Text]


def measure_flip_rate(predict: PredictFunction, rows: Sequence[SampledRow]) -> RowMean:
    """Average the flipped fraction of each row's samples, over the rows that are right."""
    rows = [row for row in rows if row.samples]
    texts = list(dict.fromkeys(flatten((row.text, *row.samples) for row in rows)))
    predictions = dict(zip(texts, predict(texts), strict=True))
    mean = RowMean()
    for text, label, samples in rows:
        if predictions[text] == label:
            mean.add_value(sum(predictions[sample] != label for sample in samples) / len(samples))
    return mean


def sample_withheld_edits(
    rows: Sequence[LabelledRow], sampler: PerturbationSampler, name: str, withheld: WithheldEdits
) -> list[SampledRow]:
    """Draw samples of the perturbation `name` from only those that training never saw."""
    generator, sampled_rows = random.Random(withheld.seed), []
    for text, label in rows:
        samples = [
            sample.apply(text)
            for sample in sampler.list_samples(text, name)
            if withheld.includes_edit(text, sample.edits[0])
        ]
        sample_count = min(len(samples), MAX_WITHHELD_SAMPLE_COUNT)
        sampled_rows.append(SampledRow(text, label, generator.sample(samples, sample_count)))
    return sampled_rows


def sample_rule_edits(
    rows: Sequence[LabelledRow], applier: RuleApplier, rule: Rule
) -> list[SampledRow]:
    """Apply `rule` once to each of the first `MAX_RULE_ROW_COUNT` rows that it applies to."""
    generator, sampled_rows = random.Random(applier.sampling.seed), []
    for text, label in rows:
        is_candidate = rule.old in "\n".join(text).lower()
        if is_candidate and (edits := applier.draw_edits(rule, text, generator)) is not None:
            sampled_rows.append(SampledRow(text, label, [apply_edits(text, edits)]))
            if len(sampled_rows) == MAX_RULE_ROW_COUNT:
                break
    return sampled_rows
