"""Substitutions that hold only in a construction, as "is not" -> "is far from" before an adjective.

They reword function words, which the lexicon cannot, because its entries have no context.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from textattack_dala.domain.text import Span
from textattack_dala.edits.substitution_syntax import SpanContext
from textattack_dala.edits.thesaurus import read_lexicon_lines

ADDED_ADVERB_GROUP = "added adverb"
"""A sentence takes one such edit, because several read as padding."""
_ADDED_ADVERBS = {
    "": ("truly", "genuinely", "really", "rather", "pretty", "downright", "decidedly"),
    "+": ("awfully", "terribly", "ridiculously", "insanely", "damn"),
    "-": ("positively", "remarkably", "thoroughly", "supremely", "profoundly"),
}
_INTENSIFIERS = {
    "+": ("ridiculously", "insanely", "absurdly", "outrageously", "awfully", "terribly"),
    "-": ("spectacularly", "stunningly", "supremely", "profoundly", "remarkably", "impressively"),
}
"""Both tables are keyed by the polarity of the adjectives that the adverbs can modify."""
_INTENSIFIER = (
    r"very|extremely|incredibly|highly|utterly|deeply|totally|thoroughly|hugely|immensely"
    r"|enormously|exceedingly|extraordinarily|exceptionally|amazingly|unbelievably|wildly"
)
_ADJECTIVE = r"(?P<adjective>[a-z-]+)(?![\w'-])"
_BE = r"(?:\b(?:is|are|was|were)|(?:(?<=\bit)|(?<=\bit )|(?<=\bthat)|(?<=\bthat ))'s)"
_NEGATED_BE = rf"(?P<be>{_BE})(?: ?n't| not)"
_BE_NOT_SUBJECT_INITIAL = r"(?<=[\w)] )(?<!\bthere )(?<!\bhere )(?<!\bwhat )(?<!\bwhere )"
_LINKING_VERB = rf"(?:{_BE}|\b(?:(?:seem|look|feel|remain|become)s?|felt|became|be|been))"
_BE_OR_HAVE = rf"(?:{_BE}|\b(?:has|have|offers?|with))"
_PHRASE_END = r"(?= ?(?:[.,;:!]|--|$| (?:and|but|yet)\b))"


class Construction(NamedTuple):
    """A `pattern` for lower-case text, and the templates that replace its group `span`.

    Each group whose name starts with `adjective` must be a gradable adjective, of `polarity` if
    that is not empty.
    """

    pattern: str
    templates: tuple[str, ...]
    group: str = ""
    polarity: str = ""


class ConstructionMatch(NamedTuple):
    span: Span
    forms: list[str]
    group: str


CONSTRUCTIONS = (
    *(
        Construction(
            rf"(?:\ban? |{_LINKING_VERB} |\b(?:and|but|yet|with|of|this|its) |, |^\W*)"
            rf"(?P<span>{_ADJECTIVE})(?! (?:enough|as|than|the|an?|of)\b)",
            tuple(rf"{adverb} \g<span>" for adverb in adverbs),
            ADDED_ADVERB_GROUP,
            polarity,
        )
        for polarity, adverbs in _ADDED_ADVERBS.items()
    ),
    *(
        Construction(rf"\b(?P<span>{_INTENSIFIER})(?= {_ADJECTIVE})", adverbs, "", polarity)
        for polarity, adverbs in _INTENSIFIERS.items()
    ),
    Construction(
        rf"{_BE} (?P<span>{_ADJECTIVE}){_PHRASE_END}",
        (r"nothing if not \g<span>", r"nothing short of \g<span>", r"undeniably \g<span>"),
        ADDED_ADVERB_GROUP,
    ),
    Construction(
        rf"(?P<span>{_NEGATED_BE})(?= {_ADJECTIVE}(?! (?:enough|as|or|nor|at all)\b))",
        tuple(rf"\g<be> {words}" for words in ("far from", "anything but", "less than")),
    ),
    Construction(
        rf"(?P<span>{_NEGATED_BE})(?= (?:an? |{_ADJECTIVE}))",
        tuple(
            rf"\g<be> {words}"
            for words in ("hardly", "by no means", "not exactly", "certainly not", "not really")
        ),
    ),
    Construction(
        rf"(?<!\bthere )(?P<span>{_BE})(?<=[\w)' ]{{4}})(?= (?:an?|one of) )",
        tuple(
            rf"\g<span> {adverb}"
            for adverb in ("really", "truly", "certainly", "definitely", "in fact", "very much")
        ),
        ADDED_ADVERB_GROUP,
    ),
    Construction(
        rf"{_BE_NOT_SUBJECT_INITIAL}(?P<span>is)(?= (?:an? |one of |{_ADJECTIVE}))",
        ("turns out to be", "proves to be", "ends up being"),
    ),
    Construction(
        r"(?<=\w )(?P<span>(?:do|does|did)(?: ?n't| not))(?= (?!\w+ly\b|even|quite|just|i\b)\w)",
        (r"\g<span> really", r"\g<span> exactly", r"\g<span> actually"),
        ADDED_ADVERB_GROUP,
    ),
    Construction(
        r"(?<!\bfar )(?<!\bway )(?<!\bmuch )(?<!\ball )(?<!\bbit )(?<!\blittle )(?<!\btad )"
        rf"(?<!\bnone )(?<!\bonly )(?<!\btouch )\b(?P<span>too)(?= (?:much|many|{_ADJECTIVE}))",
        ("a bit too", "a little too", "far too", "much too", "a touch too", "rather too"),
    ),
    Construction(
        r"\w ?, (?P<span>but)(?= (?:it|the|this|that|there|i|you|he|she|they|we)\b)",
        ("and yet", "though", "although"),
    ),
    Construction(
        rf"\b(?P<adjective_1>[a-z-]+) (?P<span>but)(?= {_ADJECTIVE})", ("albeit", "though", "if")
    ),
    Construction(
        rf"{_LINKING_VERB} (?P<span>(?P<adjective_1>[a-z-]+) and {_ADJECTIVE}){_PHRASE_END}",
        (
            r"not only \g<adjective_1> but \g<adjective>",
            r"not just \g<adjective_1> but also \g<adjective>",
            r"\g<adjective_1> as well as \g<adjective>",
            r"both \g<span>",
        ),
    ),
    Construction(r"\b(?P<span>one of)(?= the (?:most|\w+est|worst)\b)", ("among",)),
    Construction(
        rf"{_BE_OR_HAVE} (?P<span>plenty of|lots of|a lot of) ",
        ("no shortage of", "no lack of"),
    ),
    Construction(
        rf"{_BE} (?P<span>just|only|merely|simply)(?= (?:an?|another) )",
        ("nothing but", "no more than", "nothing more than"),
    ),
    Construction(
        rf"{_BE_OR_HAVE} (?P<span>no|nothing)"
        r"(?= (?!\w+er\b|more|less|doubt|but|short|if)\w)",
        (r"absolutely \g<span>",),
        ADDED_ADVERB_GROUP,
    ),
    Construction(
        rf"{_BE_OR_HAVE} (?P<span>little|few)(?= (?!more)\w)",
        (r"precious \g<span>", r"very \g<span>"),
    ),
)


@cache
def get_gradable_adjectives() -> Mapping[str, str]:
    """Map each adjective to its polarity: "+", "-" or ""."""
    return {line.rstrip("+- "): line.partition(" ")[2] for line in read_lexicon_lines("gradable")}


def find_constructions(column_text: str, sentence: Span) -> Iterator[ConstructionMatch]:
    """Yield the constructions in `sentence`, a span of `column_text`.

    A question has another word order, and so none of them.
    """
    source = column_text[sentence.start : sentence.end]
    text = source.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if "?" in text or len(text) != len(source):
        return
    adjectives = get_gradable_adjectives()
    for pattern, templates, group, polarity in CONSTRUCTIONS:
        # The lookahead lets a match overlap an earlier one that fails the checks below.
        for match in re.finditer(f"(?={pattern})", text):
            start, end = (sentence.start + offset for offset in match.span("span"))
            span = Span(sentence.column, start, end)
            context = SpanContext.from_span(column_text, span)
            if not (context.is_negated or context.is_correlative) and all(
                word is None or (word in adjectives and polarity in ("", adjectives[word]))
                for name, word in match.groupdict().items()
                if name.startswith("adjective")
            ):
                yield ConstructionMatch(span, list(map(match.expand, templates)), group)
