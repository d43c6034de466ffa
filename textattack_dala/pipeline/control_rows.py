"""Classify clean rows outside -n, so that clean accuracy covers every class of the data."""

import random
from collections import Counter, defaultdict

from textattack_dala.data import DataRow, Examples
from textattack_dala.evaluation.separation import BALANCED_SAMPLE_SIZE, compute_class_quota
from textattack_dala.storage.settings import ControlRow
from textattack_dala.victims.refusals import TolerantReader

MAX_TARGET_ROWS = 200


def select_control_rows(examples: Examples, class_count: int, target: int | None) -> list[DataRow]:
    """Sample rows outside `examples` until each class has its quota. The sampling is seeded.

    The `target` class gets as many rows as are attacked, up to `MAX_TARGET_ROWS`.
    """
    if not examples.options.count:
        return []
    selected = dict(examples.iterate_labels())
    quota = compute_class_quota(class_count)
    quotas: Counter[int | None] = Counter(dict.fromkeys(range(class_count), quota))
    if target is not None:
        quotas[target] = max(quota, min(len(selected), MAX_TARGET_ROWS))
    if not examples.has_labels:
        quotas[None] = BALANCED_SAMPLE_SIZE
    quotas -= Counter(selected.values())
    if target is not None and not examples.has_labels:
        quotas[None] = BALANCED_SAMPLE_SIZE  # No selected row is predicted as `target`.
    all_rows, indexes = examples.select_all_rows(), defaultdict[int | None, list[int]](list)
    for index, label in all_rows.iterate_labels(include_blank=False):
        if quotas[label] and index not in selected:
            indexes[label].append(index)
    generator = random.Random(examples.options.seed)
    sampled_indexes = {
        index
        for label, candidates in indexes.items()
        for index in generator.sample(candidates, min(quotas[label], len(candidates)))
    }
    return all_rows.read_rows(sampled_indexes)


def classify_control_rows(
    reader: TolerantReader, examples: Examples, target: int | None
) -> list[ControlRow]:
    """The result also lists each row outside -n that `reader` recorded as refused."""
    rows = select_control_rows(examples, len(reader.victim.label_names), target)
    predictions = reader.predict_classes([row.text for row in rows])
    results = [
        ControlRow(
            index=row.source_index,
            label=row.label,
            original=dict(zip(examples.columns, row.text, strict=True)),
            prediction=prediction,
        )
        for row, prediction in zip(rows, predictions, strict=True)
        if prediction is not None
    ]
    if refused_rows := reader.log_refused_rows(examples):
        selected = {row.source_index for row in examples}
        results += [
            ControlRow(index=row.source_index, label=row.label, error=reader.errors[row.text])
            for row in refused_rows
            if row.source_index not in selected
        ]
    return results
