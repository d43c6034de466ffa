"""The bugs of a scan or an attack, as stored in summary.json. docs/bugs.md explains the keys."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

RuleOperation = Literal["prepend", "append", "substitute", "perturb"]


class Rule(BaseModel):
    """An edit that applies to many texts.

    Attributes:
        operation: "prepend" and "append" insert `new`. "substitute" replaces `old` by `new`.
            "perturb" samples the perturbation `kind`, restricted by `old` and `variant`.
        kind: The name of the perturbation or the edit kind.
        old: The word or phrase that is edited, in lower case.
        new: The inserted text or the replacement.
        variant: A subtype of the perturbation, such as one emoji or one identity term.
        column: The index of the edited column, or None for any column.

    Example:
        >>> Rule(operation="substitute", kind="synonym", old="but", new="yet").new
        'yet'
    """

    model_config = ConfigDict(frozen=True)

    operation: RuleOperation
    kind: str
    old: str = ""
    new: str = ""
    variant: str = ""
    column: NonNegativeInt | None = None


class BugExample(BaseModel):
    """One row that a rule flips.

    Attributes:
        index: The row's index in the data.
        original: The original text, by column name.
        adversarial: The text after the rule, by column name.
        prediction: The name of the class that the victim predicts for `original`.
        adversarial_prediction: The same for `adversarial`.
        score: The probability of `prediction` for `original`. None for a label-only victim.
        adversarial_score: The probability of the same class for `adversarial`.
    """

    index: int
    original: dict[str, str]
    adversarial: dict[str, str]
    prediction: str
    adversarial_prediction: str
    score: float | None
    adversarial_score: float | None


class MergedRule(BaseModel):
    """A rule that flips mostly the same rows as a bug's own rule."""

    description: str
    rule: Rule
    row_count: int
    flip_rate: float


class ConfidenceThreshold(BaseModel):
    """The effect of rejecting every answer whose probability is below `threshold`.

    Attributes:
        threshold: The minimum probability of an accepted answer.
        stopped_flip_rate: The fraction of the bug's flips that are rejected.
        clean_rejection_rate: The fraction of the correctly classified clean rows that are rejected.
    """

    threshold: float
    stopped_flip_rate: float
    clean_rejection_rate: float


class Bug(BaseModel):
    """A rule, with its flip rate on the rows that it applies to.

    Attributes:
        description: The rule and its effect, in one sentence without figures.
        class_name: The class whose rows flip, or None for all classes. Its key is "class".
        row_count: The number of correctly classified rows on which the rule was measured.
        flip_rate: The mean, over those rows, of the fraction of a row's samples that flip.
        interval: The 95% interval of `flip_rate`.
        examples: Up to three flips.
        applicable_row_count: The estimated number of rows that the rule applies to.
        rule: The rule, which `RuleApplier` can apply to other texts.
        merged_rules: Other rules that flip mostly the same rows, worst first.
        advice: What to try, best first, as complete sentences.
        confidence_threshold: A threshold that stops most flips, if there is a cheap one.

    Example:
        >>> bug = run.summary.bugs[0]
        >>> bug.description, bug.class_name, bug.flip_rate, bug.advice
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    description: str
    class_name: str | None = Field(alias="class")
    row_count: int
    flip_rate: float
    interval: list[float]
    examples: list[BugExample]
    applicable_row_count: int
    rule: Rule
    merged_rules: list[MergedRule] = []
    advice: list[str] = []
    confidence_threshold: ConfidenceThreshold | None = None


class BugConfig(BaseModel):
    """The limits and thresholds of the search for bugs."""

    model_config = ConfigDict(frozen=True)

    max_query_count: PositiveInt = 20_000
    """The maximum number of texts that are sent to the victim."""
    max_rule_count: PositiveInt = 1_000
    """The maximum number of rules that are measured by querying the victim."""
    max_rows_per_rule: PositiveInt = 5_000
    max_bug_count: PositiveInt = 25
    min_flip_rate: float = 0.05
    """A bug's flip rate is significantly above this."""
    significance_level: float = 0.05
    """The false discovery rate of all tests together."""
    min_overlap: float = 0.6
    """A rule is merged into worse bugs that flip this fraction of its flipped rows."""
    attribution_fraction: float = 0.1
    """The maximum fraction of the queries that is spent on isolating the responsible edits."""
    screening_fraction: float = 0.4
    """The maximum fraction that is spent on rules that no flip suggested."""
    stage_row_counts: tuple[int, ...] = (8, 32, 128)
    """The rows on which a rule is measured in each stage, while it remains promising."""
    stage_fraction: float = 0.35
    """The maximum fraction of the remaining queries that one stage spends."""
    seed: int = 0


class BugSearch(BaseModel):
    """The cost and the limits of the search that found a run's bugs."""

    config: BugConfig
    query_count: int
    """The texts sent to the victim for bugs. No other query count includes them."""
    rule_count: int
    """The rules that were measured."""
    is_truncated: bool
    """Whether a limit of `config` left a rule or a row unmeasured."""


class BugResults(BaseModel):
    """The bugs of a run, worst first, and the search that found them."""

    bugs: list[Bug]
    bug_search: BugSearch


BUG_SCHEMAS: dict[type[BaseModel], str] = {
    Rule: "operation kind old new variant column",
    BugExample: """
        index original adversarial prediction adversarial_prediction score adversarial_score
    """,
    MergedRule: "description rule row_count flip_rate",
    ConfidenceThreshold: "threshold stopped_flip_rate clean_rejection_rate",
    Bug: """
        description class row_count flip_rate interval examples applicable_row_count rule
        merged_rules advice confidence_threshold
    """,
    BugConfig: """
        max_query_count max_rule_count max_rows_per_rule max_bug_count min_flip_rate
        significance_level min_overlap attribution_fraction screening_fraction stage_row_counts
        stage_fraction seed
    """,
    BugSearch: "config query_count rule_count is_truncated",
    BugResults: "bugs bug_search",
}
"""The stored keys of these models, for `SCHEMAS`."""
