"""Memoisation of batched computations."""

from collections.abc import Callable, Iterable, MutableMapping, Sequence


def get_or_compute_values[Key, Value](
    cache: MutableMapping[Key, Value],
    keys: Sequence[Key],
    compute_values: Callable[[list[Key]], Iterable[Value]],
) -> list[Value]:
    """Return the value of each key, with one call of `compute_values` for all cache misses.

    `keys` may exceed the capacity of `cache`. For rows of a tensor, use a `FIFOCache`: the rows
    share one storage, which is freed only when all of them have been evicted.
    """
    values = {key: cache[key] for key in keys if key in cache}
    if missing_keys := [key for key in dict.fromkeys(keys) if key not in values]:
        computed = dict(zip(missing_keys, compute_values(missing_keys), strict=True))
        cache.update(computed)
        values |= computed
    return [values[key] for key in keys]
