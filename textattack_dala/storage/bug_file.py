"""bugs.json, from which an attack's summary gets its bugs without querying the victim again."""

from pathlib import Path

from textattack_dala.domain.files import read_json, wrap_parse_errors
from textattack_dala.storage.bugs import BugResults

BUGS_FILENAME = "bugs.json"


def read_bug_results(run_directory: Path) -> BugResults | None:
    """Return the stored bugs, or None if the run has not searched for any."""
    with wrap_parse_errors(path := run_directory / BUGS_FILENAME):
        return BugResults.model_validate(read_json(path)) if path.exists() else None
