"""The formatted result of `scan`, `replay` or `compare`, for a terminal, Markdown or JUnit XML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textattack_dala.report.formatting import TableRows
from textattack_dala.storage.checks import LimitCheck


class JunitCase(NamedTuple):
    """A JUnit test case. It passes unless `failure` or `skipped` is set."""

    group: str
    name: str
    details: str = ""
    failure: str | None = None
    skipped: str | None = None


@dataclass(frozen=True)
class CiReport:
    command: str
    subject: str
    verdict: str
    table: TableRows
    notes: Sequence[str]
    checks: Sequence[LimitCheck]
    cases: Sequence[JunitCase]
    examples: Sequence[str] = ()
    """Examples of findings that are not fixed."""
    highlights: Sequence[str] = ()
    """Sentences that follow `verdict` as a numbered list, such as a scan's top bugs."""
    extra_tables: Sequence[TableRows] = ()
