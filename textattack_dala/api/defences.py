"""`normaliser`."""

from pathlib import Path

from textattack_dala.defences.normalised import export_normaliser
from textattack_dala.edits.language import ENGLISH, get_language


def normaliser(out: str | Path, *, language: str | None = None, overwrite: bool = False) -> None:
    """Write the normaliser of --normalise as standalone files, for use in serving.

    Args:
        out: The directory for the Python module and its word list.
        language: The language code. By default, English.
        overwrite: Whether to replace existing files.

    Returns:
        None.

    Example:
        >>> normaliser("serving", language="de")
    """
    export_normaliser(Path(out), get_language(language or ENGLISH), overwrite)
