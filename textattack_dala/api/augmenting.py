"""`augment`."""

from pathlib import Path

from textattack_dala.api.defaults import DEFAULT_DATA_OPTIONS
from textattack_dala.data import DataOptions, DataSource
from textattack_dala.evaluation.augmentation.augment import AugmentCounts as AugmentCounts
from textattack_dala.evaluation.augmentation.augment import augment_rows


def augment(
    run: str | Path,
    train: DataSource,
    out: str | Path,
    *,
    copies: int = 9,
    overwrite: bool = False,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
) -> AugmentCounts:
    """Write training rows that aim at the bugs of a scan or an attack. No model is loaded.

    Args:
        run: The directory of the scan or the attack. None of its rows is copied.
        train: The model's training rows: a file, a data set or a sequence of mappings.
        out: The file for the new rows, to be used together with `train`. It gets the columns and
            the label spellings of `train`, and its suffix selects the format.
        copies: The maximum number of edited copies of each training row.
        overwrite: Whether to replace an existing `out`. An input is never replaced.
        rows: How `train` is read and sampled. Its seed also seeds the edits.

    Returns:
        The numbers of rows that were read, skipped and written.

    Raises:
        DalaError: An argument or the data is invalid, or the run has nothing to aim at.

    Example:
        >>> augment("runs/scan", train="train.csv", out="extra.csv").row_count
    """
    return augment_rows(Path(run), train, Path(out), rows, copies, overwrite)
