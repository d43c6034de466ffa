"""Correct the headline by the review verdicts on a random sample. docs/review.md derives it."""

import math
from collections.abc import Iterable
from itertools import takewhile

from textattack_dala.domain.record import Record
from textattack_dala.domain.statistics import compute_wilson_interval
from textattack_dala.evaluation.metric_definitions import is_attacked
from textattack_dala.evaluation.reviews import Reviews
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import ReviewSummary


def summarise_reviews(run_directory: RunDirectory) -> ReviewSummary | None:
    reviews = Reviews.load_from_run(run_directory)
    return (
        _compute_review_summary(run_directory.read_records(), reviews, run_directory.settings)
        if reviews.by_finding
        else None
    )


def is_in_population(success: Record, settings: RunSettings) -> bool:
    """Whether the random sample may draw `success`, regardless of `success.valid`."""
    return success.is_undetected if settings.samples_undetected else success.status == "succeeded"


def _compute_review_summary(
    records: Iterable[Record], reviews: Reviews, settings: RunSettings
) -> ReviewSummary:
    attacked_count, acceptances = 0, dict[str, bool | None]()
    for record in records:
        attacked_count += is_attacked(record)
        if is_in_population(record, settings):
            review = reviews.get_review(record)
            acceptances[reviews.compute_sort_key(record.index)] = (
                review.verdict == "accept" if review and review.sampled else None
            )
    sample = list(
        takewhile(
            lambda acceptance: acceptance is not None, map(acceptances.get, sorted(acceptances))
        )
    )
    sample_accepted_count = sample.count(True)
    value, bounds = compute_corrected_rate(
        len(acceptances), attacked_count, sample_accepted_count, len(sample)
    )
    accepted_count = sum(review.verdict == "accept" for review in reviews.by_finding.values())
    return ReviewSummary(
        accepted=accepted_count,
        rejected=len(reviews.by_finding) - accepted_count,
        sample=len(sample),
        accepted_in_sample=sample_accepted_count,
        corrected=value,
        interval=bounds,
    )


def compute_corrected_rate(
    population_size: int, attacked_count: int, accepted_count: int, sample_size: int
) -> tuple[float | None, list[float] | None]:
    """Return the product of two proportions, with their Wilson margins added in quadrature.

    report/templates/sample.js implements the same estimate for the page.
    """
    population_bounds, acceptance_bounds = (
        compute_wilson_interval(population_size, attacked_count),
        compute_wilson_interval(accepted_count, sample_size),
    )
    if not population_bounds or not acceptance_bounds:
        return None, None
    population_rate, acceptance_rate = (
        population_size / attacked_count,
        accepted_count / sample_size,
    )
    lower_margin, upper_margin = (
        math.hypot(
            acceptance_rate * (population_bound - population_rate),
            population_rate * (acceptance_bound - acceptance_rate),
        )
        for population_bound, acceptance_bound in zip(
            population_bounds, acceptance_bounds, strict=True
        )
    )
    rate = population_rate * acceptance_rate
    return rate, [max(rate - lower_margin, 0.0), min(rate + upper_margin, 1.0)]
