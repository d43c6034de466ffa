"""The optional dependency TextAttack, which only the plugin imports."""

from importlib.util import find_spec

from textattack_dala.domain.errors import DalaError


class MissingExtraError(DalaError, ImportError):
    """A feature requires an extra that is not installed."""


def has_textattack() -> bool:
    return find_spec("textattack") is not None


def require_textattack(feature: str) -> None:
    """Raise `MissingExtraError`, naming `feature` and the install command, without TextAttack."""
    if not has_textattack():
        raise MissingExtraError(
            f"{feature} requires the extra `textattack`. Install it from the project's directory "
            'or git URL, as in `pip install ".[textattack]"`. It requires transformers 4, so use '
            "a separate environment. In a clone, `./run --textattack COMMAND` creates one."
        )
