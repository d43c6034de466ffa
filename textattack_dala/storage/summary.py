"""The models of a run's summary.json. docs/metrics.md defines the metrics."""

from typing import Literal

from pydantic import BaseModel

from textattack_dala.domain.record import CoverageGap
from textattack_dala.storage.bugs import Bug, BugSearch
from textattack_dala.storage.settings import RunSettings

Headline = Literal["valid_asr", "valid_nasr", "nasr.both", "nasr.aimed", "asr"]
GAP_DESCRIPTIONS: dict[CoverageGap, str] = {
    "no_edits": "offered no edit of the chosen kinds",
    "few_editable_words": "had hardly any editable word",
    "foreign_language": "were in another language than --language",
    "query_budget": "had too small a --query-budget",
    "truncated": "were truncated by the victim",
    "unconfirmed": "flipped in a batch but not when sent alone",
    "error": "ended in an error",
}


class Coverage(BaseModel):
    """Counts of the eligible rows, whose status is succeeded, failed, unmeasured or error."""

    rate: float | None
    """The share of the eligible rows that have no gap."""
    eligible_row_count: int
    gaps: dict[CoverageGap, int]
    """The inconclusive rows, the unmeasured rows and the rows in error, by reason."""
    truncated_row_count: int
    """All rows that exceed the victim's window, whatever their status."""

    @property
    def gap_count(self) -> int:
        return sum(self.gaps.values())

    def describe_gaps(self) -> str:
        return "; ".join(
            f"{row_count:,} of {self.eligible_row_count:,} rows {GAP_DESCRIPTIONS[gap]}"
            for gap, row_count in self.gaps.items()
        )


class ReviewSummary(BaseModel):
    accepted: int
    rejected: int
    sample: int
    """The length of the reviewed prefix of the random order."""
    accepted_in_sample: int
    corrected: float | None
    """Valid ASR by the reviewers' verdicts, or valid NASR if `settings.samples_undetected`."""
    interval: list[float] | None


class Rates[T](BaseModel):
    """Metric values if `T` is float, or their 95% intervals. None means undefined."""

    clean_accuracy: T | None = None
    accuracy_under_attack: T | None = None
    asr: T | None = None
    nasr: dict[str, T | None] = {}
    dr: dict[str, T | None] = {}
    false_alarm_rate: dict[str, T | None] = {}
    valid_asr: T | None = None
    valid_asr_spelled: T | None = None
    valid_nasr: T | None = None
    valid_nasr_spelled: T | None = None
    by_kind: dict[str, T | None] = {}
    """The headline, counting only the successes that have an edit of each kind."""
    label_kept_nasr: T | None = None
    valid_asr_edits: dict[str, T | None] = {}
    """Valid ASR, counting only the successes with at most each number of edits."""
    valid_asr_queries: dict[str, T | None] = {}
    """Valid ASR, counting only the rows whose search took at most each number of queries."""
    abstention: T | None = None
    """Of the attacked rows, those with no valid flip that edits drove to an abstention."""
    clean_abstention: T | None = None

    def get_rate(self, metric: str) -> T | None:
        """Look up a metric by the name that --fail-metric takes, as in "nasr.both"."""
        group, _, key = metric.partition(".")
        rate: T | None = getattr(self, group).get(key) if key else getattr(self, group)
        return rate


class RatesWithIntervals(Rates[float]):
    intervals: Rates[list[float]]


class ClassSummary(RatesWithIntervals):
    label: int
    name: str
    rows: int


class RowCounts(BaseModel):
    succeeded: int
    failed: int
    skipped: int
    error: int
    unmeasured: int = 0
    unlabelled: int
    empty: int = 0
    undetected: int
    valid: int | None
    """Rows with a finding."""
    abstained: int = 0
    """Attacked rows with no valid flip that edits drove to an abstention."""
    clean_abstained: int = 0
    """Skipped rows on whose original text the victim abstained."""
    inconclusive: int = 0
    """Failed rows with a coverage gap. They count in the rates, as not flipped."""
    label_confirmed: int = 0
    """Attacked rows that the label judge gets right: the denominator of `label_kept_nasr`."""

    @property
    def attacked(self) -> int:
        return self.succeeded + self.failed

    @property
    def uncounted(self) -> int:
        """The eligible rows that are in no attack rate's denominator."""
        return self.unmeasured + self.error


class Summary(RatesWithIntervals):
    """The metrics of a run, as stored in summary.json. Rates are fractions, or None if undefined.

    Example:
        >>> run.summary.valid_asr, run.summary.intervals.valid_asr, run.summary.counts.attacked
    """

    rows: int
    counts: RowCounts
    headline: Headline = "valid_asr"
    """The metric that the gate reads by default."""
    coverage: Coverage
    hidden_abstentions: dict[str, int] = {}
    """For each gate metric, the rows with no gap that it would count if abstentions were flips."""
    balanced_accuracy: float | None
    """The mean clean recall of all the data's classes, with the control rows."""
    separation_problem: str | None
    """Why the clean rows do not show that the victim separates the classes."""
    noisy_detectors: list[str]
    """The detectors whose false-alarm rate is far above its nominal value."""
    valid_nasr_undefined_because: str | None
    judge_accuracy: float | None
    auroc: dict[str, float | None]
    queries: float | None
    confirmation_queries: int
    """The total over all rows. `queries` is a mean per attacked row, and excludes these."""
    words_changed: float | None
    share_of_words_changed: float | None
    similarity: float | None
    perplexity_ratio: float | None
    seconds: float
    by_class: list[ClassSummary]
    bugs: list[Bug] = []
    """Worst first."""
    bug_search: BugSearch | None = None
    """None if the run did not search for bugs."""
    reviewed: ReviewSummary | None = None
    notes: list[str]
    settings: RunSettings
    seed: int
    versions: dict[str, str] = {}
