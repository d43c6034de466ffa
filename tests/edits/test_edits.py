import pytest
from fakes import BagOfWords
from helpers import load_demo_reviews
from rapidfuzz.distance import OSA

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits import Request, build_certified_kinds
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.lexicon import is_common_word
from textattack_dala.edits.proposer import ProposalRequest, Proposer

CERTIFIED_KINDS = build_certified_kinds()
WORD_KINDS = ("typo", "misspelling", "homophone", "disguise", "ocr", "style", "phrase")


def propose_candidates(text, *kinds):
    editable_spans = EditPolicy().find_editable_spans(Document((text,)))
    proposer = Proposer([CERTIFIED_KINDS[kind] for kind in kinds or WORD_KINDS])
    return proposer.propose_edits(
        [ProposalRequest(editable_spans, proposer.find_replaceable_indexes(editable_spans), 0)]
    )[0].candidates


def propose_texts(text, *kinds):
    return {
        apply_edits((text,), [candidate.edit])[0] for candidate in propose_candidates(text, *kinds)
    }


@pytest.mark.parametrize("kind", CERTIFIED_KINDS)
def test_every_candidate_has_its_certificate_and_a_known_tag(kind):
    texts = [
        *(row["sentence"] for row in load_demo_reviews()[:6]),
        "Why isn't their `parcel` at www.Example.org/Post yet? I paid $3.50 too early!",
        "Hello... it's YOUR turn to run print(x) now",
    ]
    proposals = [(text, propose_candidates(text, kind)) for text in texts]
    assert sum(bool(candidates) for _, candidates in proposals) >= 2
    for text, candidates in proposals:
        assert all(
            CERTIFIED_KINDS[kind].certifies((text,), candidate.edit) for candidate in candidates
        )
        assert {candidate.tag for candidate in candidates} <= set(CERTIFIED_KINDS[kind].tags)


@pytest.mark.parametrize(
    "literal",
    [
        *("www.example.co.uk", "https://x.org/dull/film?name=great", "example.com/offers"),
        *("great.films@example.org", "@lovely_films", "@lovely", "#wonderful", "CODE-freedom9"),
        *("/home/lovely/films", "`print(great)`", "greatFilms", "$3", "3.5", "10:30", "4th"),
        *("Spielberg", "Ford", "New York Times", "NASA", "twenty", "<b class='great'>"),
        *("&lt;a target=window&gt;", "x=/lovely/films", "(/lovely/films)"),
    ],
)
def test_literal_text_and_names_are_never_edited(literal):
    texts = propose_texts(f"We really liked {literal} very much.")
    assert len(texts) > 50
    assert all(literal in text for text in texts)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Ford makes dull cars.", "Ford"),
        ("Bill Gates makes dull software.", "Bill Gates"),
        ("spielberg , smith : dull films .", "spielberg , smith"),
    ],
)
def test_names_without_an_informative_capital_are_protected(text, name):
    texts = propose_texts(text)
    assert all(name in edited for edited in texts)
    assert any("dull" not in edited for edited in texts)


def test_typo_is_a_non_word_at_distance_one():
    typos = [candidate.edit.replacement for candidate in propose_candidates("Greatest.", "typo")]
    assert {"Geratest", "Greatst", "Greattest", "Greatrst", "Reatest"} <= set(typos)
    assert all(OSA.distance(typo.lower(), "greatest") == 1 for typo in typos)
    assert "from" not in (typos := propose_texts("form", "typo"))
    assert typos
    assert not any(map(is_common_word, typos))


@pytest.mark.parametrize(
    ("kind", "old", "new", "expected"),
    [
        ("typo", "greatest", "gr8atest", True),
        ("typo", "form", "from", False),
        ("typo", "really", "realy", False),  # The spell checker prefers "real".
        ("typo", "great", "awful", False),
        ("disguise", "free", "fr3e", True),
        ("disguise", "free", "f r e e", True),
        ("disguise", "free", "fr\u0435e", True),
        ("disguise", "free", "tree", False),
        ("misspelling", "receive", "recieve", True),
        ("misspelling", "receive", "deceive", False),
        ("homophone", "their", "there", True),
        ("homophone", "know", "no", False),
        ("ocr", "warm", "warrn", True),
        ("ocr", "modern", "modem", False),
        ("uppercase", "see a.org/b", "SEE a.org/b", True),
        ("uppercase", "see a.org/b", "SEE A.ORG/B", False),
        ("uppercase", "good", "GOAD", False),
        ("obfuscation", "free cash", "fr33 c@$h", True),
        ("obfuscation", "free cash", "fr33 c@r", False),
        ("emoji", "fine", "fine \N{EYES}", True),
        ("emoji", "fine", "fine \N{POUTING FACE}", False),
        ("whitespace", "now here", "nowhere", False),
        ("punctuation", "fine", "fine?", False),
        ("padding", "fine", "fine\n\nOr so I hoped.", False),
        ("style", "colour", "color", True),
        ("style", "four", "for", False),
    ],
)
def test_certificate_accepts_only_harmless_replacements(kind, old, new, expected):
    assert CERTIFIED_KINDS[kind].certifies((old,), Edit(0, 0, len(old), new, kind)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I do not like it.", "I don't like it."),
        ("it does n't work .", "it does not work ."),
        ("We can't stay.", "We cannot stay."),
        ("It's dull.", "It is dull."),
        ("Its colours fade.", "Its colors fade."),
        ("They realized it.", "They realised it."),
        ("It has 3 endings.", "It has three endings."),
        ("It has three endings.", "It has 3 endings."),
        ("Slow, but sweet.", "Slow but sweet."),
        ("A well-made film.", "A well made film."),
        ("A beautiful film.", "A BEAUTIFUL film."),
    ],
)
def test_style_proposes_safe_variants(text, expected):
    assert expected in propose_texts(text, "style")


@pytest.mark.parametrize(
    ("text", "unexpected"),
    [
        ("It's been dull.", "It is been dull."),
        ("Isn't it dull?", "Is not it dull?"),
        ("We saw Rocky 3 times.", "We saw Rocky three times."),
        ("It is nothing but noise.", "It is nothing, but noise."),
        ("It is not only dull.", "It isn't only dull."),
        ("Dull is what it is.", "Dull is what it's."),
    ],
)
def test_style_omits_unsafe_variants(text, unexpected):
    assert unexpected not in propose_texts(text, "style")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The film is dull.", "To be honest, the film is dull."),
        ("The film is dull.", "The film is dull, for what it's worth."),
        ("the film is dull . ", "the film is dull , for what it 's worth . "),
        ("It is long. It is dull.", "It is long. Frankly, it is dull."),
        ("It is dull !", "It is dull ! I don't know what else to say."),
        ("Where is my card?", "Quick question: where is my card?"),
    ],
)
def test_phrase_matches_casing_and_tokenisation(text, expected):
    assert expected in propose_texts(text, "phrase")


def test_an_opinion_with_no_word_of_praise_or_blame_is_offered_a_phrase():
    text = "It mistakes gloom for depth and length for importance"
    assert f"{text}, to be perfectly honest." in propose_texts(f"{text}.", "phrase")


@pytest.mark.parametrize(
    ("text", "is_informal"),
    [
        (("The film is dull.",), True),
        (("The bank took $30 from me on Monday.",), True),
        (("Is the film dull?", "Is the film a bore?"), True),
        (("The firm said that sales fell.",), False),
        (("A man is feeding the birds.", "The man is outside."), False),
    ],
)
def test_news_and_captions_get_only_formal_phrases(text, is_informal):
    document, phrase = Document(text), CERTIFIED_KINDS["phrase"]
    request = Request(document, range(len(document.words)))
    tags = {candidate.tag for candidate in phrase.candidates(request)}
    assert ("by the way, ..." in tags) == is_informal
    assert is_informal or "in fact, ..." in tags


@pytest.mark.parametrize(
    ("text", "unexpected"),
    [
        ("A prize is waiting. It is yours if you call 09061701461 now!", ","),
        ("The firm said that sales fell. The new drive is made for the older computers too.", ","),
        ("Shoppers clash over gifts Children want dear toys, and their parents do not.", ","),
        ("Is Acme waiting for a better price? A board member thinks that a sale is still on.", ","),
        ("Is the hut booked? How are you by the way", "By the way"),
        ("Rail Strike Ends Early The union said that trains will run again.", ","),
        ("Please send me a new card.", "honest"),
        ("I lost my card.", "honest"),
        ("I lost my card.", "Thanks for reading"),
        ("Can you help me with my card?", "curiosity"),
        ("I saw it twice. It is long. He goes to the shop. She stays at home.", ","),
    ],
)
def test_phrase_that_does_not_suit_the_text_is_not_offered(text, unexpected):
    assert not [edited for edited in propose_texts(text, "phrase") if unexpected in edited]


@pytest.mark.parametrize("convert_case", [str.title, str.upper])
@pytest.mark.parametrize("kind", ["typo", "phrase"])
def test_title_case_and_capitals_get_the_edits_of_sentence_case(kind, convert_case):
    text = "The bread was really excellent this morning."
    expected = {edited.lower() for edited in propose_texts(text, kind)}
    assert len(expected) > 50
    assert {edited.lower() for edited in propose_texts(convert_case(text), kind)} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We Did Not Like The Bread.", "We Didn't Like The Bread."),
        ("The Bread Was Awful.", "To Be Honest, The Bread Was Awful."),
        ("The Bread Was Awful.", "The Bread Was Awfull."),
        ("WE DID NOT LIKE THE BREAD.", "WE DIDN'T LIKE THE BREAD."),
        ("THE BREAD WAS AWFUL.", "THE BREAD WAS AWFUL, TO BE HONEST."),
        ("Cold Bread And Terrible Service Again\nwe went at noon and left soon after.", "Terible"),
    ],
)
def test_edits_keep_the_letter_case(text, expected):
    assert any(expected in edited for edited in propose_texts(text, "style", "phrase", "typo"))


@pytest.mark.parametrize("convert_case", [str.title, str.upper])
@pytest.mark.parametrize("name", ["Spielberg", "New York", "Bill Gates", "Ford", "London"])
def test_names_are_protected_in_title_case_and_capitals(name, convert_case):
    texts = propose_texts(convert_case(f"We thought that {name} seemed dull."), "typo")
    assert len(texts) > 50
    assert all(convert_case(name) in edited for edited in texts)


def test_case_change_is_one_certified_edit_that_keeps_protected_words():
    text = ("Ask Maria about the Gold Plan today.",)
    spans = EditPolicy(protected=frozenset({"gold plan"})).find_editable_spans(Document(text))
    proposer = Proposer([CERTIFIED_KINDS["uppercase"]])
    (proposal,) = proposer.propose_edits([ProposalRequest(spans, spans.indexes, 0)])
    ((edit, *_),) = proposal.candidates
    assert apply_edits(text, [edit]) == ("ASK MARIA ABOUT THE Gold Plan TODAY.",)
    assert edit.count_changed_words(text) == 1
    assert CERTIFIED_KINDS["uppercase"].certifies(text, edit)


def test_informal_phrase_is_certified_in_any_register():
    text = ("The firm said that sales fell.",)
    assert CERTIFIED_KINDS["phrase"].certifies(text, Edit(0, 29, 29, ", end of story", "phrase"))


def test_foreign_sentence_gets_no_phrase():
    assert not propose_texts("Une histoire belle et très drôle.", "phrase")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a good [MASK] film [SEP]", ["good", "film"]),
        ('fine<br /><a href="page">film</a> &amp; https://x.org/dull', ["fine", "film"]),
        ("doesn 't work , 'll say, doesn\u2019t sing", ["work", "say", "sing"]),
        ("007 😀 ...", []),
        ("Acme Pictures made pictures", ["made", "pictures"]),
    ],
)
def test_editable_words_exclude_protected_text(text, expected):
    document = Document((text,))
    editable_spans = EditPolicy(BagOfWords({}), frozenset({"acme pictures"})).find_editable_spans(
        document
    )
    assert [document.words[index].text for index in editable_spans.indexes] == expected
