"""Read a Parquet file with pyarrow, which starts much faster than `datasets`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import pyarrow
lazy from pyarrow import parquet

from textattack_dala.data.limits import check_decompressed_size
from textattack_dala.data.table import RawRow, Table
from textattack_dala.domain.errors import DalaError

BATCH_ROW_COUNT = 1024


def open_parquet(source: str, path: Path) -> Table:
    with _convert_errors(source):
        check_parquet_size(path)
        schema = parquet.read_schema(path)

    def read_records() -> Iterator[RawRow]:
        with _convert_errors(source), parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(BATCH_ROW_COUNT):
                yield from batch.to_pylist()

    return Table(source, schema.names, read_records, _read_class_names(schema.metadata or {}))


def check_parquet_size(path: Path) -> None:
    metadata = parquet.read_metadata(path)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    decompressed_size = sum(group.total_byte_size for group in row_groups)
    check_decompressed_size(str(path), path.stat().st_size, decompressed_size)


def _read_class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Return the names of each `ClassLabel` column, if `datasets` wrote the file."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            column: list(map(str, feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


@contextmanager
def _convert_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise DalaError(f"Cannot load {source!r} as a Parquet file: {error}") from error
