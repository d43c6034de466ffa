"""The output directory of `dala scan`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json, wrap_parse_errors, write_atomically
from textattack_dala.storage.replay_directory import JUNIT_FILENAME, MARKDOWN_FILENAME
from textattack_dala.storage.run_directory import (
    REPORT_FILENAME,
    SETTINGS_FILENAME,
    SUMMARY_FILENAME,
    RunDirectory,
    format_json_line,
)
from textattack_dala.storage.scan import (
    SCAN_COMMAND,
    SCAN_FORMAT_VERSION,
    ScanFlip,
    ScanRow,
    ScanSettings,
    ScanSummary,
)
from textattack_dala.storage.schemas import serialise_model

FLIPS_FILENAME = "flips.jsonl"
_DERIVED_FILENAMES = (
    *(SUMMARY_FILENAME, FLIPS_FILENAME),
    *(REPORT_FILENAME, JUNIT_FILENAME, MARKDOWN_FILENAME),
)


@dataclass(frozen=True)
class ScanDirectory:
    """summary.json is written after results.jsonl and flips.jsonl, and marks a finished scan."""

    path: Path

    @property
    def exists(self) -> bool:
        path = self.path / SETTINGS_FILENAME
        return path.is_file() and read_json(path).get("command") == SCAN_COMMAND

    @property
    def is_finished(self) -> bool:
        return self.exists and (self.path / SUMMARY_FILENAME).is_file()

    @property
    def settings(self) -> ScanSettings:
        with wrap_parse_errors(path := self.path / SETTINGS_FILENAME):
            if (stored := read_json(path)).get("format") != SCAN_FORMAT_VERSION:
                raise DalaError(f"The scan {self.path} is from a newer textattack-dala. Upgrade.")
            return ScanSettings.model_validate(stored)

    @property
    def summary(self) -> ScanSummary:
        settings = self.settings
        if not self.is_finished:
            raise DalaError(f"The scan {self.path} is unfinished. Run its command again.")
        with wrap_parse_errors(path := self.path / SUMMARY_FILENAME):
            return ScanSummary.model_validate(read_json(path) | {"settings": settings})

    def read_rows(self) -> Iterator[ScanRow]:
        return RunDirectory(self.path).read_lines(ScanRow)

    def read_finished_rows(self) -> Iterator[ScanRow]:
        """Like `read_rows`, but raise `DalaError` at the end if any row is missing."""
        row_count = 0
        for row in self.read_rows():
            row_count += 1
            yield row
        if row_count != self.settings.rows:
            raise DalaError(f"The scan {self.path} lacks rows. Run its command again.")

    def read_flips(self) -> Iterator[ScanFlip]:
        with wrap_parse_errors(path := self.path / FLIPS_FILENAME), path.open("rb") as lines:
            yield from map(ScanFlip.model_validate_json, lines)

    def write_flips(self, flips: Iterable[ScanFlip]) -> None:
        with (
            write_atomically(self.path / FLIPS_FILENAME) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="\n") as file,
        ):
            file.writelines(format_json_line(serialise_model(flip)) for flip in flips)

    def check_is_unused_or_scan(self) -> None:
        """Raise `DalaError` if a scan would replace the files of another command."""
        names = [
            name for name in (SETTINGS_FILENAME, *_DERIVED_FILENAMES) if (self.path / name).exists()
        ]
        if names and not self.exists:
            raise DalaError(f"{self.path} already holds a {names[0]}. Choose another --out.")

    def delete_derived_files(self) -> None:
        for name in _DERIVED_FILENAMES:
            (self.path / name).unlink(missing_ok=True)
