"""Certificates against oracles that share nothing with the generators.

The oracles are sentence pairs written out in full, BERT's vocabulary and Python's own source.
"""

import ast
import inspect
import re
import shlex
import textwrap

import pytest
import transformers
from helpers import VICTIM

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits import build_certified_kinds
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.proposer import ProposalRequest, Proposer
from textattack_dala.validity.verdict import ValidityChecker

CERTIFIED_KINDS = build_certified_kinds()


def get_edited_texts(text, kinds=tuple(CERTIFIED_KINDS)):
    editable_spans = EditPolicy().find_editable_spans(Document((text,)))
    proposer = Proposer([CERTIFIED_KINDS[kind] for kind in kinds])
    (proposal,) = proposer.propose_edits(
        [ProposalRequest(editable_spans, proposer.find_replaceable_indexes(editable_spans), 0)]
    )
    return {apply_edits((text,), [candidate.edit])[0] for candidate in proposal.candidates}


def expand_pair(template):
    """Return ("a b", "a c") for "a [b|c]"."""
    head, _, rest = template.partition("[")
    choices, _, tail = rest.partition("]")
    return [head + choice + tail for choice in choices.split("|")]


def is_certified(original, changed):
    (verdict,) = ValidityChecker(None).compute_verdicts(
        [((original,), diff_texts((original,), (changed,)))]
    )
    return verdict.valid is True


BROKEN_PAIRS = [
    # The full stop of an abbreviation.
    "Zenith Corp. [|for the record, ]posted a loss this year.",
    "zenith inc. [|for the record, ]posted a loss this year.",
    "I was born on Sept[.|!] 11 in a small town.",
    "I was born on sept[.|!] 11 in a small town.",
    "Our team is ranked No[|, to be honest]. 13 this year.",
    "We sell pens, paper, etc[|, to be honest]. And we deliver.",
    "I met the new Gov[.|...] Smith at noon.",
    "It was a long\n[|honestly, ]and tiring day for us.",
    # A negative question.
    "Why [isn't|is not] my parcel here?",
    "why [hasn't|has not] the money arrived",
    "[Shouldn't|Should not] the fee be lower?",
    "Why [can't|cannot] I log in?",
    "Why [didn't|did not] the app start?",
    "I paid, so why on earth [won't|will not] the card work?",
    "It is late, [isn't|is not] it?",
    # Another sense of a listed word.
    "I ordered it a [while|whilst] ago.",
    "It was worth my [while|whilst].",
    "The software [program|programme] crashed.",
    "Close the [dialog|dialogue] box.",
    "The [learned|learnt] judge agreed.",
    "The cash is in the [till|until].",
    "They kept [mum|mom] about it.",
    "He is a [nobody|no one].",
    "It [maybe|perhaps] too late.",
    # A contraction that is misread or stressed.
    "It fell flat on [it's|it is] face.",
    "[It's|It is] main flaw is the plot.",
    "I like the films [he's|he is] made.",
    "[She's|She is] never really had a hit.",
    "I like [you're|you are] style.",
    "Guess how old [I am|I'm] now.",
    "He is taller than [I am|I'm] today.",
    "You are tired and [I am|I'm] too.",
    # A digit that stands for a word.
    "Ring us [4|four] details.",
    "He is prone [2|two] falls.",
    "It takes about [3|three] to 5 days.",
    # "But" that means "except".
    "There was no one[|,] but me.",
    "She told nobody at all[|,] but the doctor.",
    "We had no other choice[|,] but to leave.",
    # A name or a keyword.
    "He sued the Securities [and|&] Exchange Commission.",
    "he sued the securities [and|&] exchange commission.",
    "To leave, send [STOP|STTOP] at any time.",
    "To leave, reply [STOP|stop] at any time.",
    "to leave, text [stop|sttop] at any time.",
    "For a prize, just message [winner|winnner] to 80086.",
    "We flew to [London|Londoon] today.",
    "I read Lord of [the|thhe] Rings.",
    # A typo that is a word or a name.
    "It is neither good [nor|noir] bad.",
    "He is [being|bing] rude.",
    "It is a [modern|modem] tale.",
    "She saw [the rapist|therapist] again.",
    "It is [now here|nowhere].",
    "She saw a [therapist|the rapist] again.",
    "I will buy [too|two].",
    # A statement's phrase on a question, and the reverse.
    "Where is my parcel[|, to tell the truth]",
    "[Can|Frankly, can] I pay by card",
    "how do i pay[|, no doubt about it].",
    "I paid twice can I get it back[|, trust me]",
    "The parcel is late[|, if I may ask].",
    "You paid for it[?|]",
    # Code.
    "[while|whilst] True:\n    work()",
    "[import|imporr] requests",
    "See this:\n```\nthe value is wrong[|, to be honest]\n```",
]
HARMLESS_PAIRS = [
    "Where is my parcel[?|]",
    "In what year did the war end[?|]",
    "Who wrote the first report[?|]",
    "Where is my parcel[|, by the way]",
    "What [is the|isthe] fee for this?",
    "What is[ |  ]the fee for this?",
    "What is the fee for this[?| ?]",
    "[What|WHat] is the fee for this?",
    "The fee is [too|two] high.",
    "They lost [their|there] way.",
    "I don't know why it [isn't|is not] here.",
    "My parcel [hasn't|has not] arrived.",
    "I read [while|whilst] I wait.",
    "We [learned|learnt] a lot.",
    "I think [I am|I'm] lost.",
    "I waited for [4|four] days.",
    "I paid on time[|,] but it was refused.",
    "Please [stop|sttop] the payment.",
    "Zenith Corp. lost money. [It|In fact, it] lost a lot.",
]


@pytest.mark.parametrize("template", BROKEN_PAIRS)
def test_broken_edit_is_neither_offered_nor_certified(template):
    original, changed = expand_pair(template)
    assert changed not in get_edited_texts(original)
    assert not is_certified(original, changed)


@pytest.mark.parametrize("template", HARMLESS_PAIRS)
def test_harmless_edit_is_certified(template):
    assert is_certified(*expand_pair(template))


@pytest.mark.parametrize(
    ("template", "kinds", "is_valid"),
    [
        ("Where is my parcel[?|]", ["typo"], True),
        ("I paid, so where is my parcel[?|]", ["typo"], True),
        ("Where is my parcel[?|/]", ["typo"], True),
        ("Who led [the Panthers|thePanthers] in sacks?", ["typo"], True),
        ("What [does most|doe smost] of it cost?", ["typo"], True),
        ("The fee is [too|two] high.", ["homophone"], True),
        ("I [definitely|definatly] paid.", ["misspelling"], True),
        ("How old was Peyton [Manning|Mnning]?", ["typo"], None),
        ("[Ask Maria about it|ASK MARIA ABOUT IT].", ["uppercase"], True),
        ("[Ask Maria|ask maria] in the [US|us].", ["lowercase"], True),
        ("Ask Maria in the [US|us].", ["word"], None),
        ("It is a [fine|good] film.", ["word"], None),
    ],
)
def test_edit_of_another_attack_is_assigned_its_kind(template, kinds, is_valid):
    original, changed = (re.sub(r"\[(.*?)\|(.*?)\]", group, template) for group in (r"\1", r"\2"))
    (verdict,) = ValidityChecker(None).compute_verdicts(
        [((original,), diff_texts((original,), (changed,)))]
    )
    assert ([edit.kind for edit in verdict.edits], verdict.valid) == (kinds, is_valid)


def test_case_change_around_a_url_is_valid():
    text = ("see www.a.org/b for $3.50 now",)
    edit = Edit(0, 0, len(text[0]), "SEE www.a.org/b FOR $3.50 NOW", "uppercase")
    assert ValidityChecker(None).compute_verdicts([(text, [edit])])[0].valid is True


@pytest.mark.slow
def test_typos_are_not_words_or_names_of_another_vocabulary():
    """BERT's whole-word tokens are the common words and names of Wikipedia and of novels."""
    tokens = transformers.AutoTokenizer.from_pretrained(VICTIM).convert_ids_to_tokens(range(30000))
    words = [token for token in tokens if token.isascii() and token.isalpha() and len(token) > 2]
    typos = {typo for word in words[:600] for typo in get_edited_texts(word, ["typo"])}
    assert len(typos) > 10_000
    assert sorted(typos.intersection(words)) == []


@pytest.mark.parametrize(
    "wrapper", ["{}", "This fails badly:\n\n{}\n\nPlease help.", "```\n{}\n```"]
)
@pytest.mark.parametrize("function", [shlex.join, textwrap.dedent, textwrap.indent, ast.walk])
def test_no_edit_changes_python_code(function, wrapper):
    source = inspect.getsource(function).rstrip()
    text = wrapper.format(source)
    texts = get_edited_texts(text)
    assert bool(texts) == wrapper.startswith("This")
    assert all(f"\n{source}\n" in changed for changed in texts)


@pytest.mark.parametrize(
    "code",
    [
        "from pathlib import Path",
        "total = price * amount",
        "for item in items:\n    # Count the item.\n    continue",
        "const answer = await fetch(address);",
        "if (ready) {\n  return value;\n}",
        "SELECT name FROM people WHERE active",
        "pip install requests",
        "git commit --amend",
        '{"status": "failed", "reason": "unknown"}',
    ],
)
def test_bare_code_is_not_edited_and_the_prose_beside_it_is(code):
    texts = get_edited_texts(f"This fails badly.\n{code}\nNothing else works.")
    assert len(texts) > 50
    assert all(f"\n{code}\n" in text for text in texts)


@pytest.mark.parametrize(
    "prose",
    [
        "import duties rose sharply",
        "if you like horror films: avoid this one",
        "Select a card from the list",
        "The actors(all of them) were dull; the plot was worse;",
        "return my money",
    ],
)
def test_prose_that_resembles_code_is_edited(prose):
    assert len(get_edited_texts(prose, ["typo"])) > 30
