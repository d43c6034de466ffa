"""Notice a comparison in which a defence undoes the very edits that measure it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

NORMALISED_KINDS = frozenset({"typo", "misspelling", "disguise", "ocr"})
"""The edit kinds and perturbations that the normaliser is built to undo."""


def describe_circular_metrics(
    normalised_paths: Sequence[Path], kind_names: Iterable[str]
) -> str | None:
    """Return a note if a run in `normalised_paths`, whose victim undoes typos, had such a kind."""
    if not (normalised_paths and (kinds := sorted(NORMALISED_KINDS.intersection(kind_names)))):
        return None
    return (
        f"The results for {', '.join(kinds)} are circular in "
        f"{' and '.join(map(str, normalised_paths))}: --normalise and --correct-typos are built to "
        "undo these edits, so the results overstate the effect on other misspellings, and so does "
        "every total that includes them. Judge the model by the other kinds, or by a DeepWordBug "
        "or Charmer benchmark."
    )
