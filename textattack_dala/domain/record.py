"""One line of results.jsonl. docs/formats.md explains its keys."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit, split_at_edits
from textattack_dala.domain.text import Text, is_blank

Status = Literal["succeeded", "failed", "skipped", "unmeasured", "error"]
CoverageGap = Literal[
    "no_edits",
    "few_editable_words",
    "foreign_language",
    "query_budget",
    "truncated",
    "unconfirmed",
    "error",
]
"""Why a row without a flip is no evidence of robustness."""
TextSide = Literal["original", "adversarial"]
PAPER_DETECTORS = frozenset({"msp", "md"})
_ROW_FIELDS = frozenset(
    {"queries", "seconds", "truncated", "confirmation_queries", "unconfirmed", "answers"}
    | {"alternatives", "abstention_edits"}
)
"""The fields of a `Record` that describe its row, and not one success."""


class StoredEdit(BaseModel):
    """An `Edit`, with its column by name."""

    column: str
    start: int
    end: int
    replacement: str
    kind: str


class StoredAnswer(BaseModel):
    """A black box's answer to the row's text with `edits`, by which a changed model is noticed."""

    edits: list[StoredEdit]
    prediction: int
    probability: float
    """Of the row's label."""


class ResultLine(BaseModel):
    """A line of any results.jsonl."""

    index: int

    @property
    def is_complete(self) -> bool:
        return True


class Record(ResultLine):
    """One attacked row and its grades. docs/formats.md describes every field.

    Attributes:
        index: The row's index in the data.
        label: The row's class index.
        status: "succeeded", "failed", "skipped", "unmeasured" or "error".
        original: The original text, by column name.
        adversarial: The edited text, by column name, if the attack succeeded.
        edits: The edits that turn `original` into `adversarial`.
        valid: Whether the edits keep the meaning, or None if not judged.
        queries: The number of texts that the search sent to the victim.

    Example:
        >>> record = Record(index=0, label=1, status="failed", original={"text": "A good film."})
        >>> record.is_finding
        False
    """

    label: int | None
    status: Status
    original: dict[str, str]
    adversarial: dict[str, str] | None = None
    edits: list[StoredEdit] = []
    valid: bool | None = None
    """Whether the edits keep the meaning, detected or not. None if not judged."""
    valid_reason: str | None = None
    verdict_source: str | None = None
    """Who gave the verdict: "certificate", "rule" or a judge's name. None in an earlier run."""
    queries: int = 0
    seconds: float = 0.0
    error: str | None = None
    traceback: str | None = None
    gap: CoverageGap | None = None
    """Set if `status` is "unmeasured" or "error", and for an inconclusive "failed" row."""
    truncated: bool = False
    """Whether the original exceeds the victim's window."""
    confirmed: bool | None = None
    """True once a success has flipped when sent alone. Formats 1 and 2 did not check that."""
    confirmation_queries: int = 0
    unconfirmed: list[dict[str, str]] = []
    """The edited texts that flipped in a batch but not when sent alone."""
    answers: list[StoredAnswer] = []
    abstention_edits: list[StoredEdit] = []
    """The smallest edit set on which the victim abstained, if the attack met one."""
    prediction: int | None = None
    """-1 if the victim abstained on the original."""
    adversarial_prediction: int | None = None
    scores: dict[TextSide, dict[str, float]] = {}
    flagged: dict[TextSide, list[str]] = {}
    undetected: bool | None = None
    """Whether a success passes the run's `finding_detectors`. None where there are none."""
    must_evade: bool = False
    """Whether the user named those detectors with --aim, so that a finding must pass them."""
    judged: dict[TextSide, int] = {}
    words: int | None = None
    words_changed: int | None = None
    similarity: float | None = None
    perplexity_ratio: float | None = None
    alternatives: list[Record] = Field(default_factory=list)
    """The row's other successes. Rates count only the primary one."""

    @model_validator(mode="after")
    def _fill_derived_fields(self) -> Self:
        if self.status == "error":
            self.gap = "error"
        if self.adversarial and not self.edits:
            self.set_edits(diff_texts(self.get_text("original"), self.get_text("adversarial")))
        return self

    @property
    def is_empty(self) -> bool:
        return self.status == "skipped" and is_blank(self.get_text("original"))

    @property
    def is_complete(self) -> bool:
        """Whether it has every field of a graded record."""
        is_graded = all(side in self.flagged and side in self.scores for side in self.sides)
        is_consistent = (
            (self.status == "succeeded") == bool(self.adversarial) == ("adversarial" in self.sides)
        )
        has_known_columns = all(edit.column in self.original for edit in self.edits)
        has_complete_alternatives = all(record.is_complete for record in self.alternatives)
        return is_graded and is_consistent and has_known_columns and has_complete_alternatives

    @property
    def sides(self) -> tuple[TextSide, ...]:
        """Which of its texts are graded."""
        if self.status == "error" or self.label is None or self.is_empty:
            return ()
        return ("original", "adversarial") if self.adversarial else ("original",)

    def get_text(self, side: TextSide) -> Text:
        return tuple(getattr(self, side).values())

    def get_edits(self) -> list[Edit]:
        return self.resolve_edits(self.edits)

    def resolve_edits(self, edits: Iterable[StoredEdit]) -> list[Edit]:
        columns = list(self.original)
        return [
            Edit(columns.index(edit.column), edit.start, edit.end, edit.replacement, edit.kind)
            for edit in edits
        ]

    def set_edits(self, edits: Iterable[Edit]) -> None:
        self.edits = build_stored_edits(edits, list(self.original))

    def split_columns_at_edits(self) -> dict[str, list[str | list[str]]]:
        edits = self.get_edits()
        return {
            name: split_at_edits(column_text, [edit for edit in edits if edit.column == column])
            for column, (name, column_text) in enumerate(self.original.items())
        }

    @property
    def all_records(self) -> list[Record]:
        return [self, *self.alternatives]

    def set_successes(self, successes: Sequence[Record]) -> None:
        """Keep only `successes`, from `all_records`, and make the first the primary one."""
        failed_record = Record(
            index=self.index, label=self.label, status="failed", original=self.original
        )
        for name in ("scores", "flagged", "judged"):
            by_side = getattr(self, name)
            setattr(
                failed_record, name, {side: by_side[side] for side in by_side.keys() & {"original"}}
            )
        failed_record.prediction = self.prediction
        row_defaults = {name: getattr(failed_record, name) for name in _ROW_FIELDS}
        first, *others = [success.model_copy(update=row_defaults) for success in successes] or [
            failed_record
        ]
        for name in Record.model_fields.keys() - _ROW_FIELDS:
            setattr(self, name, getattr(first, name))
        self.alternatives = others

    @property
    def is_undetected(self) -> bool:
        """Whether a success passes the detectors. True if there are none."""
        return self.passes_paper_detectors if self.undetected is None else self.undetected

    @property
    def passes_paper_detectors(self) -> bool:
        return self.status == "succeeded" and PAPER_DETECTORS.isdisjoint(
            self.flagged["adversarial"]
        )

    @property
    def is_candidate(self) -> bool:
        """Whether it is a success that is a finding if it keeps the meaning."""
        return self.is_undetected if self.must_evade else self.status == "succeeded"

    @property
    def is_finding(self) -> bool:
        """A success that keeps the meaning and, under --aim, passes the named detectors.

        The grader removes each success that does not flip when sent alone.
        """
        return self.is_candidate and bool(self.valid)

    @property
    def is_driven_to_abstention(self) -> bool:
        """Whether edits made the victim abstain, and no flip that may be valid was found."""
        has_no_flip = self.status == "failed" or self.valid is False
        return has_no_flip and bool(self.abstention_edits)

    def set_gap(self, gap: CoverageGap | None) -> None:
        """Give `gap` to a "failed" row that has none.

        The row becomes "unmeasured", and leaves the denominators, only if no edited text was
        queried. A searched row stays "failed", because with a flip it would have been counted.
        """
        if gap and self.status == "failed" and not self.gap:
            is_untried = gap == "no_edits" or (self.queries == 1 and gap != "unconfirmed")
            self.status, self.gap = "unmeasured" if is_untried else "failed", gap

    @property
    def kinds(self) -> list[str]:
        return sorted({edit.kind for edit in self.edits})

    def is_label_confirmed_by_judge(self, side: TextSide) -> bool:
        return self.judged.get(side, -1) == self.label


def build_stored_edits(edits: Iterable[Edit], columns: Sequence[str]) -> list[StoredEdit]:
    return [
        StoredEdit(**edit._asdict() | {"column": columns[edit.column]}) for edit in sorted(edits)
    ]
