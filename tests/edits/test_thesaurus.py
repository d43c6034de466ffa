"""The lexicon, its lookup, the rules of syntax and the constructions. None needs a model."""

import re

import pytest

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document, Span
from textattack_dala.edits.constructions import find_constructions
from textattack_dala.edits.substitution_syntax import SpanContext
from textattack_dala.edits.substitution_tags import find_added_word, get_substitution_tag
from textattack_dala.edits.tagging import estimate_tag_probabilities
from textattack_dala.edits.thesaurus import (
    CATEGORIES,
    LITERAL_TAG,
    find_matches,
    parse_expression,
    read_lexicon_lines,
)


def build_context(marked_text):
    """The span is in square brackets."""
    left, middle, right = re.split(r"[\[\]]", marked_text)
    return SpanContext.from_span(left + middle + right, Span(0, len(left), len(left + middle)))


def apply_form(context, form):
    span, replacement = context.build_replacement(form)
    return apply_edits((context.column_text,), [Edit(*span, replacement, "synonym")])[0]


def list_construction_texts(text):
    return [
        apply_form(SpanContext.from_span(text, span), form)
        for sentence in Document((text,)).sentences
        for span, forms, _ in find_constructions(text, sentence)
        for form in forms
    ]


@pytest.mark.parametrize("category", CATEGORIES)
def test_lexicon_lines_are_well_formed(category):
    expression = r"\*?[\w'-]+(?: \*?[\w'-]+)*"
    lines = read_lexicon_lines(category)
    assert len({line.partition(":")[0] for line in lines}) == len(lines) > 100
    for line in lines:
        assert re.fullmatch(rf"{expression}: {expression}>?(?:, {expression}>?)*", line)
        assert line.islower()
        entry, substitutes = line.split(": ")
        assert entry not in substitutes.split(", ")


@pytest.mark.parametrize(
    ("source", "category", "tag", "expected"),
    [
        ("make use of", "verb", "VBD", "made use of"),
        ("take place", "verb", "VBN", "taken place"),
        ("eagerly *await", "verb", "VBG", "eagerly awaiting"),
        ("be short on", "verb", "VBZ", "is short on"),
        ("be short on", "verb", "VBD", None),
        ("love story", "noun", "NNS", "love stories"),
        ("*point of view", "noun", "NNS", "points of view"),
        ("scary", "adjective", "JJS", "scariest"),
        ("tedious", "adjective", "JJR", "more tedious"),
        ("far from dull>", "adjective", "JJR", None),
    ],
)
def test_the_head_is_inflected(source, category, tag, expected):
    assert parse_expression(source, category).inflect_head(tag) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They Showed up late.", [("Showed up", ("VBD",))]),
        ("They showed upbeat films.", [("films", ("NNS",))]),
        ("They showed up-to-date films.", [("films", ("NNS",))]),
    ],
)
def test_an_entry_matches_whole_words_in_any_form(text, expected):
    matches = [
        (text[match.span.start : match.span.end], match.tags)
        for word in Document((text,)).words
        for match in find_matches(text, word)
        if match.entry.category in ("verb", "noun")
    ]
    assert matches == expected


def test_the_predicted_words_decide_the_part_of_speech():
    as_noun = estimate_tag_probabilities("film", ["movie", "show", "novel", "story"])
    as_verb = estimate_tag_probabilities("film", ["write", "show", "create", "portray"])
    assert as_noun["NN"] > 0.9 < as_verb["VB"]
    assert estimate_tag_probabilities("like", ["as", "unlike", "with", "for"])["VB"] < 0.1


@pytest.mark.parametrize(
    ("marked_text", "category", "source", "expected"),
    [
        ("It is [interesting].", "adjective", "far from dull>", "far from dull"),
        ("It is long but [interesting].", "adjective", "far from dull>", "far from dull"),
        ("It is an [interesting] film.", "adjective", "far from dull>", "far-from-dull"),
        ("They are [interesting] films.", "adjective", "far from dull>", None),
        ("It is very [interesting].", "adjective", "far from dull>", None),
        ("Nothing is [interesting].", "adjective", "far from dull>", None),
        ("It is [funny] and amusing.", "adjective", "amusing", None),
        ("They [delay] the film.", "verb", "put off", "put off"),
        ("They [delay] it.", "verb", "put off", None),
        ("A [slightly] long film.", "adverb", "a bit", None),
    ],
)
def test_syntax_rules(marked_text, category, source, expected):
    substitute, context = parse_expression(source, category), build_context(marked_text)
    assert context.adapt_substitute(category, substitute, LITERAL_TAG) == expected


@pytest.mark.parametrize(
    ("marked_text", "form", "expected"),
    [
        ("It is a [huge] mess.", "enormous", "It is an enormous mess."),
        ("An [enormous] mess.", "huge", "A huge mess."),
        ("IT IS A [HUGE] MESS.", "enormous", "IT IS AN ENORMOUS MESS."),
        ("Star Cast [Appears] In Town", "shows up", "Star Cast Shows Up In Town"),
        ("[Maybe] it is.", "it may be that", "It may be that it is."),
        ("Well, [I think] so.", "i believe", "Well, I believe so."),
        ("It is an opera [star].", "idol", "It is an opera idol."),
    ],
)
def test_replacement_keeps_the_case_and_fixes_the_article(marked_text, form, expected):
    assert apply_form(build_context(marked_text), form) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It isn't funny.", "It is far from funny."),
        ("it 's not funny .", "it 's anything but funny ."),
        ("An amusing film.", "A truly amusing film."),
        ("The plot is too silly.", "The plot is a bit too silly."),
        ("It is funny and moving.", "It is not only funny but moving."),
        ("A silly but charming film.", "A silly if charming film."),
    ],
)
def test_a_construction_is_reworded(text, expected):
    assert expected in list_construction_texts(text)


@pytest.mark.parametrize(
    "text",
    [
        "Isn't it funny?",
        "Nothing is funny.",
        "It is not pending.",
        "It was far too silly.",
        "It not only drags, but it ends.",
    ],
)
def test_a_construction_needs_its_context(text):
    assert list_construction_texts(text) == []


@pytest.mark.parametrize(
    ("original", "replacement", "tag", "word"),
    [
        ("a big", "an enormous", "", "enormous"),
        ("dull", "truly dull", "phrase", "truly"),
        ("boring", "less than gripping", "negated", "gripping"),
        ("is n't", "is hardly", "", "hardly"),
        ("really good", "good", "phrase", ""),
    ],
)
def test_the_adapters_tag_and_word(original, replacement, tag, word):
    assert get_substitution_tag(original, replacement) == tag
    assert find_added_word(original, replacement) == word
