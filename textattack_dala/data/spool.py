"""Keep the parsed rows of a file in a temporary file, so that it is parsed only once."""

import marshal
import tempfile
import threading
import weakref
from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from typing import Any

from more_itertools import constrained_batches

BLOCK_BYTES, MAX_MEMORY_BYTES = 2**17, 2**22
MAX_CACHED_SPOOL_COUNT = 4
_spools: OrderedDict[Hashable, Spool] = OrderedDict()


class Spool:
    """A sequence of JSON-like values on disk. Memory holds only one block at a time.

    The file is private to this process, so `marshal` never reads data from elsewhere.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self._file = tempfile.SpooledTemporaryFile(MAX_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._byte_offsets, self._first_indexes = array("q", [0]), array("q", [0])
        for block in constrained_batches(map(marshal.dumps, values), BLOCK_BYTES, strict=False):
            marshal.dump(block, self._file)
            self._byte_offsets.append(self._file.tell())
            self._first_indexes.append(len(self) + len(block))

    def __len__(self) -> int:
        return self._first_indexes[-1]

    def __call__(self) -> Iterator[Any]:
        """Yield every value. This makes a spool usable as `Table.rows`."""
        for block_index in range(len(self._first_indexes) - 1):
            yield from map(marshal.loads, self._read_block(block_index))

    def select_values(self, sorted_indexes: Iterable[int]) -> Iterator[Any]:
        """Yield the values at `sorted_indexes`, and read only the blocks that hold them."""
        starts = self._first_indexes
        for block_index, indexes in groupby(sorted_indexes, lambda i: bisect_right(starts, i) - 1):
            block = self._read_block(block_index)
            yield from (marshal.loads(block[index - starts[block_index]]) for index in indexes)

    def _read_block(self, block_index: int) -> Any:
        start, end = self._byte_offsets[block_index : block_index + 2]
        with self._lock:
            self._file.seek(start)
            return marshal.loads(self._file.read(end - start))


def get_spool(key: Hashable, parse_values: Callable[[], Iterable[Any]]) -> Spool:
    """Return the spool of `parse_values()`, which runs unless `key` was used recently.

    `key` must cover the file's content and every setting that affects the values.
    """
    spool = _spools[key] = _spools.pop(key) if key in _spools else Spool(parse_values())
    if len(_spools) > MAX_CACHED_SPOOL_COUNT:
        _spools.popitem(last=False)
    return spool
