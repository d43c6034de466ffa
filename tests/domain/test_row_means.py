import numpy as np
import pytest
from scipy.stats import binomtest

from textattack_dala.domain.row_means import RowMean


def build_mean(values):
    mean = RowMean()
    for value in values:
        mean.add_value(float(value))
    return mean


@pytest.mark.parametrize("event_count", [0, 1, 17, 50])
def test_values_of_zero_and_one_get_wilsons_interval(event_count):
    mean = build_mean([1] * event_count + [0] * (50 - event_count))
    expected = binomtest(event_count, 50).proportion_ci(method="wilson")
    assert mean.compute_rate_interval() == pytest.approx(list(expected), abs=1e-9)


def test_one_flip_does_not_lower_the_upper_bound():
    without_flips, with_flip = build_mean([0] * 500), build_mean([0.1] + [0] * 499)
    assert with_flip.compute_rate_interval()[1] > without_flips.compute_rate_interval()[1]


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [(0.01, 0.99), (0.1, 9.9), (100, 9900), (2, 2)],
    ids=["few fragile rows", "some fragile rows", "equal rows", "high rate"],
)
def test_the_interval_covers_the_true_rate(alpha, beta):
    generator, true_rate = np.random.default_rng(0), alpha / (alpha + beta)
    fractions = generator.binomial(10, generator.beta(alpha, beta, (500, 300))) / 10
    intervals = [build_mean(values).compute_rate_interval() for values in fractions.tolist()]
    assert np.mean([low <= true_rate <= high for low, high in intervals]) >= 0.93
    assert (
        np.mean([high - low for low, high in intervals]) < 8 * fractions.mean(axis=1).std() + 0.01
    )


def test_no_rows_give_no_figures():
    assert RowMean().mean is RowMean().compute_rate_interval() is None
