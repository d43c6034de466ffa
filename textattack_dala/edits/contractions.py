"""Style rules that contract or expand an auxiliary verb, where only one reading is possible."""

import re

from textattack_dala.edits.rules import (
    Match,
    RewriteRule,
    build_template_rewrite,
    get_left_context,
    get_right_context,
)
from textattack_dala.edits.sentence_form import SUBJECT_PRONOUN, WH_WORD
lazy from textattack_dala.edits.grammar import get_penn_tags
lazy from textattack_dala.edits.lexicon import STOP_WORDS

_APOSTROPHE = r"['\u2019]"
_AUXILIARY = r"do|does|did|is|are|was|were|would|should|could"
_CLAUSE_START = re.compile(
    r"(?i)(?:^\W*|[,.;:!?] |\b(?:but|and|so|because|if|when|since|though|although|think|guess"
    r"|believe|hope|says|sure) )$"
)
_ADVERBS = frozenset(
    {"not", "never", "just", "also", "still", "always", "only", "already", "even", "all", "ever"}
    | {"so", "too", "very", "quite", "rather", "pretty", "almost", "now", "often", "well"}
)
_PREDICATE_STARTS = frozenset(
    {"a", "an", "the", "my", "your", "his", "her", "our", "their", "no", "nothing", "something"}
    | {"about", "like", "because", "what", "why", "how", "where", "one", "worth"}
)


def _get_predicate(match: Match) -> list[str]:
    """The tokens after `match`, from the first that is not an adverb. Padded to two."""
    tokens = re.findall(r"[\w'\u2019]+|\S", get_right_context(match).lower())
    while tokens and (tokens[0] in _ADVERBS or tokens[0].endswith("ly")):
        del tokens[0]
    return [*tokens, ".", "."]


def _contract_pronoun(match: Match) -> str | None:
    """A verb whose complement is fronted or elided is stressed: "how old I am", "I am too"."""
    word = _get_predicate(match)[0]
    is_verb = match[2].lower() == "will" and "VB" in get_penn_tags(word)
    has_complement = is_verb or word in _PREDICATE_STARTS or word not in STOP_WORDS
    if not (word[0].isalpha() and has_complement and _CLAUSE_START.search(get_left_context(match))):
        return None
    return f"{match[1]}'{'ll' if match[2].lower() == 'will' else match[2][1:]}"


def _expand_negation(match: Match) -> str | None:
    """An inverted negation cannot be expanded in place: "Why is not my refund here?"."""
    before, after = get_left_context(match, 200), get_right_context(match)
    if re.match(r"(?i) (?:i|you|u|he|she|it|we|they|there)\b", after):
        return None
    verb = match[1].lower()
    has_subject = re.search(rf"(?i)\b{SUBJECT_PRONOUN} $", before) or (
        re.search(r"(?i)\w(?<!\band)(?<!\bor)(?<!\bso)(?<!\bbut) $", before)
        and not re.search(rf"(?i)\b{WH_WORD}\b", before)
        and "?" not in match.string[match.end() : match.endpos]
    )
    if not (has_subject or (verb == "do" and not before.strip() and "?" not in after)):
        return None
    suffix = {"ca": "annot", "wo": "ill not"}.get(verb)
    return match[1][0] + suffix if suffix else f"{match[1]} not"


def _expand_be(match: Match) -> str | None:
    """ "'s" may be "has", and "it's", "you're" and "they're" may be misspelled possessives."""
    subject, (word, next_word, *_) = match[1].lower(), _get_predicate(match)
    tags, is_singular = get_penn_tags(word), match[2].lower() == "s"
    if subject == "there":
        is_safe = word in ("a", "an", "nothing", "something") and is_singular
    elif word in _PREDICATE_STARTS:
        is_safe = True
    elif is_singular and ("VBN" in tags or word in ("been", "got")):
        is_safe = False
    else:
        has_no_noun = next_word in STOP_WORDS or not next_word[0].isalnum()
        is_predicate = bool(tags & {"JJ", "JJR", "VBG", "VBN"}) and word != "own"
        is_safe = is_predicate and (
            subject in ("he", "she", "we", "that")
            or (has_no_noun and bool(_CLAUSE_START.search(get_left_context(match))))
        )
    return f"{match[1]} {'is' if is_singular else 'are'}" if is_safe else None


_NEGATION = rf" ?n{_APOSTROPHE}t\b"
CONTRACTION_RULES = [
    RewriteRule(
        "contracted",
        rf"\b((?i:{_AUXILIARY})) not\b(?! only| to\b)",
        build_template_rewrite(r"\1n't"),
    ),
    RewriteRule("contracted", r"\bwill not\b(?! only)", build_template_rewrite("won't")),
    RewriteRule("variant", r"\b([Cc])annot\b(?! but)", build_template_rewrite(r"\1an't")),
    *(
        RewriteRule("contracted", rf"\b((?i:{subjects})) ({verb})(?= \w)", _contract_pronoun)
        for subjects, verb in (
            ("it|he|she|there|that", "is"),
            ("you|we|they", "are"),
            ("i|you|we|they|it", "will"),
            ("i", "am"),
        )
    ),
    RewriteRule(
        "expanded", rf"\b((?i:{_AUXILIARY}|has|have|had|ca|wo)){_NEGATION}", _expand_negation
    ),
    RewriteRule("expanded", rf"\b((?i:it|he|she|there|that)) ?{_APOSTROPHE}(s)\b", _expand_be),
    RewriteRule("expanded", rf"\b((?i:you|we|they)) ?{_APOSTROPHE}(re)\b", _expand_be),
    *(
        RewriteRule(
            "expanded",
            rf"\b((?i:{SUBJECT_PRONOUN})) ?{_APOSTROPHE}{short}\b",
            build_template_rewrite(rf"\1 {full}"),
        )
        for short, full in (("ve", "have"), ("ll", "will"), ("m", "am"))
    ),
    RewriteRule(
        "joined",
        r"(?i)\b([a-z]+) (n't|'s|'re|'ve|'ll|'m|'d)\b(?!')",
        build_template_rewrite(r"\1\2"),
    ),
    RewriteRule(
        "apostrophe",
        r"(?i)\b([a-z]+(?: n?)?)'(t|s|re|ve|ll|m|d)\b",
        build_template_rewrite("\\1\u2019\\2"),
    ),
    RewriteRule(
        "apostrophe",
        rf"\b((?i:do|does|did|is|was|are|could|would)){_NEGATION}",
        build_template_rewrite(r"\1nt"),
        is_informal=True,
    ),
]
