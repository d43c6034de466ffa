"""Which listed phrases suit a sentence. A phrase that does not is certified, but never proposed."""

import re
from functools import lru_cache

from textattack_dala.domain.text import Document, Span
from textattack_dala.edits.casing import Casing, detect_casing, remove_casing
from textattack_dala.edits.courtesies import (
    GREETING_TAGS,
    MAX_MESSAGE_WORD_COUNT,
    PLEASE_TAG,
    THANKS_TAGS,
    is_instruction,
    is_service_message,
)
from textattack_dala.edits.editable import LITERAL
from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.edits.lexicon import is_common_word
from textattack_dala.edits.register import (
    FIRST_PERSON,
    Register,
    detect_register,
    has_headline,
    has_opinion,
    has_review_topic,
    is_news,
)
from textattack_dala.edits.sentence_form import WH_WORD, Mood, detect_mood, is_direct_question


def _build_tags(openings: str = "", endings: str = "") -> frozenset[str]:
    tags = [f"{phrase.strip()} ..." for phrase in openings.split("|")]
    return frozenset(tags + [f"..., {phrase.strip()}" for phrase in endings.split("|")])


def _build_tags_at_either_end(phrases: str) -> frozenset[str]:
    return _build_tags("|".join(f"{phrase.strip()}," for phrase in phrases.split("|")), phrases)


_REPORT = _build_tags("""
    as it turns out, | notably, | in fact, | as a matter of fact, | actually, | the fact is,
    | for the record, | simply put,
""")
_MESSAGE = _build_tags("just so you know, | by the way, | actually,", "by the way")
_FIRST_MESSAGE = _build_tags("so, | well, | okay, | look, | basically, | here's the thing:")
_CHAT = _build_tags("by the way, | so, | okay,")
_OPINION = _build_tags_at_either_end("""
        to be honest | honestly | frankly | quite frankly | to be frank | in all honesty
        | truth be told | to tell the truth | to tell you the truth | to be perfectly honest
        | to be completely honest | to be totally honest | if I'm being honest | not gonna lie
        | for what it's worth | I have to say | I must say
    """) | _build_tags("the truth is, | I won't lie, | for the record,")
_VERDICT = _build_tags_at_either_end("""
        all things considered | all in all | when all is said and done | at the end of the day
        | seriously | make no mistake | without a doubt | no doubt about it | trust me | believe me
        | no matter how you look at it | plain and simple
    """) | _build_tags(
    """basically, | long story short, | in short, | to make a long story short, | to sum up,
        | in a nutshell, | simply put, | to put it simply, | bottom line: | the fact is,
        | I'll just say it: | let me be clear: | it has to be said: | there is no denying it:
        | there is no other way to put it: | let me put it this way: | let's be honest,
        | I don't know how else to put it: | without going into detail, | here's my honest take:""",
    """pure and simple | and that's the truth | and that's the honest truth | and I mean it
        | and that's all there is to it | no question about it | no two ways about it | period
        | end of story | simple as that | and that about sums it up | and I'll leave it at that""",
)
_QUESTION = _build_tags("by the way, | quick question: | so, | one question:", "by the way")
_INQUIRY = _build_tags("just wondering, | if I may ask, | tell me,", "if I may ask")
_FIRST_QUESTION = _build_tags("excuse me, | okay,")
_IDLE_QUESTION = _build_tags(
    "out of curiosity, | just wondering,", "out of curiosity | if I may ask"
)
MAX_MESSAGE_SENTENCES = 3
MAX_SHORT_WORDS, MIN_COMMENT_WORDS, MIN_NEWS_WORDS = 20, 8, 15
OPENING_SCOPE_WORDS, ENDING_SCOPE_WORDS = 12, 6
"""A phrase comments on about this many adjacent words."""
MAX_REVIEW_WORDS = 45
_HAS_MARKER = re.compile(
    r"(?i)\b(?:actually|basically|honestly|(?:be|being)(?: \w+ly)? honest|all honesty"
    r"|frankly|anyway"
    r"|in fact|by the way|btw|however|seriously|overall|all in all|of course|wondering|i wonder"
    r"|(?:just|am|m) curious|(?:quick|one|a) question|truth (?:is|be)|the truth\b(?= ?[,:])"
    r"|(?:have|needless|sad) to say|must say|sorry|i guess|admit|turns out|notably|lol|haha)\b"
)
_NARRATION = re.compile(r"(?i)\W*(?:s?he|they|his|her|their|when|after|then|meanwhile)\b")
_REACTION = re.compile(
    r"(?i)\bi(?: \w+ly| just)?(?: (?:do|did|could|would|was|can)(?: not|n.t| never))?"
    r" (?:like[d]?(?! to)|love|hate|enjoy|care|expected|laughed|cried|bored|impressed)\b"
)
_SUBJECT = re.compile(
    r"(?i)\W*(?:(?P<pronoun>i|it|we|he|she|they|you|there|that(?= ?['\u2019]s| is| was))"
    r"|this|the|my|his|her|their|our|your|these|an?|some(?:one|body)?)\b"
)
_EVALUATED = re.compile(r"(?i)\W*(?:i(?! am|.?m)|it|this|the)\b")
_FACTUAL = re.compile(r"(?i)\d|\b(?:we|our|will|needs?|please|help)\b")
_SPEAKER = re.compile(r"(?i)\W*(?:i|we|my)\b")
_INNER_CAPITAL = re.compile(r" [A-Z](?!\w+day\b)")
_INNER_NAME = re.compile(r"\w [A-Z](?!\w+day\b)[a-z]")
_PREDICATE = re.compile(r"\b(?:is|was|are|were)(?: (?:very|so|too|quite|\w+ly))? ([a-z]+)[.!]")
_NEED = re.compile(r"(?i)\b(?:needs?|wants?|like|must|help|urgent\w*)\b")
_TOKENISED = re.compile(r"\w (?:[.,] |\.$|n't|'s)")
_SECOND_PERSON = re.compile(r"(?i)\b(?:you|your|u|ur)\b")
_REQUEST = re.compile(r"(?i)\b(?:(?:can|could|would|will) (?:you|u|someone)|please|pl[sz]|help)\b")
_SERVICE = re.compile(
    r"(?i)\byou (?:accept|support|offer|charge|provide|allow|deliver|ship|sell)\b"
    r"|\byour (?:app|cards?|service|company|site|website|fees?|rates?|polic\w+)\b"
)
_WORD = re.compile(r"[A-Za-z]+(?:['\u2019][a-z]+)?")
_FINITE_VERB = re.compile(r"(?i)\b(?:is|are|was|were|has|have|had|did|will|can|would)\b|n't\b|'s\b")
_ASIDE = re.compile(r"\.\.|[.!?][A-Za-z]|[!?.] +\w|[*<>]|[:;]-?[()DP]")
_TOPIC_SUBJECT = re.compile(
    r"(?i)\W*(?:the|this|its) (?:\w+ ){1,2}(?:is|was|are|were|feels?|felt|seem\w*|lack\w*|drag\w*"
    r"|fail\w*|never|does|did|made|makes)(?:n.t)?\b(?! (?:about|set|based|\w+ed (?:by|in))\b)"
)
_RUN_ON = re.compile(r"\.\.|[.!?][A-Za-z]|[!?.] +\w|[\"()*<>&]|[:;]-?[()DP]")


def select_phrase_tags(document: Document, sentence: Span, sign_offs: set[str]) -> set[str]:
    """Return the tags of the phrases that suit `sentence`, which may include `sign_offs`."""
    tags = _select_discourse_tags(document, sentence, sign_offs)
    if _suits_courtesies(document, sentence.column):
        tags |= {*GREETING_TAGS, PLEASE_TAG}
        text = document.text[sentence.column]
        # Nobody thanks a friend for "Where are you?".
        is_request = is_instruction(text) or _REQUEST.search(text) or _SERVICE.search(text)
        if is_request or not _SECOND_PERSON.search(text):
            tags.update(THANKS_TAGS)
    return tags


@lru_cache(maxsize=256)
def _suits_courtesies(document: Document, column: int) -> bool:
    text, register = document.text[column], detect_register(document.text)
    if register is Register.ADVERT or is_news(text) or not _has_standard_spelling(text, 1):
        return False
    if is_instruction(text):
        return len(text.split()) <= MAX_MESSAGE_WORD_COUNT
    if register is Register.REPORT:  # Capitals make "Is GBP supported?" resemble a headline.
        is_single_sentence = len(document.sentences) == 1
        return is_single_sentence and is_direct_question(text) and text.rstrip().endswith("?")
    is_excerpt = detect_casing(text) is Casing.LOWER and bool(_TOKENISED.search(text))
    is_review = is_excerpt or has_review_topic(text) or (has_opinion(text) and "?" not in text)
    return is_service_message(document, column, is_review)


def _select_discourse_tags(document: Document, sentence: Span, sign_offs: set[str]) -> set[str]:
    original = document.text[sentence.column]
    text = remove_casing(original)
    sentence_text = text[sentence.start : sentence.end].partition("<br")[0]
    is_first, is_last = sentence.start == 0, sentence.end == len(text)
    is_short = len(sentence_text.split()) <= MAX_SHORT_WORDS
    register, mood = detect_register(document.text), detect_mood(sentence_text)
    is_message = len(document.sentences) <= MAX_MESSAGE_SENTENCES * len(document.text)
    if register is Register.ADVERT or _HAS_MARKER.search(text if is_message else sentence_text):
        return set()
    if register is Register.REPORT:
        # Inside an article, whether a phrase fits depends on the sentences around it.
        if mood is not Mood.STATEMENT or not is_first or has_headline(original):
            return set()
        # A capital inside it may mark the end of an undetected headline.
        is_single_clause = (
            is_last
            and is_short
            and _is_clause(sentence_text)
            and not _INNER_CAPITAL.search(sentence_text)
        )
        return set(_REPORT if is_single_clause or len(document.text) > 1 else ())
    is_review = mood is Mood.STATEMENT and _is_review_sentence(sentence_text, text)
    is_named = is_message and len(text.split()) >= MIN_NEWS_WORDS and _INNER_NAME.search(text)
    if is_named and not (is_review and (FIRST_PERSON.search(text) or (is_first and is_last))):
        return set()  # It may be a headline and a lead, which lack every other mark of news.
    if mood is Mood.QUESTION:
        if is_message and _is_standard_sentence(sentence_text):
            return _select_question_tags(sentence_text, is_first)
        return set(_CHAT if is_message and is_first and is_direct_question(sentence_text) else ())
    if is_first and is_last and (_is_review_excerpt(sentence_text) or _is_comment(sentence_text)):
        return {*_OPINION, *_VERDICT, *_MESSAGE, *sign_offs}
    review_tags = _select_review_tags(sentence_text, is_first and is_last) if is_review else set()
    return review_tags | _select_statement_tags(
        sentence_text, is_first, is_last, is_message, sign_offs
    )


def _is_review_sentence(sentence: str, text: str) -> bool:
    """Whether the statement `sentence` judges something, and does not narrate or ask for help."""
    has_topic = has_review_topic(sentence)
    if len(sentence.split()) > MAX_REVIEW_WORDS or _ASIDE.search(sentence):
        return False
    if sentence.strip() == text.strip() and has_topic:
        return True
    if _NARRATION.match(sentence) and not (has_topic and has_opinion(sentence)):
        return False
    if _REACTION.search(sentence) or _is_description(sentence):
        return has_review_topic(text) or not FIRST_PERSON.search(text)
    if has_opinion(sentence):
        return has_topic or (has_review_topic(text) and bool(_EVALUATED.match(sentence)))
    return bool(_TOPIC_SUBJECT.match(sentence)) and has_review_topic(" ".join(sentence.split()[:3]))


def _select_review_tags(sentence: str, is_whole_text: bool) -> set[str]:
    """In a longer text, a phrase must stand near the judgement that it comments on."""
    words = sentence.split()
    if is_whole_text or len(words) <= MAX_SHORT_WORDS:
        return set(_OPINION)
    suits_opening = has_opinion(" ".join(words[:OPENING_SCOPE_WORDS]))
    suits_ending = has_opinion(" ".join(words[-ENDING_SCOPE_WORDS:]))
    return {tag for tag in _OPINION if (suits_ending if tag.startswith("...") else suits_opening)}


def _select_statement_tags(
    sentence_text: str, is_first: bool, is_last: bool, is_message: bool, sign_offs: set[str]
) -> set[str]:
    is_short = len(sentence_text.split()) <= MAX_SHORT_WORDS
    if not _is_clause(sentence_text):
        return set()
    if not _is_standard_sentence(sentence_text) or _SECOND_PERSON.search(sentence_text):
        return set(_CHAT if is_message and is_first and _SPEAKER.match(sentence_text) else ())
    tags: set[str] = set()
    has_speaker = bool(FIRST_PERSON.search(sentence_text))
    suits_ending = is_short and "," not in sentence_text and (is_last or not is_first)
    if has_opinion(" ".join(sentence_text.split()[:OPENING_SCOPE_WORDS])) and _EVALUATED.match(
        sentence_text
    ):
        tags |= _OPINION
        suits_ending &= has_opinion(" ".join(sentence_text.split()[-ENDING_SCOPE_WORDS:]))
        if is_last and is_short and not (has_speaker and is_message):
            tags |= _VERDICT | sign_offs
    elif is_message and is_first and (has_speaker or (is_short and is_last)):
        tags |= _MESSAGE | _FIRST_MESSAGE
        suits_ending &= not _NEED.search(sentence_text)
        if not has_speaker and _is_description(sentence_text):
            tags |= _OPINION
    elif is_message and has_speaker and not _NEED.search(sentence_text):
        tags |= _build_tags("just so you know, | by the way,")
    return tags if suits_ending else {tag for tag in tags if not tag.startswith("...")}


def _select_question_tags(question: str, is_first: bool) -> set[str]:
    if not is_first:
        return set(_build_tags("so, | tell me,") if not _REQUEST.search(question) else ())
    tags = set(_QUESTION | _FIRST_QUESTION)
    if not _REQUEST.search(question):
        tags |= _INQUIRY
        if not re.match(rf"(?i)\W*{WH_WORD}", question):
            tags |= _build_tags("just to be clear,")
        if not FIRST_PERSON.search(question):
            tags |= _IDLE_QUESTION
    return tags


def _is_standard_sentence(sentence: str) -> bool:
    """One sentence in standard spelling, with no quotation, aside or emoticon."""
    return _has_standard_spelling(sentence) and not _RUN_ON.search(sentence)


def _has_standard_spelling(text: str, tolerated_count: int = 0) -> bool:
    words = [
        word for word in _WORD.findall(LITERAL.sub("", text)) if word.islower() and word.isalpha()
    ]
    unknown_count = sum(not is_common_word(word) for word in words)
    return unknown_count <= max(len(words) // 10, tolerated_count)


def _is_clause(sentence: str) -> bool:
    """Whether `sentence` starts with its subject and has a finite verb."""
    subject = _SUBJECT.match(sentence)
    return bool(subject and (subject["pronoun"] or _has_finite_verb(sentence)))


def _has_finite_verb(sentence: str) -> bool:
    tag_sets = (get_penn_tags(word) for word in _WORD.findall(sentence)[1:])
    return bool(_FINITE_VERB.search(sentence)) or any(tags & {"VBD", "VBZ"} for tags in tag_sets)


def _is_description(sentence: str) -> bool:
    """Whether `sentence` ends in a predicate adjective, as in "the soup was very salty"."""
    match = _PREDICATE.search(sentence)
    tags = get_penn_tags(match[1]) if match else frozenset()
    return "JJ" in tags and tags.isdisjoint({"VBN", "VBG"})


def _is_comment(sentence: str) -> bool:
    """A full third-person sentence in the present tense, which may be an opinion in any words."""
    is_personal = any(
        pattern.search(sentence) for pattern in (FIRST_PERSON, _SECOND_PERSON, _FACTUAL)
    )
    words = _WORD.findall(sentence)
    return (
        not is_personal
        and MIN_COMMENT_WORDS <= len(words) <= MAX_SHORT_WORDS
        and all(word.islower() for word in words[1:])  # News has names, or a headline before it.
        and sentence.rstrip().endswith(".")
        and _is_standard_sentence(sentence)
        and any("VBZ" in get_penn_tags(word) or word in ("is", "are", "has") for word in words[1:])
    )


def _is_review_excerpt(sentence: str) -> bool:
    """A one-line review, which may lack a verb. Public data sets lower-case and tokenise them."""
    if detect_casing(sentence) is Casing.LOWER and _TOKENISED.search(sentence):
        return sentence.rstrip().endswith((" .", " ...")) or _is_standard_sentence(sentence)
    if (
        FIRST_PERSON.search(sentence)
        or "will" in sentence.split()
        or _SECOND_PERSON.search(sentence)
    ):
        return False
    return (
        has_opinion(sentence)
        and _is_standard_sentence(sentence)
        and len(sentence.split()) <= MAX_SHORT_WORDS
    )
