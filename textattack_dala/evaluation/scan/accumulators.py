"""Accumulate the figures of one perturbation, in memory that does not grow with the rows."""

from collections import defaultdict
from dataclasses import dataclass, field

from more_itertools import map_reduce

from textattack_dala.domain.row_means import RowMean
from textattack_dala.evaluation.scan.outcomes import SampleCounts, count_outcomes
from textattack_dala.storage.scan import (
    FlipRates,
    PerturbationSummary,
    RowSamples,
    ScanRow,
    ScanSettings,
    ScoreShift,
    VariantSample,
    VariantSummary,
)


@dataclass(slots=True)
class RateAccumulator:
    flips: RowMean = field(default_factory=RowMean)
    abstentions: RowMean = field(default_factory=RowMean)
    clean_accuracy: RowMean = field(default_factory=RowMean)
    perturbed_accuracy: RowMean = field(default_factory=RowMean)
    sample_count: int = 0
    flip_count: int = 0
    applicable_row_count: int = 0

    def add_counts(self, counts: SampleCounts) -> None:
        self.applicable_row_count += 1
        if not (answered_count := counts.answered_count):
            return
        if counts.is_accurate is not None:
            self.clean_accuracy.add_value(counts.is_accurate)
            self.perturbed_accuracy.add_value(counts.accurate_count / answered_count)
        if counts.is_correct:
            self.flips.add_value(counts.flip_count / answered_count)
            self.abstentions.add_value(counts.abstention_count / answered_count)
            self.sample_count += answered_count
            self.flip_count += counts.flip_count

    def build_rates(self) -> FlipRates:
        return FlipRates(
            row_count=self.flips.row_count,
            flip_rate=self.flips.mean,
            interval=self.flips.compute_rate_interval(),
            abstention_rate=self.abstentions.mean,
            sample_count=self.sample_count,
            flip_count=self.flip_count,
            applicable_row_count=self.applicable_row_count,
            clean_accuracy=self.clean_accuracy.mean,
            perturbed_accuracy=self.perturbed_accuracy.mean,
        )


class VariantAccumulator:
    def __init__(self, score_names: list[str]) -> None:
        self.flips, self.applicable_row_count = RowMean(), 0
        self.score_shifts = {name: RowMean() for name in score_names}

    def add_samples(self, row: ScanRow, samples: list[VariantSample]) -> None:
        self.applicable_row_count += 1
        if row.is_correct:
            flip_count = sum(bool(row.list_flipped_heads(sample.predictions)) for sample in samples)
            self.flips.add_value(flip_count / len(samples))
        shifts_by_score = zip(
            *(sample.score_shifts for sample in samples if sample.score_shifts), strict=True
        )
        for mean_shift, shifts in zip(self.score_shifts.values(), shifts_by_score, strict=False):
            mean_shift.add_value(sum(shifts) / len(shifts))

    def build_summary(self) -> VariantSummary:
        return VariantSummary(
            row_count=self.flips.row_count,
            flip_rate=self.flips.mean,
            interval=self.flips.compute_rate_interval(),
            applicable_row_count=self.applicable_row_count,
            score_shifts={
                name: ScoreShift(mean=shifts.mean, interval=shifts.compute_normal_interval())
                for name, shifts in self.score_shifts.items()
                if shifts.mean is not None
            },
        )


class PerturbationAccumulator:
    def __init__(self, settings: ScanSettings) -> None:
        self.settings, self.all_heads = settings, range(len(settings.heads))
        self.overall, self.max_flips, self.error_count = RateAccumulator(), RowMean(), 0
        self.by_class = defaultdict[tuple[int, int], RateAccumulator](RateAccumulator)
        self.by_slice = [
            defaultdict[str, RateAccumulator](RateAccumulator) for _ in settings.slice_columns
        ]
        self.by_variant = defaultdict[str, VariantAccumulator](
            lambda: VariantAccumulator(settings.score_names)
        )

    def add_refused_row(self) -> None:
        self.max_flips.add_value(1)

    def add_samples(self, row: ScanRow, samples: RowSamples) -> None:
        counts = count_outcomes(row, samples, self.all_heads)
        self.overall.add_counts(counts)
        self.error_count += samples.error_count
        if counts.is_correct:
            max_flip_count = counts.flip_count + samples.error_count
            self.max_flips.add_value(max_flip_count / samples.sample_count)
        for head, label in enumerate(row.labels):
            class_index = row.correct_classes[head] if label is None else label
            if class_index is not None:
                self.by_class[head, class_index].add_counts(
                    count_outcomes(row, samples, [head]) if len(row.labels) > 1 else counts
                )
        for groups, value in zip(self.by_slice, row.slices, strict=False):
            groups[value].add_counts(counts)
        if samples.variants:
            groups_by_variant = map_reduce(samples.variants, lambda sample: sample.variant)
            for variant, group in groups_by_variant.items():
                self.by_variant[variant].add_samples(row, group)

    def build_summary(self, description: str) -> PerturbationSummary:
        heads, columns = self.settings.heads, self.settings.slice_columns
        return PerturbationSummary(
            **vars(self.overall.build_rates()),
            description=description,
            error_count=self.error_count,
            max_flip_rate=self.max_flips.mean,
            by_class={
                heads[head].class_names[index]: self.by_class[head, index].build_rates()
                for head, index in sorted(self.by_class)
            },
            by_slice={
                column: {value: groups[value].build_rates() for value in sorted(groups)}
                for column, groups in zip(columns, self.by_slice, strict=True)
            },
            by_variant={
                variant: self.by_variant[variant].build_summary()
                for variant in sorted(self.by_variant)
            },
        )
