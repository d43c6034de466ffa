from cachetools import FIFOCache

from textattack_dala.inference.caching import get_or_compute_values


def test_only_distinct_misses_are_computed_and_a_batch_may_exceed_the_capacity():
    cache, batches = FIFOCache(2), []

    def compute_upper_case(keys):
        batches.append("".join(keys))
        return map(str.upper, keys)

    for keys in ("aba", "ba", "acdea", "ea"):
        assert get_or_compute_values(cache, keys, compute_upper_case) == list(keys.upper())
    assert batches == ["ab", "cde", "a"]
    assert len(cache) == 2
