"""A persistent cache of a server's answers, so that no request is sent twice."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from textattack_dala.domain.errors import DalaError

RESPONSE_CACHE_FILE = "answers.sqlite"
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL; -- No fsync per commit. Only a power failure loses answers.
    CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS unbatched_answers (key BLOB PRIMARY KEY, answer TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS properties (key BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS spent AS SELECT 0 AS queries;
"""


class ResponseCache:
    """Stored in `directory`, or else in memory. Keys are hashes, so it holds no text or URL."""

    def __init__(self, directory: Path | None) -> None:
        if directory:
            directory.mkdir(parents=True, exist_ok=True)
        path = directory / RESPONSE_CACHE_FILE if directory else ":memory:"
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path, timeout=60, check_same_thread=False)
            self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise DalaError(
                f"Cannot open response cache {path}: {error}. Delete it to resend all requests."
            ) from None
        weakref.finalize(self, self._database.close)

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM answers").fetchone()[0])

    def get_answers(self, keys: Iterable[bytes], unbatched: bool) -> dict[bytes, Any]:
        """With `unbatched`, return only answers to requests that held a single item."""
        table = "unbatched_answers" if unbatched else "answers"
        query = f"SELECT key, answer FROM {table} WHERE key = ?"
        with self._lock:
            rows = [row for key in keys for row in self._database.execute(query, [key])]
        return {key: json.loads(answer) for key, answer in rows}

    def add_answers(self, answers: Mapping[bytes, Any], unbatched: bool) -> None:
        """Keep the first answer for each key, so that a resumed search is deterministic."""
        rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
        with self._lock, self._database:
            for table in ("answers", "unbatched_answers") if unbatched else ("answers",):
                self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)

    def get_property(self, key: bytes) -> str | None:
        with self._lock:
            query = "SELECT value FROM properties WHERE key = ?"
            row = self._database.execute(query, [key]).fetchone()
        return str(row[0]) if row else None

    def set_property(self, key: bytes, value: str) -> None:
        with self._lock, self._database:
            self._database.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", [key, value])

    def clear(self) -> None:
        with self._lock:
            self._database.executescript(
                "DELETE FROM answers; DELETE FROM unbatched_answers; DELETE FROM properties; "
                "UPDATE spent SET queries = 0; VACUUM"
            )

    def reserve_queries(self, query_count: int, max_queries: int | None = None) -> bool:
        """Add `query_count` to the total, or return False if that would exceed `max_queries`."""
        update = (
            "UPDATE spent SET queries = queries + :n WHERE :cap IS NULL OR queries + :n <= :cap"
        )
        with self._lock, self._database:
            return bool(
                self._database.execute(update, {"n": query_count, "cap": max_queries}).rowcount
            )
