"""Synthetic run directories, in which the outcome of each row is specified."""

import json

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.record import Record, build_stored_edits
from textattack_dala.storage.settings import RunSettings

DETECTORS = {
    name: {"threshold": threshold, "nominal_false_alarm_rate": 0.01, "of_stand_in": False}
    for name, threshold in (("msp", -0.9), ("md", 50.0))
}
EDITS = {
    "typo": Edit(0, 2, 6, "fien", "typo"),
    "phrase": Edit(0, 11, 11, ", to be honest", "phrase"),
    "synonym": Edit(0, 7, 11, "movie", "synonym"),
}


def build_record(
    index, outcome, label=1, suffix="", valid=True, detected=False, detectors=DETECTORS
):
    """`outcome` is "held" (failed), "wrong" (skipped), "error", or edit kinds: "typo+phrase"."""
    text = f"A fine film number {index}{suffix}"
    scores = {name: {"msp": -0.9999, "md": 10.0}[name] for name in detectors}
    status = {"held": "failed", "wrong": "skipped", "error": "error"}.get(outcome, "succeeded")
    record = Record(index=index, label=label, status=status, original={"text": text}, queries=9)
    if outcome == "error":
        return record
    other_label = int(not label)
    record.prediction = other_label if outcome == "wrong" else label
    record.scores, record.flagged = {"original": scores}, {"original": []}
    if status == "succeeded":
        edits = [EDITS[kind] for kind in outcome.split("+")]
        record.adversarial = {"text": apply_edits((text,), edits)[0]}
        record.edits, record.valid = build_stored_edits(edits, ["text"]), valid
        record.adversarial_prediction = other_label
        record.scores["adversarial"] = scores | ({"msp": -0.6} if detected else {})
        record.flagged["adversarial"] = ["msp"] * detected
    return record


def write_synthetic_run(directory, rows, **overrides):
    """Each of `rows` is a record or an outcome. `overrides` replace the default settings."""
    records = [
        build_record(index, row) if isinstance(row, str) else row for index, row in enumerate(rows)
    ]
    settings = {
        "attack": "standard",
        "edits": list(EDITS),
        "model": directory.name,
        "fingerprint": directory.name,
        "detectors": DETECTORS,
        "judge": "a-judge",
        "label_names": ["negative", "positive"],
        "columns": ["text"],
        "rows": len(records),
    }
    settings["finding_detectors"] = list(overrides.get("detectors", DETECTORS))
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "settings.json").write_text(RunSettings(**settings | overrides).model_dump_json())
    lines = (json.dumps(record.model_dump()) + "\n" for record in records)
    (directory / "results.jsonl").write_text("".join(lines))
    return directory
