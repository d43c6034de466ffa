"""Find a victim's kit, and adapt a surrogate's kit to it."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

import platformdirs
import torch

from textattack_dala.data.class_matching import match_classes_by_name
from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json
from textattack_dala.inference.prompts import has_descriptive_names
from textattack_dala.kit.kit import (
    ADAPTERS,
    MANIFEST_FILE_NAME,
    SHIPPED_KIT,
    Kit,
    format_fit_command,
    is_kit,
)
from textattack_dala.victims import TransformersVictim, Victim
from textattack_dala.victims.answers import UNLISTED_CLASS


def get_cache_root() -> Path:
    return Path(os.environ.get("DALA_CACHE") or platformdirs.user_cache_path("textattack-dala"))


def get_kit_cache_directory(victim: Victim) -> Path:
    return get_cache_root() / "kits" / victim.fingerprint


def resolve_kit_directory(directory: str | Path | None) -> Path | None:
    directory = directory or os.environ.get("DALA_KIT")
    return Path(directory).expanduser() if directory else None


def find_kit(victim: Victim, directory: str | Path | None = None) -> Kit:
    """Load the kit in `directory`, $DALA_KIT, the cache or the package, or return an empty one.

    Read its detectors through `adapt_victim_to_kit(victim, kit)`.
    """
    if (directory := resolve_kit_directory(directory)) and not is_kit(directory):
        command = f"{format_fit_command(victim.name)} --out {shlex.quote(str(directory))}"
        raise DalaError(f"There is no kit in {directory}. Fit one:\n  {command}")
    is_transformers = isinstance(victim, TransformersVictim)
    for candidate in [directory] if directory else [get_kit_cache_directory(victim), SHIPPED_KIT]:
        if _is_fitted_to_victim(candidate, victim):
            kit = Kit.from_directory(candidate)
            return kit if is_transformers else _align_kit_classes(victim, kit)
    if not directory:
        return Kit.create_empty_kit(victim)
    kit = Kit.from_directory(directory)
    if is_transformers and not victim.score_only:
        raise DalaError(
            f"The kit {directory} was fitted to other weights ({kit.manifest.victim}). "
            f"Fit one to these:\n  {format_fit_command(victim.name)} --out NEW_KIT"
        )
    return _align_kit_classes(victim, _build_surrogate_kit(kit))


def adapt_victim_to_kit(victim: Victim, kit: Kit) -> Victim:
    """Return a victim whose features match `kit`. `victim` itself is not modified.

    The victim's own kit determines the pooling. Without it, --score-only hides the features.
    """
    if not isinstance(victim, TransformersVictim):
        return victim
    classifier, is_mean_pooled = victim.classifier, kit.manifest.is_mean_pooled
    if kit.parts and not kit.surrogate_name:
        if classifier.is_mean_pooled != is_mean_pooled:
            return type(victim)(classifier.copy_with_pooling(is_mean_pooled), victim.score_only)
    elif victim.score_only and "features" in victim.capabilities:
        adapted_victim = type(victim)(classifier, score_only=True)
        adapted_victim.capabilities -= {"features"}
        return adapted_victim
    return victim


def _is_fitted_to_victim(directory: Path, victim: Victim) -> bool:
    return (
        is_kit(directory)
        and read_json(directory / MANIFEST_FILE_NAME).get("fingerprint") == victim.fingerprint
    )


def _build_surrogate_kit(kit: Kit) -> Kit:
    """Keep only the adapters: they transfer to another model, and detector thresholds do not."""
    parts = {name: part for name, part in kit.parts.items() if name in ADAPTERS}
    return replace(kit, parts=parts, surrogate_name=kit.manifest.victim)


def _align_kit_classes(victim: Victim, kit: Kit) -> Kit:
    """Map the kit's classes to the victim's: by name if possible, and otherwise by index."""
    label_names, label_map = list(victim.label_names), kit.manifest.label_map
    victim_names, kit_names = (
        [name for name in names if name != UNLISTED_CLASS]
        for names in (label_names, kit.manifest.label_names)
    )
    matches = match_classes_by_name(victim_names, kit_names)
    if None not in matches or None not in match_classes_by_name(kit_names, victim_names):
        kit_indexes = [-1 if index is None else index for index in matches]
        label_map = label_map if matches == list(range(len(kit_names))) else {}
    elif (class_count := len(victim_names)) == len(kit_names):
        kit_indexes = list(range(class_count))
        is_descriptive = has_descriptive_names([normalise_label(name) for name in victim_names])
        if not (kit.surrogate_name and is_descriptive):
            label_names[:class_count] = kit.manifest.label_names[:class_count]
    else:
        raise DalaError(
            f"The kit {kit.directory} is for the classes {', '.join(kit.manifest.label_names)}, "
            f"and {victim.name} has {', '.join(label_names)}."
        )
    parts = dict(kit.parts)
    if "aligned" in parts:  # A class that the kit lacks has index -1: the mean of the gates.
        gates = parts["aligned"]["lora_gates"]
        gates = torch.cat([gates, gates.mean(dim=0, keepdim=True)])
        kit_indexes += [-1] * (len(label_names) - len(kit_indexes))
        parts["aligned"] = parts["aligned"] | {"lora_gates": gates[kit_indexes]}
    manifest = kit.manifest.model_copy(update={"label_names": label_names, "label_map": label_map})
    return replace(kit, manifest=manifest, parts=parts)
