import pytest

from textattack_dala.domain.text import Document
from textattack_dala.edits import Request, build_certified_kinds
from textattack_dala.edits.language import get_language

FOREIGN_TEXTS = [
    "Une histoire belle, mais la fin est triste.",
    "Wo ist meine Karte?",
    "La sopa estaba deliciosa.",
    "Makanannya enak dan harganya murah.",
    "Chakula kilikuwa kitamu sana leo",  # Swahili, which wordfreq lacks.
    "Очень вкусно",
    "这个汤很好喝",
]


@pytest.mark.slow
@pytest.mark.parametrize("text", FOREIGN_TEXTS)
def test_foreign_row_is_detected_and_offered_no_english_edit(text):
    assert get_language("en").is_foreign((text,))
    document = Document((text,))
    request = Request(document, range(len(document.words)))
    kinds = build_certified_kinds()
    assert not [
        *kinds["style"].candidates(request),
        *kinds["phrase"].candidates(request),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("", "ok", "12345 :-)", "Refund pls", "u r gonna b late lol, c u 2moro"),
        *("Pedro Almodovar and Penelope Cruz", "WHERE IS MY CARD", "a deja vu of a film noir"),
        "insufferably mawkish , ponderously unfunny",
    ],
)
def test_short_or_informal_english_is_not_foreign(text):
    assert not get_language("en").is_foreign((text,))


@pytest.mark.slow
def test_foreign_is_relative_to_the_language_of_the_run():
    assert get_language("de").is_foreign(("The soup was really good this evening.",))
    assert not get_language("de").is_foreign(("Die Suppe war heute wirklich lecker.",))
    assert not get_language("ru").is_foreign(("Очень вкусно",))
