"""Atomic writes, directory locks, and the check of settings before resuming."""

import hashlib
import json
import math
import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.json_parsing import CHUNK_SIZE, check_json_size, parse_json

_DIGEST_CHANGE_MESSAGES = {
    **dict.fromkeys(("fingerprint", "victim"), "the model's weights have changed, or its answers"),
    **dict.fromkeys(("data_digest", "data", "results_digest"), "the rows have changed"),
    "kit": "the kit has changed",
}
_SETTING_PRIORITIES = {
    "attack": -2,
    "model": -2,
    "fingerprint": -1,
    "rows": -1,
    "threshold": 1,
    "perplexity": 1,
}
"""If several settings differ, the lowest priority is reported: a cause, not a derived value."""


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` unless the block raises."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def compute_digest(value: Any) -> str:
    """Return a truncated SHA-256 of a JSON-serialisable `value`."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


@contextmanager
def wrap_parse_errors(path: Path) -> Iterator[None]:
    """Convert a parsing or validation `ValueError` into a `DalaError` that names `path`."""
    try:
        yield
    except DalaError:
        raise
    except ValueError as error:
        raise DalaError(f"{path} is damaged: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    with wrap_parse_errors(path):
        with path.open(encoding="latin-1") as file:  # One character per byte.
            check_json_size(iter(partial(file.read, CHUNK_SIZE), ""))
        if not isinstance(stored := parse_json(path.read_bytes()), dict):
            raise ValueError("it holds no JSON object.")
    return stored


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against other processes. The OS releases it if this one is killed."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout:
        raise DalaError(f"Another process is writing to {directory}. Wait for it to end.") from None
    with lock:
        yield


def pin_settings(path: Path, settings: dict[str, Any], recovery_hint: str) -> None:
    """Write `settings` to `path` or, if it exists, raise `DalaError` unless they match."""
    expected = json.loads(json.dumps(settings))
    if not path.exists():
        write_json(path, expected)
        return
    changes = list(_iter_changed_settings(read_json(path), expected))
    if changes:
        name, previous, current = min(
            changes, key=lambda change: _SETTING_PRIORITIES.get(change[0], 0)
        )
        reason = (
            _DIGEST_CHANGE_MESSAGES.get(name)
            or f"`{name}` was {reprlib.repr(previous)} and is now {reprlib.repr(current)}"
        )
        raise DalaError(f"Cannot resume: {reason}. {recovery_hint} (The work is in {path.parent}.)")


def _iter_changed_settings(
    previous: Any, current: Any, name: str = ""
) -> Iterator[tuple[str, Any, Any]]:
    """Yield (name, previous, current) for each innermost setting that differs."""
    if isinstance(previous, dict) and isinstance(current, dict):
        for key in current | previous:
            yield from _iter_changed_settings(previous.get(key), current.get(key), key)
    elif name == "threshold" and isinstance(previous, float) and isinstance(current, float):
        if not math.isclose(previous, current, rel_tol=1e-3):  # Recalibration changes rounding.
            yield name, previous, current
    elif previous != current:
        yield name, previous, current
