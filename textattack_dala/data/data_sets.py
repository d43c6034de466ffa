"""Directories and hub data sets, through `datasets`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets

from textattack_dala.data.limits import check_gzip_size
from textattack_dala.data.parquet_files import check_parquet_size
from textattack_dala.data.table import Table
from textattack_dala.domain.errors import DalaError

_SAVED_DATA_SET_FILES = ("state.json", "dataset_dict.json")


def open_data_set(source: str, splits: Sequence[str], encoding: str) -> Table:
    """`source` is `NAME[:CONFIG][:SPLIT]`, where NAME may be a directory."""
    name, *qualifiers = [source] if Path(source).is_dir() else source.split(":")
    return _load_table(
        source,
        name,
        qualifiers[0] if len(qualifiers) > 1 else None,
        qualifiers[-1:] or splits,
        encoding,
    )


def _check_compressed_files(root: Path) -> None:
    """Apply the decompression limit to the file `root`, or to each file in that directory."""
    for path in filter(Path.is_file, [root, *root.rglob("*")]):
        if path.suffix.lower() == ".gz":
            check_gzip_size(str(path), path)
        elif path.suffix.lower() == ".parquet":
            check_parquet_size(path)


def _load_data_set(name: str, config: str | None, encoding: str) -> Any:
    _check_compressed_files(Path(name))
    if any((Path(name) / filename).is_file() for filename in _SAVED_DATA_SET_FILES):
        return datasets.load_from_disk(name)
    builder_name = datasets.load_dataset_builder(name, config).name
    if builder_name == "text" and Path(name).is_dir():
        raise DalaError(
            f"{name} is a directory of text files, which is not supported. Put the texts and "
            "their labels in one table."
        )
    options = {}
    if builder_name == "csv":  # By default pandas parses "NA" and "null" as missing.
        options = {"keep_default_na": False, "na_values": [""], "encoding": encoding}
    return datasets.load_dataset(name, config, **options)


def _load_table(
    source: str, name: str, config: str | None, splits: Sequence[str], encoding: str
) -> Table:
    try:
        data_set = _load_data_set(name, config, encoding)
    except DalaError:
        raise
    except Exception as error:  # `datasets` raises many unrelated exception types.
        cause = error.__cause__ or error
        raise DalaError(f"Cannot load {source!r} as a file or a data set: {cause}") from error
    split = data_set
    if isinstance(data_set, dict):
        split = next((data_set[split] for split in splits if split in data_set), None)
    if split is None:
        raise DalaError(
            f"{name} has the splits {', '.join(data_set)}. Name one, as in {name}:SPLIT or "
            f"{name}:CONFIG:SPLIT."
        )
    class_names = {
        column: feature.names
        for column, feature in split.features.items()
        if isinstance(feature, datasets.ClassLabel)
    }
    return Table(source, list(split.features), lambda: iter(split), class_names)
