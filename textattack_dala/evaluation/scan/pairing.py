"""Check that scans hold the same rows and samples, and read them row by row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from textattack_dala.data.class_matching import match_classes, match_classes_by_name
from textattack_dala.domain.statistics import compute_mean
from textattack_dala.evaluation.regression.circularity import describe_circular_metrics
from textattack_dala.evaluation.regression.comparable import build_comparison_error
from textattack_dala.evaluation.regression.differences import describe_difference
from textattack_dala.evaluation.scan.outcomes import check_accuracy, count_outcomes
from textattack_dala.storage.scan import ScanRow, ScanSettings
from textattack_dala.storage.scan_directory import ScanDirectory

MEAN_FLIP_RATE = "mean"
"""The name of the flip rate that averages each row's rates over the perturbations that apply."""
_SAME_ROWS_HINT = "Use the same data, -n, --shuffle and --seed."
_SAMPLING_OPTIONS = {
    "seed": "--seed",
    "language": "--language",
    "protected": "--protect",
    "columns": "--edit-columns",
}


class RowRates(NamedTuple):
    """One row of one scan. A rate is absent if the row is outside its denominator."""

    flip_rates: dict[str, float]
    """By perturbation, and `MEAN_FLIP_RATE`."""
    abstention_rate: float | None
    is_clean_error: bool | None


class PairedScans:
    """Finished scans of the same rows. `names` lists the perturbations that all of them have."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.directories = list(map(ScanDirectory, paths))
        for directory in self.directories:
            if not directory.exists:
                raise build_comparison_error(
                    f"{directory.path} is not a scan. Give two runs of an attack, or only scans."
                )
        self.summaries = [directory.summary for directory in self.directories]
        first, *others = all_settings = [summary.settings for summary in self.summaries]
        name_lists = [settings.perturbation_names for settings in all_settings]
        self.names = [name for name in name_lists[0] if all(name in names for names in name_lists)]
        self.unshared_names = sorted(set().union(*name_lists).difference(self.names))
        if not self.names:
            raise build_comparison_error("they share no perturbation.")
        self._class_indexes = [_match_scan_classes(first, other) for other in others]
        for other in others:
            _check_sampling(first, other, self.names)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.unshared_names:
            notes.append(f"Not in every scan, and left out: {', '.join(self.unshared_names)}.")
        if not self.summaries[0].settings.has_labels:
            notes.append(
                "The data has no labels, so this shows which model is steadier, and not which is "
                "right."
            )
        normalised_paths = [
            directory.path
            for directory, summary in zip(self.directories, self.summaries, strict=True)
            if summary.settings.victim.undoes_typos
        ]
        return [*notes, *filter(None, [describe_circular_metrics(normalised_paths, self.names)])]

    def generate_row_rates(self) -> Iterator[list[RowRates]]:
        """Yield each row's rates in every scan. Raise `DalaError` if the rows are not paired."""
        for rows in zip_longest(
            *(directory.read_finished_rows() for directory in self.directories)
        ):
            if None in rows:
                raise build_comparison_error(f"they hold other rows of the data. {_SAME_ROWS_HINT}")
            for other, class_indexes in zip(rows[1:], self._class_indexes, strict=True):
                self._check_row(rows[0], other, class_indexes)
            yield [self._compute_row_rates(row) for row in rows]

    def _check_row(
        self, first: ScanRow, other: ScanRow, class_indexes: Sequence[int | None]
    ) -> None:
        if (first.index, first.text) != (other.index, other.text):
            raise build_comparison_error(
                f"they hold other rows, from row index {first.index}. {_SAME_ROWS_HINT}"
            )
        label, *label_vector = first.labels
        expected_label = None if label is None else class_indexes[label]
        if expected_label != other.labels[0] or Counter(label_vector) != Counter(other.labels[1:]):
            raise build_comparison_error(f"their labels differ in row index {first.index}.")
        if first.status == other.status == "scanned":
            for name in self.names:
                checksums = {
                    row.samples[name].checksum if name in row.samples else None
                    for row in (first, other)
                }
                if len(checksums) > 1:
                    raise build_comparison_error(
                        f"their {name} samples differ in row index {first.index}. Scan both models "
                        "with the same options and the same version of textattack-dala."
                    )

    def _compute_row_rates(self, row: ScanRow) -> RowRates:
        if row.status != "scanned":
            return RowRates({}, None, None)
        heads = range(len(row.labels))
        flip_rates, abstention_rates = {}, []
        for name in self.names:
            if name in row.samples:
                counts = count_outcomes(row, row.samples[name], heads)
                if counts.flip_rate is not None:
                    flip_rates[name] = counts.flip_rate
                    abstention_rates.append(counts.abstention_count / counts.answered_count)
        if flip_rates:
            flip_rates[MEAN_FLIP_RATE] = sum(flip_rates.values()) / len(flip_rates)
        is_accurate = check_accuracy(row, row.predictions, heads)
        is_clean_error = None if is_accurate is None else not is_accurate
        return RowRates(flip_rates, compute_mean(abstention_rates), is_clean_error)


def _match_scan_classes(first: ScanSettings, other: ScanSettings) -> Sequence[int | None]:
    """Return the index in `other` of each class of `first`, or None where it has none.

    The classes of a label-only victim are those that it was seen to predict, so they may differ.
    """
    labels = [sorted(head.label or "" for head in scan.heads[1:]) for scan in (first, other)]
    if labels[0] != labels[1]:
        raise build_comparison_error(f"they differ in {describe_difference('labels', *labels)}.")
    first_names, other_names = first.heads[0].class_names, other.heads[0].class_names
    class_indexes = match_classes(first_names, other_names) or match_classes_by_name(
        first_names, other_names
    )
    if set(class_indexes) == {None}:
        difference = describe_difference("classes", first_names[:8], other_names[:8])
        raise build_comparison_error(
            f"they differ in {difference}. Give both the same --label-names."
        )
    return class_indexes


def _check_sampling(first: ScanSettings, other: ScanSettings, names: Sequence[str]) -> None:
    old, new = first.sampling, other.sampling
    values = [(option, old[key], new[key]) for key, option in _SAMPLING_OPTIONS.items()]
    for name in names:
        values += (
            (f"{key} of {name}", value, new["parameters"][name].get(key))
            for key, value in old["parameters"][name].items()
            if key != "data_version"  # The rows' checksums show whether it mattered.
        )
    for title, old_value, new_value in values:
        if old_value != new_value:
            raise build_comparison_error(
                f"they differ in {describe_difference(title, old_value, new_value)}, so their "
                "samples are not the same. Scan both models with the same options."
            )
