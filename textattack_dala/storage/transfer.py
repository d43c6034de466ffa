"""The models of the files that `dala transfer` writes."""

from pydantic import BaseModel, Field, JsonValue

from textattack_dala.domain.record import ResultLine
from textattack_dala.storage.summary import RatesWithIntervals


class TransferSettings(BaseModel):
    format: int = 1
    target: str
    prompt: str
    answers: list[str]
    run: dict[str, JsonValue]


class TransferRow(ResultLine):
    """One line of a transfer's results.jsonl."""

    label: int | None
    clean_answer: int | None
    attacked_answer: int | None
    flagged: list[str]


class TransferSummary(RatesWithIntervals):
    target: str
    attack: str
    adapted: str
    rows: int
    unparseable: dict[str, int]
    notes: list[str]
    settings: TransferSettings | None = None
    versions: dict[str, str] = Field(default_factory=dict)
