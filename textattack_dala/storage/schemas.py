"""The keys of every stored object, declared independently of the attribute names of its model.

Writers call `serialise_model`, which refuses a model whose keys differ from its schema. A renamed
attribute therefore needs `Field(alias=KEY)`, as in `KitReference`, and a changed key needs a new
format version and a migration. docs/formats.md and docs/regression.md document the keys.
"""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from textattack_dala.domain.files import write_json
from textattack_dala.domain.record import Record, StoredAnswer, StoredEdit
from textattack_dala.storage import checks, replay, review_files, settings, summary, transfer
from textattack_dala.storage.bugs import BUG_SCHEMAS
from textattack_dala.storage.scan import SCAN_SCHEMAS
from textattack_dala.victims.options import VictimSettings

_SHARED_SETTINGS_KEYS = """
    detectors detectors_left_out finding_detectors must_evade judge label_judge label_check
    label_judge_unfit left_out format model fingerprint victim score_only stand_in kit data_digest
    rows columns has_labels label_names task language seed chunk_rows control_rows
"""
_RATE_KEYS = """
    clean_accuracy accuracy_under_attack asr nasr dr false_alarm_rate valid_asr valid_asr_spelled
    valid_nasr valid_nasr_spelled by_kind label_kept_nasr valid_asr_edits valid_asr_queries
    abstention clean_abstention
"""

SCHEMAS: dict[type[BaseModel], str] = {
    # settings.json and kit.json
    settings.SharedRunSettings: _SHARED_SETTINGS_KEYS,
    settings.RunSettings: f"""
        {_SHARED_SETTINGS_KEYS} attack edits preset guard adapted query_budget notes guard_problem
        created_format
    """,
    settings.DetectorSettings: "threshold nominal_false_alarm_rate from_rows of_stand_in",
    settings.ControlRow: "index label original prediction error",
    VictimSettings: "form positive threshold prompt normalise abstain outputs corrects_typos",
    settings.KitReference: "folder curves",
    # results.jsonl
    Record: """
        index label status original adversarial edits valid valid_reason verdict_source
        queries seconds error traceback
        gap truncated confirmed confirmation_queries unconfirmed answers abstention_edits prediction
        adversarial_prediction scores flagged undetected must_evade judged words words_changed
        similarity perplexity_ratio alternatives
    """,
    StoredEdit: "column start end replacement kind",
    StoredAnswer: "edits prediction probability",
    # summary.json
    summary.Summary: f"""
        {_RATE_KEYS} intervals rows counts headline coverage balanced_accuracy separation_problem
        noisy_detectors valid_nasr_undefined_because judge_accuracy auroc queries
        confirmation_queries words_changed share_of_words_changed similarity perplexity_ratio
        seconds hidden_abstentions by_class bugs bug_search reviewed notes settings seed versions
    """,
    summary.Rates: _RATE_KEYS,
    summary.ClassSummary: f"{_RATE_KEYS} intervals label name rows",
    summary.RowCounts: """
        succeeded failed skipped error unmeasured unlabelled empty undetected valid abstained
        clean_abstained inconclusive label_confirmed
    """,
    summary.Coverage: "rate eligible_row_count gaps truncated_row_count",
    summary.ReviewSummary: "accepted rejected sample accepted_in_sample corrected interval",
    **BUG_SCHEMAS,
    # reviews.json
    review_files.ReviewFile: "format reviews",
    review_files.Choice: "run finding row verdict sampled id time replaces undone format_1_source",
    # The files of a replay
    replay.ReplaySettings: "format run findings_digest model fingerprint classes",
    replay.ReplayedRow: "index label original clean_answer findings",
    replay.ReplayedFinding: "id adversarial edits answer outcome",
    replay.ReplaySummary: """
        checks run counts by_kind separation_problem notes settings versions gate_failure
    """,
    replay.OutcomeCounts: "fixed still_wrong newly_wrong unanswered",
    checks.LimitCheck: "name limit failure",
    **SCAN_SCHEMAS,
    # The files of a transfer
    transfer.TransferSettings: "format target prompt answers run",
    transfer.TransferRow: "index label clean_answer attacked_answer flagged",
    transfer.TransferSummary: f"""
        {_RATE_KEYS} intervals target attack adapted rows unparseable notes settings versions
    """,
}
"""Maps each stored model, nested ones included, to its whitespace-separated keys."""


def serialise_model(model: BaseModel) -> dict[str, Any]:
    """Return `model` under its stored keys. Raise `TypeError` if a model violates `SCHEMAS`."""
    _check_schemas()
    if type(model) not in SCHEMAS:
        raise TypeError(f"{type(model).__name__} has no entry in SCHEMAS.")
    return model.model_dump(by_alias=True)


def write_model(path: Path, model: BaseModel) -> None:
    """Write `model` to `path` as JSON, atomically."""
    write_json(path, serialise_model(model))


def check_schema(model_type: type[BaseModel], expected_keys: str) -> None:
    """Raise `TypeError` unless `model_type` serialises to exactly `expected_keys`."""
    fields = model_type.model_fields
    actual_keys = {field.serialization_alias or name for name, field in fields.items()}
    actual_keys.update(model_type.model_computed_fields)
    if mismatched_keys := actual_keys ^ set(expected_keys.split()):
        raise TypeError(
            f"{model_type.__name__} and its schema differ in the keys {sorted(mismatched_keys)}. "
            "A renamed attribute needs Field(alias=KEY), and a new one needs a key in SCHEMAS."
        )


@cache
def _check_schemas() -> None:
    for model_type, expected_keys in SCHEMAS.items():
        check_schema(model_type, expected_keys)
