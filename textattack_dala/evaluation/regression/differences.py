"""List the attack settings that differ between two runs, which confound a change in a rate."""

import hashlib
from collections.abc import Iterator, Mapping

from textattack_dala.storage.settings import RunSettings

BLANK_KIT_DIGEST = hashlib.sha256(b"{}").hexdigest()[:16]
"""`Kit.digest` of a run that has no kit."""
_PRESET_TITLES = {
    "protected": "--protect",
    "columns": "--edit-columns",
    "aim": "--aim",
    "aim_at": "--aim-at",
    "findings_per_row": "--findings-per-row",
    "masked_share": "--unmasked",
    "order": "search order",
}
_SKIPPED_PRESET_KEYS = frozenset(
    {"name", "adapter", "edits", "query_budget", "target", "language"}  # `_describe_run` has them.
    | {"seed", "usual_queries"}  # They do not change an attack's strength.
)


def list_attack_differences(first: RunSettings, second: RunSettings) -> list[str]:
    """Describe each setting that affects the attack's strength and differs between the runs."""
    old, new = _describe_run(first), _describe_run(second)
    if first.attack == second.attack:  # Otherwise most of the preset differs as a consequence.
        old, new = old | _describe_preset(first), new | _describe_preset(second)
    return [
        describe_difference(title, value, new[title])
        for title, value in old.items()
        if new.get(title, value) != value
    ]


def _describe_run(run: RunSettings) -> dict[str, object]:
    target = run.target_class
    has_gradients = run.victim.form == "transformers" and not run.score_only
    kit = "none" if run.kit == BLANK_KIT_DIGEST else "a stand-in's" if run.stand_in else "its own"
    description: dict[str, object] = {
        "attack": run.attack,
        "kinds of edit": sorted(run.edits),
        "query budget": run.query_budget,
        "target": None if target is None else run.label_names[target].casefold(),
        "language": run.language,
        "guard": run.guard,
        "substitutes in the baseline": run.adapted or None,
    }
    if run.preset:  # Baselines use neither.
        description["access to the victim"] = "gradients" if has_gradients else "answers only"
        description["kit"] = kit
    return description


def _describe_preset(run: RunSettings) -> dict[str, object]:
    """Include every key outside `_SKIPPED_PRESET_KEYS`, so that new settings are compared too."""
    return {
        _PRESET_TITLES.get(key, f"search setting {key}"): (
            sorted(value, key=str) if isinstance(value, list) else value
        )
        for key, value in _flatten_settings(run.preset or {})
        if key not in _SKIPPED_PRESET_KEYS
    }


def _flatten_settings(settings: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Yield each leaf of the nested `settings` with its dotted key."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{path}", leaf) for path, leaf in _flatten_settings(value))
        else:
            yield key, value


def describe_difference(title: str, old: object, new: object) -> str:
    article = "" if title.startswith("--") else "the "
    return f"{article}{title} ({_format_value(old)} against {_format_value(new)})"


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None or value is False else "yes" if value is True else str(value)
