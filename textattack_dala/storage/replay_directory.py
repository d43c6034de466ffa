"""The output directory of `dala replay`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json, wrap_parse_errors
from textattack_dala.storage.replay import ReplayedRow, ReplaySettings, ReplaySummary
from textattack_dala.storage.run_directory import BENCHMARK_FILENAME, SUMMARY_FILENAME, RunDirectory

REPLAY_FILENAME, JUNIT_FILENAME, MARKDOWN_FILENAME = "replay.json", "junit.xml", "summary.md"


def open_single_run(path: Path) -> RunDirectory:
    """Open the run at `path`. Raise `DalaError` if it is a benchmark or a replay."""
    if (path / BENCHMARK_FILENAME).exists():
        raise DalaError(f"{path} is a benchmark. Name one of the runs in it.")
    if (path / REPLAY_FILENAME).exists():
        raise DalaError(f"{path} is a replay. Name the run that it came from.")
    return RunDirectory.open_existing(path)


@dataclass(frozen=True)
class ReplayDirectory:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / REPLAY_FILENAME).is_file()

    @property
    def is_finished(self) -> bool:
        return self.exists and (self.path / SUMMARY_FILENAME).is_file()

    @property
    def settings(self) -> ReplaySettings:
        with wrap_parse_errors(self.path / REPLAY_FILENAME):
            return ReplaySettings.model_validate(read_json(self.path / REPLAY_FILENAME))

    @property
    def summary(self) -> ReplaySummary:
        self._check_finished()
        with wrap_parse_errors(self.path / SUMMARY_FILENAME):
            return ReplaySummary.model_validate(read_json(self.path / SUMMARY_FILENAME))

    def read_rows(self) -> Iterator[ReplayedRow]:
        self._check_finished()
        return RunDirectory(self.path).read_lines(ReplayedRow)

    def _check_finished(self) -> None:
        if not self.is_finished:
            raise DalaError(f"The replay {self.path} is unfinished. Run its command again.")
