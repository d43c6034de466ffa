"""Provide NLTK's stop words, which importing TextAttack requires, also when offline."""

import contextlib
import io
import logging
import sys
import zipfile
from pathlib import Path

lazy import nltk
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.extras import has_textattack
from textattack_dala.domain.files import write_atomically

logger = logging.getLogger(__name__)
FALLBACK_DIRECTORY = Path(sys.prefix) / "lib" / "nltk_data"
FALLBACK_MARKER = b"textattack-dala stand-in"


def ensure_stop_words(required: bool = True) -> None:
    """Find NLTK's stop words, or download them, or else write a fallback list.

    Does nothing if TextAttack is not installed. If all three fail, raises only when `required`.
    """
    if not has_textattack():
        return
    # A zip, because NLTK prefers a plain directory anywhere on its path to a zip earlier on it.
    archive = FALLBACK_DIRECTORY / "corpora" / "stopwords.zip"
    if _has_stop_words(
        [directory for directory in nltk.data.path if Path(directory) != FALLBACK_DIRECTORY]
    ):
        with contextlib.suppress(OSError):
            if archive.read_bytes().endswith(FALLBACK_MARKER):
                archive.unlink()
        return
    if _has_stop_words(nltk.data.path):
        return
    if nltk.download("stopwords", quiet=True, print_error_to=io.StringIO()):
        return
    try:
        _write_fallback_archive(archive)
    except OSError as error:
        if required:
            raise DalaError(
                f"TextAttack needs NLTK's stop words, which cannot be downloaded, and {archive} "
                "cannot be written. Point NLTK_DATA at a copy of them."
            ) from error


def _write_fallback_archive(archive: Path) -> None:

    archive.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    with (
        write_atomically(archive) as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as zip_file,
    ):
        zip_file.mkdir("stopwords")
        zip_file.writestr("stopwords/english", "\n".join(sorted(ENGLISH_STOP_WORDS)) + "\n")
        zip_file.comment = FALLBACK_MARKER
    logger.warning(
        "NLTK's stop words could not be downloaded, so TextAttack will use scikit-learn's list, "
        "now in %s.",
        archive,
    )


def _has_stop_words(directories: list[str]) -> bool:
    try:
        nltk.data.find("corpora/stopwords/english", directories)
    except LookupError:
        return False
    return True
