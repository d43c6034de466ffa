"""Excel and OpenDocument workbooks."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

import psutil

from textattack_dala.data.grid import Cells, ParsingHints, build_grid_table
from textattack_dala.data.layout import Layout
from textattack_dala.data.limits import (
    MAX_COMPRESSION_RATIO,
    InputLimitError,
    check_decompressed_size,
)
from textattack_dala.data.spool import get_spool
from textattack_dala.data.table import Table
from textattack_dala.domain.errors import DalaError

BASE_MEMORY_LIMIT = 2**30
POLL_INTERVAL_SECONDS = 0.02
_WORKER_SCRIPT = Path(__file__).with_name("workbook_worker.py")


def open_spreadsheet(
    name: str, path: Path, layout: Layout, hints: ParsingHints, cache_key: Hashable
) -> Table:
    key = (cache_key, layout.sheet)
    lines = get_spool(key, lambda: _read_lines(name, path, layout))
    return build_grid_table(name, lines, layout.header, hints, key)


def _read_lines(name: str, path: Path, layout: Layout) -> list[tuple[int, Cells]]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # .xls is not a zip file.
        decompressed_size = sum(member.file_size for member in archive.infolist())
        check_decompressed_size(name, path.stat().st_size, decompressed_size)
    sheets = json.loads(_run_worker(name, path, layout.sheet))
    nonempty_sheets = [rows for rows in sheets.values() if rows]
    if len(nonempty_sheets) > 1 or layout.sheet not in (None, *sheets):
        raise DalaError(f"{name} has the sheets {', '.join(sheets)}. Name one with --sheet.")
    return nonempty_sheets[0] if nonempty_sheets else []


def _run_worker(name: str, path: Path, sheet_name: str | None) -> bytes:
    """Parse the workbook in a subprocess, and kill that if it exceeds the memory limit.

    calamine expands repeated cells, shared strings and sparse ranges in one native call, so a
    file of 1 kB can allocate gigabytes before any cell can be counted.
    """
    memory_limit = BASE_MEMORY_LIMIT + MAX_COMPRESSION_RATIO * path.stat().st_size
    command = [sys.executable, "-P", str(_WORKER_SCRIPT), str(path), *filter(None, [sheet_name])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as worker:
        while True:
            try:
                stdout, stderr = worker.communicate(timeout=POLL_INTERVAL_SECONDS)
                break
            except subprocess.TimeoutExpired:
                if _get_memory_usage(worker.pid) > memory_limit:
                    worker.kill()
                    raise InputLimitError(
                        f"{name} needs more than {memory_limit // 2**20:,} MiB of memory to read. "
                        "Delete its unused cells, or save it as CSV."
                    ) from None
    if worker.returncode:
        reason = stderr.decode(errors="replace").strip() or f"exit code {worker.returncode}"
        raise DalaError(f"Cannot read {name} as a workbook: {reason}")
    return stdout


def _get_memory_usage(pid: int) -> int:
    """Return resident bytes, with child processes: a Windows venv's `python` is a launcher."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return sum(member.memory_info().rss for member in (process, *process.children()))
    return 0
