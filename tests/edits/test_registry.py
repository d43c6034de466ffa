import subprocess
import sys

import pytest

from textattack_dala.edits import EditKind, build_certified_kinds, kinds
from textattack_dala.edits.language import get_language
from textattack_dala.edits.registry import get_kind_class, get_kind_classes, get_kind_names
from textattack_dala.validity.form_tasks import find_excluded_kinds

KIND_SOURCE = """
from textattack_dala.edits.misspelling import Misspelling

class Stretch(Misspelling):
    name = {name!r}

    def candidates(self, request):
        return []

    def certifies(self, text, edit):
        return False
"""


@pytest.fixture
def kinds_directory(tmp_path, monkeypatch):
    """An empty directory whose modules belong to `edits.kinds`."""
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    get_kind_classes.cache_clear()
    yield tmp_path
    sys.modules.pop(f"{kinds.__name__}.stretch", None)
    get_kind_classes.cache_clear()


def test_kinds_keep_their_stored_order():
    released_names = ("synonym", "style", "phrase", "typo", "disguise", "word")
    assert tuple(name for name in get_kind_names() if name in released_names) == released_names


def test_misspellings_are_tried_first_on_an_edit_of_unknown_kind():
    flags = [kind.is_misspelling for kind in build_certified_kinds().values()]
    assert flags == sorted(flags, reverse=True)


def test_kinds_are_limited_to_those_that_support_the_language():
    english, german, chinese = (
        set(build_certified_kinds(get_language(code))) for code in ("en", "de", "zh")
    )
    assert english - german == {"style", "phrase", "misspelling", "homophone"}
    assert german - chinese == {"typo", "disguise", "ocr"}


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("is_english_only", "synonym style phrase misspelling homophone"),
        ("is_language_dependent", "synonym style phrase typo misspelling homophone disguise ocr"),
        ("is_misspelling", "typo misspelling homophone whitespace disguise ocr obfuscation"),
        ("needs_states", "synonym word"),
        ("inserts_phrase", "phrase padding"),
        ("is_paper_edit", "word"),
    ],
)
def test_attribute_selects_the_documented_kinds(attribute, expected):
    assert get_kind_names(lambda kind: getattr(kind, attribute)) == tuple(expected.split())
    assert not getattr(get_kind_class("a user's kind"), attribute)


def test_one_new_file_adds_a_kind(kinds_directory):
    (kinds_directory / "stretch.py").write_text(KIND_SOURCE.format(name="stretch"))
    assert get_kind_names()[-1] == "stretch"
    assert isinstance(build_certified_kinds()["stretch"], EditKind)
    assert "stretch" in find_excluded_kinds(["acceptable", "unacceptable"])


def test_duplicate_name_is_an_error(kinds_directory):
    (kinds_directory / "stretch.py").write_text(KIND_SOURCE.format(name="typo"))
    with pytest.raises(ValueError, match="Two subclasses of EditKind have the name 'typo'"):
        get_kind_names()


@pytest.mark.slow
def test_registry_imports_no_model_library():
    script = (
        "import sys; from textattack_dala.edits.registry import get_kind_names; get_kind_names(); "
        "print({'torch', 'numpy', 'sklearn', 'lemminflect', 'symspellpy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
