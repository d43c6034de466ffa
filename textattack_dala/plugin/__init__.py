"""The TextAttack components. Only this package imports TextAttack."""

import importlib
import os
from pathlib import Path

from textattack_dala.data.nltk_data import ensure_stop_words
from textattack_dala.domain.extras import require_textattack


def _import_textattack() -> None:
    """Import TextAttack without its first-import downloads (taggers, WordNet, Stanza).

    The marker file that suppresses them is removed afterwards, so that TextAttack still downloads
    them for its stock recipes.
    """
    cache_directory = Path(os.environ.get("TA_CACHE_DIR", "~/.cache/textattack")).expanduser()
    if (marker_path := cache_directory / "post_install_check_3").exists():
        return
    cache_directory.mkdir(parents=True, exist_ok=True)
    marker_path.touch()
    try:
        importlib.import_module("textattack")
    finally:
        marker_path.unlink(missing_ok=True)


require_textattack("The TextAttack plugin")
ensure_stop_words()
_import_textattack()
