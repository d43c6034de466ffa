"""Split rows into chunks. The rows of a chunk share batches and are saved together.

An interruption loses the chunks in progress, but every chunk ends with small, slow batches for its
hardest rows. Its cost is estimated from the rows and not measured, so that a resumed run forms the
same batches and rounds identically.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from more_itertools import constrained_batches

from textattack_dala.data import DataRow
from textattack_dala.inference.runtime import get_device
from textattack_dala.victims import Victim

CPU_WORDS_PER_CHUNK, GPU_WORDS_PER_CHUNK = 80_000, 2_000_000
"""For a victim of the reference size. A CPU chunk of `standard` is about 100 sentences."""
REFERENCE_PARAMETER_COUNT = 70_000_000
FIXED_COST_IN_WORDS = 8
MAX_CHUNK_ROW_COUNT = 256
OVERLAPPED_CHUNK_COUNT = 4
"""The chunks in progress at once, if the victim is latency-bound."""


def is_latency_bound(victim: Victim) -> bool:
    """Return whether the CPU is presumably idle while `victim` processes a batch."""
    return victim.is_black_box or get_device().type != "cpu"


def split_into_stages(
    rows: Iterable[DataRow], boundaries: Sequence[int]
) -> Iterator[Iterator[DataRow]]:
    """Split `rows` after each row count in `boundaries`. Consume each stage before the next."""
    remaining_rows = iter(rows)
    for start, end in pairwise([0, *boundaries]):
        yield islice(remaining_rows, end - start)
    yield remaining_rows


def split_into_chunks(
    rows: Iterable[DataRow], queries_per_row: float, parameter_count: int
) -> Iterator[tuple[DataRow, ...]]:
    """`queries_per_row` is an estimate, and `parameter_count` is the victim's."""
    word_budget = CPU_WORDS_PER_CHUNK if get_device().type == "cpu" else GPU_WORDS_PER_CHUNK
    relative_size = max(parameter_count / REFERENCE_PARAMETER_COUNT, 1)
    max_word_count = int(word_budget / queries_per_row / relative_size)
    return constrained_batches(
        rows, max(max_word_count, 1), MAX_CHUNK_ROW_COUNT, _estimate_row_cost, strict=False
    )


def _estimate_row_cost(row: DataRow) -> int:
    return FIXED_COST_IN_WORDS + sum(len(part.split()) for part in row.text)
