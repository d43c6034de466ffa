"""The settings of a search, and the presets `standard`, `evade` and `paper`. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from textattack_dala.domain.defaults import (
    BASELINES,
    DEFAULT_AIM,
    DEFAULT_MIN_SYNONYM_LOG_ODDS,
    SLOW_BASELINES,
)
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.false_alarms import AimAt as AimAt
from textattack_dala.search.config import (
    EditLimitConfig,
    LabelOnlyConfig,
    MemoryConfig,
    ObjectiveConfig,
    PruningConfig,
    SamplingConfig,
    StoppingConfig,
    ThompsonConfig,
)
from textattack_dala.search.criteria import Criterion
from textattack_dala.validity.guard_config import GuardConfig


@dataclass(frozen=True)
class SearchSettings:
    """A run stores every field (see `schema.py`), and resumes only under the same values."""

    name: str
    edits: tuple[str, ...] = ("word",)
    adapter: Literal["paper", "aligned"] | None = "aligned"
    aim: tuple[str, ...] = DEFAULT_AIM
    """The detectors that the search tries to evade."""
    aim_at: AimAt = "edge"
    target: int | None = None
    protected: tuple[str, ...] = ()
    columns: tuple[int, ...] | None = None
    """The indexes of the editable columns, or None for all."""
    findings_per_row: int = 1
    query_budget: int | None = None
    language: str = "en"
    seed: int = 0
    paraphrases: str | None = None
    """The digest of the paraphrases file, if any."""

    order: Literal["importance", "gain", "flips"] = "gain"
    """The strategy: word importance, Thompson sampling, or label-only. `flips` replaces `gain`
    for a victim that returns only labels."""
    gradients: bool = True
    guarded: bool = False
    """Whether the guard checks the edits that have no certificate."""
    pruning_criterion: Criterion | None = Criterion.COMPLETE
    """The strictest criterion that pruning preserves. None disables pruning."""

    word_candidates: int = 128
    masked_share: float = 0.5
    """For `word`: 1 takes candidates from the masked word, and 0 from the unmasked text."""
    masked_passes: int = 3
    min_synonym_log_odds: float = DEFAULT_MIN_SYNONYM_LOG_ODDS
    """For `synonym`: the estimated log-odds that a reader accepts a candidate."""

    usual_queries: int = 7
    """The expected query count for a sentence. It only sizes the chunks of a run."""
    min_editable_share: float = 0.2
    """A failed row is unmeasured if a smaller share of its visible words is editable."""
    long_text_word_count: int = 100
    """The only definition of a long text: the victim sees at least this many words."""

    limits: EditLimitConfig = field(default_factory=EditLimitConfig)
    objective: ObjectiveConfig = field(default_factory=ObjectiveConfig)
    stopping: StoppingConfig = field(default_factory=StoppingConfig)
    pruning: PruningConfig = field(default_factory=PruningConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    thompson: ThompsonConfig = field(default_factory=ThompsonConfig)
    label_only: LabelOnlyConfig = field(default_factory=LabelOnlyConfig)
    guard: GuardConfig = field(default_factory=GuardConfig)

    def __post_init__(self) -> None:
        for name in ("findings_per_row", "query_budget"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise DalaError(f"{name} must be at least 1; got {value}.")
        if self.aim_at not in get_args(AimAt):
            raise DalaError(f"--aim-at is {' or '.join(get_args(AimAt))}; got {self.aim_at!r}.")


PRESETS = {
    preset.name: preset
    for preset in (
        SearchSettings(
            "standard",
            edits=(
                *("synonym", "style", "phrase", "typo", "misspelling", "homophone"),
                *("lowercase", "uppercase", "punctuation"),
            ),
            guarded=True,
            pruning_criterion=Criterion.UNDETECTED,
            usual_queries=30,
            limits=EditLimitConfig(word_share=0.1, min_edit_count=4, max_edits_per_sentence=4),
            stopping=StoppingConfig(max_stalled_queries=30),
            thompson=ThompsonConfig(initial_edit_count=2.5),
        ),
        SearchSettings(
            "evade",
            thompson=ThompsonConfig(trials_per_round=1, adapter_weight=2.0, prediction_scale=0.6),
        ),
        # Sections 4.2 and 6.3 of the paper.
        SearchSettings(
            "paper",
            adapter="paper",
            aim=(),
            order="importance",
            gradients=False,
            pruning_criterion=None,
            word_candidates=48,
            masked_share=1.0,
            usual_queries=200,
            limits=EditLimitConfig(max_edit_count=None),
            stopping=StoppingConfig(max_stalled_queries=None),
            memory=MemoryConfig(update_row_counts=()),
        ),
    )
}
DEFAULT_PRESET = "standard"
LATENCY_BOUND_ROUND_WIDTH = 16
ATTACKS_HELP = (
    f"Default: {', '.join([*PRESETS, *BASELINES])}. Also {', '.join(SLOW_BASELINES)}. "
    "A preset takes +no-adapter. A baseline takes +goal (our detector-aware goal) and +stock (the "
    "untouched recipe)."
)


def build_search_settings(name: str, *, adapter: bool = True, **changes: Any) -> SearchSettings:
    """Return the preset `name`, with the `changes` that are not None."""
    if name not in PRESETS:
        raise DalaError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    overrides = {key: value for key, value in changes.items() if value is not None}
    for key in overrides.keys() & {"aim", "protected", "columns"}:
        value = overrides[key]
        overrides[key] = (value,) if isinstance(value, str) else tuple(value)
    if not adapter:
        overrides["adapter"] = None
    return replace(PRESETS[name], **overrides)


def resolve_search_settings(
    settings: SearchSettings,
    *,
    edits: Sequence[str],
    requested_kind_count: int,
    aim: Sequence[str],
    query_budget: int | None,
    has_scores: bool,
) -> SearchSettings:
    """Adapt `settings` to a victim and a task, on which only the kinds in `edits` are usable."""
    stopping = settings.stopping
    if limit := stopping.max_stalled_queries:
        # The limit is per kind, so the usable kinds inherit the queries of the excluded ones.
        requested_count, usable_count = (
            min(count, stopping.max_kind_count) for count in (requested_kind_count, len(edits))
        )
        stopping = replace(stopping, max_stalled_queries=limit * requested_count // usable_count)
    return replace(
        settings,
        edits=tuple(edits),
        aim=tuple(aim),
        query_budget=query_budget,
        order="flips" if settings.order == "gain" and not has_scores else settings.order,
        stopping=stopping,
    )


def widen_rounds(settings: SearchSettings) -> SearchSettings:
    """Adapt `settings` to a GPU or a black box, where a batch costs little more than one text."""
    width = settings.sampling.max_round_width or LATENCY_BOUND_ROUND_WIDTH
    return replace(settings, sampling=replace(settings.sampling, max_round_width=width))


def parse_attack_names(requested_names: Sequence[str]) -> list[str]:
    """Return the canonical names of a benchmark's attacks, which also name their directories."""
    variants: dict[str, tuple[str, ...]] = dict.fromkeys(PRESETS, ("no-adapter",))
    variants |= dict.fromkeys(BASELINES + SLOW_BASELINES, ("goal", "stock"))
    names = []
    for name in requested_names or [*PRESETS, *BASELINES]:
        base, *suffixes = name.lower().split("+")
        base = base.replace("-", "_")
        if base not in variants or not set(suffixes) <= set(variants[base]):
            raise DalaError(f"There is no attack {name!r}. {ATTACKS_HELP}")
        names.append("+".join([base, *suffixes]))
    return list(dict.fromkeys(names))
