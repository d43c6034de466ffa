"""Seeded sampling and batching of training rows, with sizes in tokens to bound the run time."""

import itertools
import random
from collections.abc import Iterator, Sequence

from more_itertools import chunked

BATCHES_PER_SORT_BUCKET = 20
ROWS_PER_SORT_BUCKET = 2048


def generate_shuffled_indexes(row_count: int, seed: int) -> Iterator[int]:
    """Yield row indexes indefinitely, reshuffled for each epoch."""
    generator = random.Random(seed)
    while True:
        yield from generator.sample(range(row_count), row_count)


def build_shuffled_batches(
    row_count: int, batch_size: int, steps: int, seed: int
) -> list[list[int]]:
    indexes = generate_shuffled_indexes(row_count, seed)
    return [list(itertools.islice(indexes, min(batch_size, row_count))) for _ in range(steps)]


def build_length_grouped_batches(
    lengths: Sequence[int], batch_size: int, token_budget: float, max_epochs: int, seed: int
) -> list[list[int]]:
    """Return shuffled batches of similar length, with about `token_budget` tokens in total."""
    indexes = list(
        itertools.islice(generate_shuffled_indexes(len(lengths), seed), max_epochs * len(lengths))
    )
    indexes = indexes[
        : max(count_rows_within_budget([lengths[row] for row in indexes], token_budget), batch_size)
    ]
    batches: list[list[int]] = []
    for bucket in chunked(indexes, batch_size * BATCHES_PER_SORT_BUCKET):
        batches += chunked(sorted(bucket, key=lengths.__getitem__), batch_size)
    random.Random(seed).shuffle(batches)
    return batches


def build_token_limited_batches(
    lengths: Sequence[int], tokens_per_batch: int, min_batch_size: int, seed: int
) -> list[list[int]]:
    """Partition the rows into shuffled batches of similar length and about `tokens_per_batch`."""
    batches: list[list[int]] = []
    for bucket in chunked(range(len(lengths)), ROWS_PER_SORT_BUCKET):
        batches.append([])
        for row in sorted(bucket, key=lengths.__getitem__):
            if len(batches[-1]) >= max(tokens_per_batch // lengths[row], min_batch_size):
                batches.append([])
            batches[-1].append(row)
    random.Random(seed).shuffle(batches)
    return batches


def count_rows_within_budget(lengths: Sequence[int], token_budget: float) -> int:
    """Return the length of the longest prefix of `lengths` that fits in `token_budget`."""
    return sum(total <= token_budget for total in itertools.accumulate(lengths))
