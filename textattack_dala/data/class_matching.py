"""Match the classes of two models by name, for `compare`, `replay` and the kit lookup."""

from collections.abc import Sequence

from textattack_dala.data.labels import normalise_label


def match_classes_by_name(
    source_names: Sequence[str], target_names: Sequence[str]
) -> list[int | None]:
    """Return the index in `target_names` of each of `source_names`, or None where it is absent.

    Names are compared after `normalise_label`. An exact match takes precedence.
    """
    exact = {name: index for index, name in enumerate(target_names)}
    normalised = {normalise_label(name): index for index, name in enumerate(target_names)}
    return [exact.get(name, normalised.get(normalise_label(name))) for name in source_names]


def match_classes(source_names: Sequence[str], target_names: Sequence[str]) -> list[int] | None:
    """Return the index in `target_names` of every one of `source_names`, or None if one is absent.

    Lists of equal length fall back to index order if either has only placeholder names.
    """
    indexes = match_classes_by_name(source_names, target_names)
    if None not in indexes:
        return [index for index in indexes if index is not None]
    has_placeholders = _has_placeholder_names(source_names) or _has_placeholder_names(target_names)
    if has_placeholders and len(source_names) == len(target_names):
        return list(range(len(source_names)))
    return None


def _has_placeholder_names(names: Sequence[str]) -> bool:
    return all(
        normalise_label(name) in (f"label_{index}", str(index)) for index, name in enumerate(names)
    )
