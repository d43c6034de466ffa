"""The models of the files that `dala scan` writes. docs/formats.md documents the keys."""

from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field, PositiveInt

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.record import ResultLine, StoredEdit
from textattack_dala.domain.text import Text
from textattack_dala.storage.bugs import Bug, BugSearch
from textattack_dala.storage.checks import GatedResult
from textattack_dala.victims.options import VictimSettings

SCAN_FORMAT_VERSION = 1
SCAN_COMMAND = "scan"


class ScanHead(BaseModel):
    """One decision of the victim. The first is its class. Each label of a multi-label head follows.

    Attributes:
        label: The label, or None for the first head.
        class_names: The classes. For a label they are "not LABEL" and "LABEL".
        has_labels: Whether the data gives its true classes. If not, clean answers stand in.
    """

    label: str | None = None
    class_names: list[str]
    has_labels: bool


class ScanSettings(BaseModel):
    """settings.json. A scan resumes only with equal settings."""

    command: Literal["scan"] = "scan"
    format: int = SCAN_FORMAT_VERSION
    model: str
    fingerprint: str
    victim: VictimSettings
    data_digest: str
    rows: int
    columns: list[str]
    heads: list[ScanHead]
    score_names: list[str]
    """What each entry of `score_shifts` measures. Empty for a victim that returns no scores."""
    slice_columns: list[str]
    sampling: dict[str, Any]
    """`PerturbationSampler.get_settings()`: all that the samples depend on, except the text."""

    @property
    def perturbation_names(self) -> list[str]:
        return list(self.sampling["names"])

    @property
    def is_multi_label(self) -> bool:
        return len(self.heads) > 1

    @property
    def has_labels(self) -> bool:
        return any(head.has_labels for head in self.heads)


class ChangedSample(BaseModel):
    """A sample whose answer differs from the clean one. The lists have an entry for each head."""

    edits: list[tuple[int, int, int, str, str]]
    """The fields of each `Edit`."""
    predictions: list[int]
    """Class indexes, or -1 for an abstention."""
    scores: list[float] | None
    """The probability of the class that was predicted for the clean text."""

    def get_edits(self) -> Edits:
        return tuple(Edit(*fields) for fields in self.edits)


class VariantSample(BaseModel):
    """An answered sample of a perturbation that reports each variant, such as an identity term."""

    variant: str
    predictions: list[int]
    score_shifts: list[float]
    """The sample's scores minus the clean ones, in the order of `ScanSettings.score_names`."""


class RowSamples(BaseModel):
    """The answers to the samples of one perturbation of one row."""

    sample_count: PositiveInt
    checksum: int
    """The CRC-32 of the samples' edits, by which `compare` verifies that two scans are paired."""
    error_count: int = 0
    """The samples that the victim refused."""
    changed: list[ChangedSample] = Field(default_factory=list)
    variants: list[VariantSample] = Field(default_factory=list)

    @property
    def answered_count(self) -> int:
        """The samples that the victim did not refuse. Abstentions are among them."""
        return self.sample_count - self.error_count


class ScanRow(ResultLine):
    """One line of results.jsonl. The lists have an entry for each head.

    Attributes:
        index: The row's index in the data.
        status: "scanned", or why the row has no samples.
        original: The text, by column name.
        labels: The true class indexes, or None where the data gives none.
        slices: The row's value in each --slice-by column.
        predictions: The clean answer: class indexes, or -1 for an abstention.
        scores: The probability of each of `predictions`, if the victim returns scores.
        samples: The results of each perturbation that applies to the row.
        error: The message for the row's first refused text.

    Example:
        >>> row = next(scanned.rows())
        >>> row.original, row.predictions, row.samples["typo"].changed
    """

    status: Literal["scanned", "empty", "unlabelled", "error"]
    original: dict[str, str]
    labels: list[int | None]
    slices: list[str] = Field(default_factory=list)
    predictions: list[int] = Field(default_factory=list)
    scores: list[float] | None = None
    samples: dict[str, RowSamples] = Field(default_factory=dict)
    error: str | None = None

    @property
    def text(self) -> Text:
        return tuple(self.original.values())

    @property
    def is_complete(self) -> bool:
        answers = [
            self.predictions,
            *(sample.predictions for result in self.samples.values() for sample in result.changed),
        ]
        has_every_head = set(map(len, answers)) == {len(self.labels)}
        has_valid_counts = all(
            result.error_count + len(result.changed) <= result.sample_count
            for result in self.samples.values()
        )
        return (
            bool(self.labels) and has_valid_counts and (self.status != "scanned" or has_every_head)
        )

    @cached_property
    def correct_classes(self) -> tuple[int | None, ...]:
        """For each head, the clean prediction, or None if it is wrong or an abstention.

        A head without a label counts as right unless the first head is wrong.
        """
        if self.status != "scanned" or self.predictions[0] < 0:
            return (None,) * len(self.labels)
        is_first_correct = self.labels[0] in (None, self.predictions[0])
        return tuple(
            prediction if (is_first_correct if label is None else label == prediction) else None
            for label, prediction in zip(self.labels, self.predictions, strict=True)
        )

    @property
    def is_correct(self) -> bool:
        """Whether the clean answer is right on every head."""
        return None not in self.correct_classes

    def list_flipped_heads(self, predictions: list[int]) -> list[int]:
        """Return the heads whose correct clean answer `predictions` replace by another class."""
        return [
            head
            for head, correct_class in enumerate(self.correct_classes)
            if correct_class is not None and 0 <= predictions[head] != correct_class
        ]


class ScanFlip(BaseModel):
    """One line of flips.jsonl: a sample that turns a correct answer into another class.

    Attributes:
        index: The row's index in the data.
        perturbation: The name of the perturbation.
        original: The text, by column name.
        adversarial: The perturbed text, by column name.
        prediction: The class index for `original`.
        adversarial_prediction: The class index for `adversarial`.
        head: The label that flipped, for a multi-label victim. Its classes are 0 and 1.
        score: The probability of `prediction` for `original`, if the victim returns scores.
        adversarial_score: The probability of the same class for `adversarial`.
        edits: The edits that turn `original` into `adversarial`.

    Example:
        >>> [flip.adversarial for flip in scanned.flips() if flip.perturbation == "typo"]
    """

    index: int
    perturbation: str
    original: dict[str, str]
    adversarial: dict[str, str]
    prediction: int
    adversarial_prediction: int
    head: str | None
    score: float | None
    adversarial_score: float | None
    edits: list[StoredEdit]


class FlipRates(BaseModel):
    """The effect of a perturbation on a group of rows. None means undefined.

    Each rate is a mean over rows of the fraction of a row's samples.

    Attributes:
        row_count: The rows that the victim gets right and the perturbation applies to.
        flip_rate: On those rows, the samples that get another class.
        interval: The 95% interval of `flip_rate`, with rows as the independent units.
        abstention_rate: On those rows, the samples on which the victim abstains.
        sample_count: The answered samples of those rows.
        flip_count: The samples that flip.
        applicable_row_count: The rows that the perturbation applies to, right or wrong.
        clean_accuracy: The accuracy on the applicable rows. None without labels.
        perturbed_accuracy: The accuracy on their samples. An abstention is not correct.
    """

    row_count: int
    flip_rate: float | None
    interval: list[float] | None
    abstention_rate: float | None
    sample_count: int
    flip_count: int
    applicable_row_count: int
    clean_accuracy: float | None
    perturbed_accuracy: float | None


class ScoreShift(BaseModel):
    """The mean change of a score from the clean text, and its 95% interval."""

    mean: float
    interval: list[float] | None


class VariantSummary(BaseModel):
    """One variant, such as an identity term. `row_count` and `flip_rate` are as in `FlipRates`."""

    row_count: int
    flip_rate: float | None
    interval: list[float] | None
    applicable_row_count: int
    score_shifts: dict[str, ScoreShift]
    """Over the applicable rows, by the names of `ScanSettings.score_names`."""


class PerturbationSummary(FlipRates):
    """The effect of one perturbation on all rows, and on each class, slice and variant."""

    description: str
    error_count: int
    """The samples that the victim refused. No rate counts them."""
    max_flip_rate: float | None
    """`flip_rate` if every refused sample, and every sample of a refused row, flipped."""
    by_class: dict[str, FlipRates]
    by_slice: dict[str, dict[str, FlipRates]]
    """By column, then by value."""
    by_variant: dict[str, VariantSummary]


class ScanCounts(BaseModel):
    """Row counts. Each row is in one of them."""

    correct: int = 0
    """Right on every head. Without labels, every answered row."""
    wrong: int = 0
    abstained: int = 0
    unlabelled: int = 0
    empty: int = 0
    error: int = 0


class ScanSummary(GatedResult):
    """The figures of a scan, as stored in summary.json.

    Attributes:
        rows: The number of rows.
        counts: The rows by their clean outcome.
        clean_accuracy: The accuracy on the clean rows. None without labels.
        perturbations: The figures of each perturbation.
        bugs: The rules behind the flips, worst first.
        bug_search: The cost and the limits of the search for `bugs`.
        separation_problem: Why the clean rows do not show that the victim separates the classes.
        checks: The outcome of each limit of the gate. `gate_failure` joins their failures.

    Example:
        >>> summary.perturbations["typo"].flip_rate, summary.bugs[0].description
    """

    rows: int
    counts: ScanCounts
    clean_accuracy: float | None
    perturbations: dict[str, PerturbationSummary]
    bugs: list[Bug] = Field(default_factory=list)
    bug_search: BugSearch | None = None
    separation_problem: str | None = None
    notes: list[str] = Field(default_factory=list)
    settings: ScanSettings
    versions: dict[str, str] = Field(default_factory=dict)


_RATE_KEYS = """
    row_count flip_rate interval abstention_rate sample_count flip_count applicable_row_count
    clean_accuracy perturbed_accuracy
"""
SCAN_SCHEMAS: dict[type[BaseModel], str] = {
    ScanHead: "label class_names has_labels",
    ScanSettings: """
        command format model fingerprint victim data_digest rows columns heads score_names
        slice_columns sampling
    """,
    ChangedSample: "edits predictions scores",
    VariantSample: "variant predictions score_shifts",
    RowSamples: "sample_count checksum error_count changed variants",
    ScanRow: "index status original labels slices predictions scores samples error",
    ScanFlip: """
        index perturbation original adversarial prediction adversarial_prediction head score
        adversarial_score edits
    """,
    FlipRates: _RATE_KEYS,
    ScoreShift: "mean interval",
    VariantSummary: "row_count flip_rate interval applicable_row_count score_shifts",
    PerturbationSummary: f"""
        {_RATE_KEYS} description error_count max_flip_rate by_class by_slice by_variant
    """,
    ScanCounts: "correct wrong abstained unlabelled empty error",
    ScanSummary: """
        checks rows counts clean_accuracy perturbations bugs bug_search separation_problem notes
        settings versions gate_failure
    """,
}
"""The stored keys of these models, for `SCHEMAS`."""
