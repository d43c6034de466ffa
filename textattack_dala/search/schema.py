"""The schema of `preset` in a run's settings.json.

Stored keys decide resuming, comparisons and review IDs, so they do not follow attribute names: to
rename an attribute, change only its path here. A stored `preset` is never parsed back into
`SearchSettings`, so runs of earlier formats keep their keys and their review IDs.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from textattack_dala.search.criteria import Criterion
from textattack_dala.search.settings import SearchSettings

type Schema = Mapping[str, str | Schema]
"""Maps a stored key to an attribute path in `SearchSettings`, or to a nested schema."""

PRESET_SCHEMA: Schema = {
    "name": "name",
    "edits": "edits",
    "paraphrases": "paraphrases",
    "adapter": "adapter",
    "aim": "aim",
    "aim_at": "aim_at",
    "target": "target",
    "protected": "protected",
    "columns": "columns",
    "findings_per_row": "findings_per_row",
    "query_budget": "query_budget",
    "language": "language",
    "seed": "seed",
    "order": "order",
    "gradients": "gradients",
    "guarded": "guarded",
    "pruning_criterion": "pruning_criterion",
    "word_candidates": "word_candidates",
    "masked_share": "masked_share",
    "masked_passes": "masked_passes",
    "min_synonym_log_odds": "min_synonym_log_odds",
    "usual_queries": "usual_queries",
    "min_editable_share": "min_editable_share",
    "long_text_word_count": "long_text_word_count",
    "limits": {
        "word_share": "limits.word_share",
        "min_edit_count": "limits.min_edit_count",
        "max_edit_count": "limits.max_edit_count",
        "max_edits_per_sentence": "limits.max_edits_per_sentence",
    },
    "objective": {
        "min_flip_margin": "objective.min_flip_margin",
        "detector_weight": "objective.detector_weight",
        "max_rewarded_margin": "objective.max_rewarded_margin",
        "flip_bonus": "objective.flip_bonus",
    },
    "stopping": {
        "max_stalled_queries": "stopping.max_stalled_queries",
        "min_progress": "stopping.min_progress",
        "extension_factor": "stopping.extension_factor",
        "long_text_exponent": "stopping.long_text_exponent",
        "long_text_min_factor": "stopping.long_text_min_factor",
        "label_only_queries_per_edit": "stopping.label_only_queries_per_edit",
        "max_kind_count": "stopping.max_kind_count",
    },
    "pruning": {
        "max_group_count": "pruning.max_group_count",
    },
    "sampling": {
        "gain_scale": "sampling.gain_scale",
        "exploration_scale": "sampling.exploration_scale",
        "unverified_penalty": "sampling.unverified_penalty",
        "small_edit_count": "sampling.small_edit_count",
        "max_duplicate_samples": "sampling.max_duplicate_samples",
        "max_round_width": "sampling.max_round_width",
        "widening_share": "sampling.widening_share",
    },
    "memory": {
        "weight": "memory.weight",
        "update_row_counts": "memory.update_row_counts",
    },
    "thompson": {
        "initial_edit_count": "thompson.initial_edit_count",
        "words_per_initial_edit": "thompson.words_per_initial_edit",
        "growth_factor": "thompson.growth_factor",
        "trials_per_round": "thompson.trials_per_round",
        "spelled_share": "thompson.spelled_share",
        "min_spelled_share": "thompson.min_spelled_share",
        "initial_exploration_factor": "thompson.initial_exploration_factor",
        "adapter_weight": "thompson.adapter_weight",
        "prediction_scale": "thompson.prediction_scale",
        "near_flip_margin_share": "thompson.near_flip_margin_share",
        "refresh_interval": "thompson.refresh_interval",
        "regression_window": "thompson.regression_window",
        "max_rejected_edit_sets": "thompson.max_rejected_edit_sets",
        "excerpts": {
            "context_word_count": "thompson.excerpts.context_word_count",
            "candidates_per_edit": "thompson.excerpts.candidates_per_edit",
            "budget_share": "thompson.excerpts.budget_share",
        },
    },
    "label_only": {
        "margin_mean": "label_only.margin_mean",
        "prior_std": "label_only.prior_std",
    },
    "guard": {
        "max_added_surprisal": "guard.max_added_surprisal",
        "max_synonym_surprisal": "guard.max_synonym_surprisal",
        "rarity_discount": "guard.rarity_discount",
        "phrase_rarity_discount": "guard.phrase_rarity_discount",
        "min_paraphrase_margin": "guard.min_paraphrase_margin",
    },
}
_STORED_CRITERIA = {
    Criterion.FLIPPED: "flipped",
    Criterion.UNDETECTED: "undetected",
    Criterion.COMPLETE: "complete",
}


def serialize_search_settings(
    settings: SearchSettings, schema: Schema = PRESET_SCHEMA
) -> dict[str, Any]:
    """Return `settings` as JSON values under their stored keys."""
    return {
        key: _serialize_value(attrgetter(source)(settings))
        if isinstance(source, str)
        else serialize_search_settings(settings, source)
        for key, source in schema.items()
    }


def _serialize_value(value: object) -> object:
    if isinstance(value, Criterion):
        return _STORED_CRITERIA[value]
    return list(value) if isinstance(value, tuple) else value
