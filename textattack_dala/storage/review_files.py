"""The models of reviews.json and of the review file that the report saves, in formats 1 and 2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json

type Verdict = Literal["accept", "reject"]
type Format1Source = Literal["run", "file", "browser"]


class Format1Entry(BaseModel):
    run: str
    finding: str
    row: int
    verdict: Verdict | None
    """None clears the verdict."""
    sampled: bool = False
    """Whether the finding came from the random sample, not from a selection by the reviewer."""


class Choice(Format1Entry):
    """One action of a reviewer. Only `undone` ever changes, and only to True."""

    id: str
    time: int = 0
    """Milliseconds since the Unix epoch. Format 1 recorded none."""
    replaces: list[str] = []
    """The IDs of the finding's choices that the reviewer's page held."""
    undone: bool = False
    format_1_source: Format1Source | None = None
    """Where a migrated choice was read: a run's reviews.json, a saved file, or localStorage."""


class Format1File(BaseModel):
    format: Literal[1]
    reviews: list[Format1Entry]


class ReviewFile(BaseModel):
    format: Literal[2]
    reviews: list[Choice]


def read_review_file(path: Path) -> Sequence[Format1Entry]:
    """Return the entries of `path`. Those of a format 2 file are instances of `Choice`."""
    content = read_json(path)
    schema = Format1File if content.get("format") == 1 else ReviewFile
    try:
        return schema.model_validate(content).reviews
    except ValidationError as error:
        first_error = error.errors()[0]
        raise DalaError(
            f"{path} is not a review file of format 1 or 2: "
            f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}."
        ) from None
