"""Openings and endings that add no claim. The certificate is that they are listed here.

None praises, blames, doubts or reports: "sadly", "I think" and "they say" would change an answer.
A phrase needs a sentence whose mood and boundaries are certain, except for `courtesies`.
`phrase_fit` selects those that are proposed.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from textattack_dala.domain.text import Document, Span
from textattack_dala.edits.base import Candidate
from textattack_dala.edits.courtesies import (
    GREETING_TAGS,
    PLEASE_TAG,
    THANKS_TAGS,
    list_courtesies,
)
from textattack_dala.edits.listed import ListedKind
lazy from textattack_dala.edits.casing import Casing, detect_casing
lazy from textattack_dala.edits.lexicon import STOP_WORDS, is_common_word, is_english
lazy from textattack_dala.edits.phrase_fit import select_phrase_tags
lazy from textattack_dala.edits.sentence_form import (
    Mood,
    detect_mood,
    is_sentence_start,
    match_sentence_end,
)


def _split_phrases(table: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in table.split("|"))


_AT_EITHER_END = _split_phrases("""
    to be honest | honestly | frankly | quite frankly | to be frank | in all honesty | truth be told
    | to tell the truth | to tell you the truth | to be perfectly honest | to be completely honest
    | to be totally honest | if I'm being honest | not gonna lie | for what it's worth | by the way
    | for the record | in fact | as a matter of fact | actually | basically | anyway | in any case
    | at any rate | all things considered | all in all | when all is said and done
    | at the end of the day | in case you were wondering | in case anyone is interested
    | in case you're curious | just so you know | as it turns out | mind you | no kidding | no joke
    | seriously | make no mistake | believe it or not | like it or not | without a doubt
    | no doubt about it | no matter how you look at it | trust me | believe me
    | I have to say | I must say | plain and simple | you know
""")
OPENINGS = (
    *(f"{phrase}," for phrase in _AT_EITHER_END),
    *_split_phrases("""
        well, | so, | okay, | look, | I mean, | needless to say, | long story short, | in short,
        | to make a long story short, | in a nutshell, | simply put, | to put it simply,
        | to sum up, | bottom line: | the thing is, | the fact is, | the truth is, | the point is,
        | here's the thing: | I'll just say it: | let me be clear: | it has to be said:
        | there is no denying it: | there is no other way to put it: | let me put it this way:
        | I don't know how else to put it: | in other words, | without going into detail,
        | without giving too much away, | let's be honest, | I won't lie, | I'll keep this short:
        | I'll spare you the details: | here's my honest take: | notably,
    """),
)
ENDINGS = (
    *_AT_EITHER_END,
    *_split_phrases("""
        pure and simple | that's all | and that's the truth | and that's the honest truth
        | and that's a fact | and that's all there is to it | no question about it
        | no two ways about it | end of story | period | simple as that | and that about sums it up
        | and I'll leave it at that | for sure | and I mean it | if that makes sense
        | if that makes any sense
    """),
)
SIGN_OFFS = _split_phrases("""
    Enough said. | Thanks for reading. | Hope this helps. | Just saying. | Just my two cents.
    | Just being honest. | That's all I have to say. | That's about it. | Nothing more to add.
    | I don't know what else to say. | I don't know how else to put it. | I won't say any more.
    | That's the best way I can put it. | That pretty much sums it up. | Take my word for it.
""")
QUESTION_OPENINGS = _split_phrases("""
    by the way, | quick question: | just wondering, | out of curiosity, | if I may ask, | so,
    | well, | one question: | tell me, | okay, | anyway,
    | just to be clear, | I have to ask: | excuse me,
""")
QUESTION_ENDINGS = _split_phrases(
    "by the way | if I may ask | out of curiosity | if you don't mind me asking"
)

_CONNECTIVE = re.compile(
    r"(?i)(?:and|but|or|so|yet|still|however|well|oh|hi|hello|hey|yes)\b|[\w' ]{1,12},"
)
_FIRST_WORD = re.compile(r"\s*([A-Za-z]+)")
_NEVER_NAMES = frozenset({"tell", "help", "explain", "need", "cancel", "send", "show"})
_MIN_WORD_COUNT = 3
MIN_NAME_LENGTH = 6
"""A shorter first word that the dictionary lacks may be chat spelling: "Whats", "Dunno"."""
PRIOR = -0.2


@lru_cache(maxsize=2**12)
def _format_phrase(phrase: str, is_lower_case: bool, is_tokenised: bool) -> str:
    """Lower-case and tokenise `phrase` if the data set did so to the text."""
    phrase = phrase.lower() if is_lower_case else phrase
    return re.sub(r"(n't|'\w+|[,:.])", r" \1", phrase) if is_tokenised else phrase


class Phrase(ListedKind):
    name = "phrase"
    sort_key = 30
    inserts_phrase = True
    tags = (
        *(f"{phrase} ..." for phrase in dict.fromkeys(OPENINGS + QUESTION_OPENINGS)),
        *(f"..., {phrase}" for phrase in dict.fromkeys(ENDINGS + QUESTION_ENDINGS)),
        *SIGN_OFFS,
        *GREETING_TAGS,
        *THANKS_TAGS,
        PLEASE_TAG,
    )
    retired_tags = (
        "I kid you not, ...",
        "..., I kid you not",
        "..., and I'm not kidding",
        "..., and I'm not exaggerating",
        "I'm not even joking.",
    )

    def select_natural_candidates(
        self, document: Document, sentence: Span, candidates: list[Candidate]
    ) -> Iterable[Candidate]:
        tags = select_phrase_tags(document, sentence, set(SIGN_OFFS))
        return (candidate for candidate in candidates if candidate.tag in tags)

    def list_sentence_candidates(self, text: str, sentence: Span) -> Iterator[Candidate]:
        column, start, end = sentence
        sentence_text = text[start:end]
        if not is_english([(sentence_text,)]):
            return
        first_word = _FIRST_WORD.match(sentence_text)
        is_lower_case = detect_casing(text) is Casing.LOWER
        # People also type a space before "!" and "...", but they use capitals.
        is_tokenised = re.search(
            r"\S [.,!?]+(?: |$)" if is_lower_case else r"\S [.,](?: |$)", sentence_text
        )

        def apply_text_style(phrase: str) -> str:
            return _format_phrase(phrase, is_lower_case, bool(is_tokenised))

        def build_candidate(span: Span, replacement: str, tag: str) -> Candidate:
            """All share one group: two phrases in a text read as machine-made padding."""
            return Candidate(self.edit(span, replacement), PRIOR, tag, self.name, is_local=False)

        word = first_word[1] if first_word else ""
        needs_lowering = (
            word.istitle()
            and word != "I"
            and (word.lower() in STOP_WORDS or word.lower() in _NEVER_NAMES)
        )
        if len(text.split()) >= _MIN_WORD_COUNT:
            for span, replacement, tag in list_courtesies(text, sentence, needs_lowering):
                yield build_candidate(span, apply_text_style(replacement), tag)
        mood = detect_mood(sentence_text) if len(sentence_text.split()) >= _MIN_WORD_COUNT else None
        if mood in (None, Mood.UNKNOWN) or not is_sentence_start(text, start):
            return
        is_question, sentence_end = mood is Mood.QUESTION, match_sentence_end(text, start, end)
        if first_word and not _CONNECTIVE.match(sentence_text, first_word.start(1)):
            word_start = start + first_word.start(1)
            # Any other dictionary word may be a name. It keeps its capital, so it needs a colon.
            is_name = len(word) >= MIN_NAME_LENGTH and not is_common_word(word.lower())
            keeps_case = word.islower() or word == "I" or is_name
            span = Span(column, word_start, word_start + len(word) * needs_lowering)
            for phrase in QUESTION_OPENINGS if is_question else OPENINGS:
                opening = apply_text_style(phrase)
                if word[0].isupper():
                    opening = opening[0].upper() + opening[1:]
                if needs_lowering or keeps_case or phrase.endswith(":"):
                    yield build_candidate(
                        span, f"{opening} {word.lower() * needs_lowering}", f"{phrase} ..."
                    )
        if sentence_end:
            span = Span(column, sentence_end.end(1), sentence_end.end(1))
            for phrase in QUESTION_ENDINGS if is_question else ENDINGS:
                yield build_candidate(span, apply_text_style(f", {phrase}"), f"..., {phrase}")
        if sentence_end and sentence_end[3] and end == len(text) and not is_question:
            span = Span(column, sentence_end.end(), sentence_end.end())
            for phrase in SIGN_OFFS:
                yield build_candidate(span, f" {apply_text_style(phrase)}", phrase)
