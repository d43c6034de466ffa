"""The output directory of a run: pinned settings, incremental results and the summary."""

import json
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import (
    pin_settings,
    read_json,
    wrap_parse_errors,
    write_atomically,
    write_json,
)
from textattack_dala.domain.record import Record, ResultLine
from textattack_dala.storage.migration import migrate_record
from textattack_dala.storage.scan import SCAN_COMMAND
from textattack_dala.storage.schemas import serialise_model, write_model
from textattack_dala.storage.settings import RUN_FORMAT_VERSION, KitReference, RunSettings
from textattack_dala.storage.summary import Summary

SETTINGS_FILENAME = "settings.json"
RESULTS_FILENAME = "results.jsonl"
SUMMARY_FILENAME = "summary.json"
REPORT_FILENAME = "report.html"
KIT_FILENAME = "kit.json"
REVIEWS_FILENAME = "reviews.json"
BENCHMARK_FILENAME = "benchmark.json"


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @staticmethod
    def open_existing(path: Path) -> RunDirectory:
        if not (path / SETTINGS_FILENAME).is_file() or not (path / RESULTS_FILENAME).is_file():
            raise DalaError(
                f"{path} is not a run: it needs {SETTINGS_FILENAME} and {RESULTS_FILENAME}."
            )
        stored = read_json(path / SETTINGS_FILENAME)
        if stored.get("command") == SCAN_COMMAND:
            raise DalaError(f"{path} is a scan, and this command needs the run of an attack.")
        if stored.get("format") not in range(1, RUN_FORMAT_VERSION + 1):
            raise DalaError(f"The run {path} is from a newer textattack-dala. Upgrade.")
        if "prompt" in stored:
            raise DalaError(f"{path} is a transfer, which has only its summary.json.")
        return RunDirectory(path)

    @property
    def settings(self) -> RunSettings:
        with wrap_parse_errors(self.path / SETTINGS_FILENAME):
            return RunSettings.from_stored(read_json(self.path / SETTINGS_FILENAME))

    @property
    def kit_reference(self) -> KitReference:
        with wrap_parse_errors(path := self.path / KIT_FILENAME):
            return KitReference(**read_json(path)) if path.exists() else KitReference()

    @property
    def kit_directory(self) -> Path | None:
        directory = self.kit_reference.directory
        return Path(directory) if directory and Path(directory).is_dir() else None

    def initialise_run(self, settings: BaseModel) -> None:
        """Start a run, or check that `settings` can resume it. The caller holds the lock."""
        existing_names = [
            name
            for name in (RESULTS_FILENAME, SUMMARY_FILENAME, REPORT_FILENAME)
            if (self.path / name).exists()
        ]
        if existing_names and not (self.path / SETTINGS_FILENAME).exists():
            raise DalaError(
                f"{self.path} already holds a {existing_names[0]}. Choose another --out."
            )
        pin_run_settings(self.path / SETTINGS_FILENAME, settings)
        (self.path / RESULTS_FILENAME).touch()

    def compact_results[Line: ResultLine](
        self, line_type: type[Line], is_done: Callable[[Line], bool] = bool
    ) -> set[int]:
        """Keep one line per row that satisfies `is_done`, in index order. Return the indexes."""
        extents = {
            line.index: extent
            for line, extent in self._read_lines_with_offsets(line_type)
            if is_done(line)
        }
        ordered = [extents[index] for index in sorted(extents)]
        path = self.path / RESULTS_FILENAME
        if ordered != sorted(ordered) or sum(size for _, size in ordered) != path.stat().st_size:
            for stale_name in (SUMMARY_FILENAME, REPORT_FILENAME):
                (self.path / stale_name).unlink(missing_ok=True)
            with (
                write_atomically(path) as temporary_path,
                temporary_path.open("wb") as target,
                path.open("rb") as source,
            ):
                for start, size in ordered:
                    source.seek(start)
                    target.write(source.read(size))
        return set(extents)

    def append_records(self, records: Iterable[BaseModel]) -> None:
        with (self.path / RESULTS_FILENAME).open("a", encoding="utf-8", newline="\n") as results:
            results.writelines(map(_serialise_record, records))
            results.flush()
            os.fsync(results.fileno())

    def rewrite_records(self, records: Iterable[Record], settings: RunSettings) -> None:
        with (
            write_atomically(self.path / RESULTS_FILENAME) as temporary_path,
            temporary_path.open("w", encoding="utf-8") as results,
        ):
            results.writelines(map(_serialise_record, records))
        write_model(self.path / SETTINGS_FILENAME, settings)

    def read_records(self) -> Iterator[Record]:
        settings = self.settings
        return (migrate_record(record, settings) for record in self.read_lines(Record))

    def read_lines[Line: ResultLine](self, line_type: type[Line]) -> Generator[Line]:
        return (line for line, _ in self._read_lines_with_offsets(line_type))

    def _read_lines_with_offsets[Line: ResultLine](
        self, line_type: type[Line]
    ) -> Iterator[tuple[Line, tuple[int, int]]]:
        """Yield the first line of each row index, with its byte offset and size.

        A last line without a newline is skipped, as a killed process may have truncated it.
        """
        seen_indexes, end = set[int](), 0
        with (self.path / RESULTS_FILENAME).open("rb") as results:
            for line_number, text in enumerate(results, start=1):
                end += len(text)
                if text.endswith(b"\n") and text.strip():
                    line = self._parse_line(line_type, text, line_number)
                    if line.index not in seen_indexes:
                        seen_indexes.add(line.index)
                        yield line, (end - len(text), len(text))

    def _parse_line[Line: ResultLine](
        self, line_type: type[Line], text: bytes, line_number: int
    ) -> Line:
        with suppress(ValueError):
            if (line := line_type.model_validate_json(text)).is_complete:
                return line
        raise DalaError(
            f"{self.path / RESULTS_FILENAME}, line {line_number} is damaged. Delete that line, "
            "then repeat the command that created the run to recompute its row."
        )

    def write_kit_reference(self, kit_reference: KitReference) -> None:
        write_model(self.path / KIT_FILENAME, kit_reference)

    def write_summary(self, summary: Summary) -> None:
        """Write summary.json without the control rows, so that it holds no text of the data."""
        stored = serialise_model(summary)
        del stored["settings"]["control_rows"]
        write_json(self.path / SUMMARY_FILENAME, stored)


def list_runs(path: Path) -> list[RunDirectory]:
    """Return the runs of the benchmark at `path`, DALA runs first, or the single run there."""
    if not (path / BENCHMARK_FILENAME).is_file():
        return [RunDirectory.open_existing(path)]
    runs = [
        RunDirectory.open_existing(settings_path.parent)
        for settings_path in sorted(path.glob(f"*/{SETTINGS_FILENAME}"))
    ]
    if not runs:
        raise DalaError(f"The benchmark {path} has no runs.")
    return sorted(runs, key=lambda run: not run.settings.preset)


def pin_run_settings(path: Path, settings: BaseModel) -> None:
    expected = serialise_model(settings)
    stored = read_json(path) if path.exists() else expected
    if stored.get("command") != expected.get("command"):
        raise DalaError(f"{path.parent} holds the output of another command. Choose another --out.")
    if stored.get("format") != expected["format"]:
        raise DalaError(
            f"{path.parent} was begun by another version of textattack-dala, so it cannot be "
            "continued. `dala report` and `dala score` still open it. Choose another --out."
        )
    unpinned = {key: stored.get(key) for key in expected.keys() & {"control_rows"}}
    pin_settings(path, expected | unpinned, "Go back to that, or choose another --out.")


def format_json_line(value: object) -> str:
    # ASCII only, because some readers treat U+2028 as a line terminator.
    return json.dumps(value, allow_nan=False) + "\n"


def _serialise_record(record: BaseModel) -> str:
    return format_json_line(serialise_model(record))
