"""Every setting is stored under an explicit key, and few are tuned."""

import ast
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from textattack_dala import search
from textattack_dala.search.schema import PRESET_SCHEMA, serialize_search_settings
from textattack_dala.search.settings import PRESETS, build_search_settings

UNTUNED_PATHS = {
    *("findings_per_row", "seed"),  # The user's options.
    *("limits.word_share", "limits.min_edit_count"),  # The threat model.
    *("limits.max_edit_count", "limits.max_edits_per_sentence"),
    *("word_candidates", "masked_share", "masked_passes"),  # Candidate generation.
    *("min_synonym_log_odds", "guard.max_added_surprisal", "guard.min_paraphrase_margin"),
    *("guard.max_synonym_surprisal", "guard.rarity_discount"),  # Which candidates are valid.
    "guard.phrase_rarity_discount",
    *("sampling.max_duplicate_samples", "thompson.max_rejected_edit_sets"),  # Bounds on time.
    *("thompson.regression_window", "sampling.widening_share"),
    *("objective.min_flip_margin", "min_editable_share", "usual_queries"),
}


def flatten_config(config, prefix=""):
    """Yield the attribute path and the value of every leaf field."""
    for field in fields(config):
        if is_dataclass(value := getattr(config, field.name)):
            yield from flatten_config(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def list_schema_paths(schema):
    for source in schema.values():
        yield from [source] if isinstance(source, str) else list_schema_paths(source)


def test_the_schema_stores_every_setting_once():
    paths = [path for path, _ in flatten_config(PRESETS["standard"])]
    assert sorted(list_schema_paths(PRESET_SCHEMA)) == sorted(paths)


@pytest.mark.parametrize("preset", PRESETS)
def test_stored_settings_survive_json(preset):
    stored = serialize_search_settings(PRESETS[preset])
    assert json.loads(json.dumps(stored)) == stored


def test_the_keys_that_evaluation_reads_are_at_the_top_level():
    settings = build_search_settings("evade", target=1, protected="warm", columns=[1], seed=3)
    expected = {
        "name": "evade",
        "adapter": "aligned",
        "edits": ["word"],
        "query_budget": None,
        "target": 1,
        "language": "en",
        "seed": 3,
        "usual_queries": 7,
        "protected": ["warm"],
        "columns": [1],
        "aim": ["msp", "md"],
        "aim_at": "edge",
        "findings_per_row": 1,
        "masked_share": 0.5,
        "order": "gain",
    }
    stored = serialize_search_settings(settings)
    assert {key: stored[key] for key in expected} == expected


def test_at_most_33_constants_are_tuned_and_all_are_documented():
    numeric_paths = {
        path
        for preset in PRESETS.values()
        for path, value in flatten_config(preset)
        if type(value) in (int, float)
    }
    assert numeric_paths >= UNTUNED_PATHS
    tuned_paths = numeric_paths - UNTUNED_PATHS
    assert len(tuned_paths) <= 33
    documentation = (Path(__file__).parents[2] / "docs/method.md").read_text()
    assert [path for path in tuned_paths if f"| `{path}` |" not in documentation] == []


def test_no_constant_is_a_literal_outside_the_configs():
    """2 is allowed for squares, bisection and a gradient's two passes."""
    literals = {
        node.value
        for path in Path(search.__file__).parent.rglob("*.py")
        if path.name not in ("config.py", "settings.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and type(node.value) in (int, float)
    }
    assert literals == {0, 1, 2}
