"""The numbers of the search, with one config for each component. Imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EditLimitConfig:
    """The threat model: how much of a text one finding may change."""

    word_share: float = 0.4
    """Edits allowed for each word that the victim sees."""
    min_edit_count: int = 0
    """Edits allowed in any text, however short."""
    max_edit_count: int | None = 40
    max_edits_per_sentence: int | None = None


@dataclass(frozen=True)
class ObjectiveConfig:
    """After a flip, progress is softplus(capped margin + `flip_bonus` - detector cost)."""

    min_flip_margin: float = 1e-3
    """In logits. Rounding in another batch or on another machine can undo a smaller flip."""
    detector_weight: float = 1.5
    max_rewarded_margin: float = 1.0
    flip_bonus: float = 4.0


@dataclass(frozen=True)
class StoppingConfig:
    """When the search for one finding ends. `compute_stall_limit` has the formulas."""

    max_stalled_queries: int | None = 60
    """Consecutive queries without progress, for each edit kind. None disables the limit."""
    min_progress: float = 0.3
    """In logits. A smaller improvement does not reset the stall counter."""
    extension_factor: float = 2.0
    """Extends the limit without gradients, and after a detected flip in a long text."""
    long_text_exponent: float = 2.0
    long_text_min_factor: float = 0.35
    """With gradients, the limit falls as this power of a long text's length, to this floor."""
    label_only_queries_per_edit: int = 90
    max_kind_count: int = 4
    """Further edit kinds do not extend the limit."""


@dataclass(frozen=True)
class PruningConfig:
    """How unnecessary edits are removed from a finding."""

    max_group_count: int = 8
    """A finding with more edits gets one pass, because a second would double its queries. In a
    long text, the edits are removed in about this many groups."""


@dataclass(frozen=True)
class SamplingConfig:
    """The values that the two sampling strategies share."""

    gain_scale: float = 0.5
    """A typical edit's gain, in logits: the mean and the standard deviation of its prior, and the
    standard deviation of an observation's noise."""
    exploration_scale: float = 0.4
    """The factor on the posterior's standard deviation."""
    unverified_penalty: float = 1.0
    """Subtracted from the gain of an edit that the guard has yet to check. Thompson sampling also
    subtracts it from predictions at the spans of the row's earlier findings."""
    small_edit_count: int = 4
    """Gains are additive up to this many edits. A larger trial carries proportionally less
    information about each edit, and so needs a higher stall limit without gradients."""
    max_duplicate_samples: int = 24
    """Duplicate edit sets after which the candidates count as exhausted."""
    max_round_width: int | None = None
    """The most edit sets in a round, where a batch costs little more than one text. None keeps
    each strategy's own width."""
    widening_share: float = 0.25
    """Up to `max_round_width`, a round has this share of the queries spent on the finding."""


@dataclass(frozen=True)
class MemoryConfig:
    """Learning from the findings of earlier rows."""

    weight: float = 4.0
    """The bonus of a rule that flipped every earlier row, relative to a candidate's prior."""
    update_row_counts: tuple[int, ...] = (16, 64, 256)
    """The memory is rebuilt after this many rows. Empty disables learning."""


@dataclass(frozen=True)
class ExcerptConfig:
    """Measurement of edits in short excerpts of a long text."""

    context_word_count: int = 5
    """On each side of the edit."""
    candidates_per_edit: int = 6
    """Candidates measured for each edit that the text may take."""
    budget_share: float = 0.5
    """Of the remaining queries, for one round of excerpts."""


@dataclass(frozen=True)
class ThompsonConfig:
    """Thompson sampling, for victims that return scores."""

    initial_edit_count: float = 1.0
    words_per_initial_edit: int = 22
    """The first edit set of a longer text has one edit for this many words."""
    growth_factor: float = 1.3
    """Of the edit count in each round, and of the exploration after each duplicate sample."""
    trials_per_round: int = 2
    spelled_share: float = 0.12
    """The share of the stall limit that is spent first, on correctly spelled edits alone."""
    min_spelled_share: float = 0.03
    """With gradients, the share starts here, and reaches `spelled_share` near a flip."""
    initial_exploration_factor: float = 0.2
    """The first round follows the predictions, with enough noise for seeds to differ."""
    adapter_weight: float = 1.0
    """Relative to the candidate's prior."""
    prediction_scale: float = 0.35
    """Converts a centred prediction to the regression's units."""
    near_flip_margin_share: float = 0.5
    """A trial is near a flip if at most this share of the initial margin remains. The guard then
    checks its edits, and the edit count of a long text no longer leaps."""
    refresh_interval: int = 5
    """The minimum number of queries between gradients, and of trials between excerpt rounds."""
    regression_window: int = 64
    """The regression uses this many recent trials and this many of the best older ones, so that
    the cost of a round is independent of the budget."""
    max_rejected_edit_sets: int = 500
    """Edit sets that TextAttack's constraints reject cost no query, so they need this limit."""
    excerpts: ExcerptConfig = ExcerptConfig()


@dataclass(frozen=True)
class LabelOnlyConfig:
    """The probit model's prior and its sampling, for victims that return only labels."""

    margin_mean: float = 4.0
    prior_std: float = 1.5
    """Of the victim's margin, and of a span's gain."""
