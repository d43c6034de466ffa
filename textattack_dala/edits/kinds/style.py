"""Equivalent spellings and punctuation. The certificate is that a rule here generates them."""

import re
from collections.abc import Iterable, Iterator

from textattack_dala.domain.text import Document, Span
from textattack_dala.edits.base import Candidate
from textattack_dala.edits.contractions import CONTRACTION_RULES
from textattack_dala.edits.listed import ListedKind
from textattack_dala.edits.rules import (
    Match,
    Rewrite,
    RewriteRule,
    build_template_rewrite,
    get_left_context,
    get_right_context,
)
lazy from textattack_dala.edits.casing import Casing, detect_casing, remove_casing
lazy from textattack_dala.edits.grammar import get_penn_tags
lazy from textattack_dala.edits.lexicon import NUMBER_WORD, STOP_WORDS, is_common_word
lazy from textattack_dala.edits.register import FIRST_PERSON, Register, detect_register, has_opinion
lazy from textattack_dala.edits.sentence_form import (
    Mood,
    detect_mood,
    match_sentence_end,
)
lazy from textattack_dala.edits.variants import get_variant

PRIOR = -0.2
_NUMBERS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_BEFORE_COUNT = re.compile(
    r"(?i)\b(?:for|in|within|about|after|than|last|past|next|first|only|the|these|those|of|with"
    r"|least|almost|nearly|been|took|takes|are|were|has|had) $"
)
"""After other words, "2" and "4" may stand for "to" and "for", or a digit may be a label."""
_BEFORE_EXCEPT = re.compile(
    r"(?i)\b(?:no|none|nothing|nobody|nowhere|all|any\w*|every\w*|little|else|help|cannot|who"
    r"|what|choice|never)\b"
)
_CLAUSE = re.compile(r"(?i) ?,? \w+ (?:i|it|he|she|we|they|you|there|this|the|my)\b ?['\u2019\w]")
_INTENSIFIERS = frozenset({"really", "very", "never", "absolutely", "totally", "extremely"})
_PREFIXES = "anti|semi|multi|post|over|under|inter|super|ultra|counter|mini|micro|quasi|self|mega"


def _rewrite_variant(match: Match) -> str | None:
    return get_variant(match[0], get_left_context(match), get_right_context(match))


def _rewrite_and(match: Match) -> str | None:
    """Rewrite only between words that share a Penn tag. Uncased nouns may be part of a name."""
    left = re.search(r"(?<![\w'-])([a-z]+) $", get_left_context(match))
    right = re.match(r" ([a-z]+)\b", get_right_context(match))
    if not (left and right) or STOP_WORDS & {left[1], right[1]}:
        return None
    shared_tags = get_penn_tags(left[1]) & get_penn_tags(right[1])
    has_capitals = detect_casing(match.string) is Casing.SENTENCE
    return "&" if "JJ" in shared_tags or (shared_tags and has_capitals) else None


def _rewrite_number(match: Match) -> str | None:
    left_context = get_left_context(match, 20)
    nearby_words = re.findall(r"\w+", left_context + get_right_context(match, 20))
    # A range, a rating or a compound number must keep one notation.
    if any(word[0].isdigit() or NUMBER_WORD.fullmatch(word) for word in nearby_words):
        return None
    if "NNS" not in get_penn_tags(match[2]) or re.search(r"[A-Z#]\S* $", left_context):
        return None
    if match[1] in _NUMBERS:
        return str(_NUMBERS.index(match[1]) + 2)
    return _NUMBERS[int(match[1]) - 2] if _BEFORE_COUNT.search(left_context) else None


def _build_terminator_rewrite(template: str, only_last: bool = False) -> Rewrite:
    def rewrite_match(match: Match) -> str | None:
        text, start, end = match.string, match.pos, match.endpos
        sentence_end = match_sentence_end(text, start, end)
        if not sentence_end or sentence_end.end() != match.end() or (only_last and end < len(text)):
            return None
        sentence = text[start:end]
        if "!" in template:
            is_subjective = has_opinion(sentence) or bool(FIRST_PERSON.search(sentence))
            is_safe = is_subjective and detect_mood(sentence) is Mood.STATEMENT
        else:
            is_safe = True
        return match.expand(template) if is_safe else None

    return rewrite_match


def _build_clause_rewrite(replacement: str) -> Rewrite:
    """Rewrite only where the conjunction starts a clause, so that "but" cannot mean "except"."""

    def rewrite_match(match: Match) -> str | None:
        left_context = get_left_context(match)
        is_clause = _CLAUSE.match(match.string, match.start(), match.endpos)
        follows_clause = len(left_context.split()) > 2 and not re.search(
            r"\b(?:and|that|but)$", left_context
        )
        is_safe = is_clause and follows_clause and not _BEFORE_EXCEPT.search(left_context)
        return replacement if is_safe else None

    return rewrite_match


def _build_unpaired_rewrite(replacement: str, mark_pattern: str) -> Rewrite:
    """Rewrite a sentence's only match of `mark_pattern`: a pair or a series must stay uniform."""

    def rewrite_match(match: Match) -> str | None:
        is_unique = len(re.findall(mark_pattern, match.string[match.pos : match.endpos])) == 1
        in_entity = get_left_context(match).endswith(("quot", "amp", "lt", "gt", "nbsp"))
        return replacement if is_unique and not in_entity else None

    return rewrite_match


def _remove_hyphen(match: Match) -> str | None:
    """Rewrite only a modifier. Elsewhere the hyphen may stand for a dash, or join a noun."""
    following = re.match(r" ([a-z]+)", get_right_context(match))
    is_modifier = "VBN" in get_penn_tags(match[2]) or (following and following[1] not in STOP_WORDS)
    return f"{match[1]} {match[2]}" if is_modifier and is_common_word(match[0]) else None


def _add_emphasis(match: Match) -> str | None:
    word = match[0]
    is_opinion = has_opinion(word) and "JJ" in get_penn_tags(word)
    is_graded = re.search(r"\b(?:so|very|really|too) $", get_left_context(match))
    is_stressed = (
        is_opinion or word in _INTENSIFIERS or (is_graded and get_penn_tags(word) == {"JJ"})
    )
    return word.upper() if is_stressed else None


def _remove_emphasis(match: Match) -> str | None:
    """Rewrite only an upper-case word between lower-case words."""
    left_context, right_context = get_left_context(match), get_right_context(match)
    is_isolated = re.search(r"[a-z] $", left_context) and re.match(r"[.,!]| [a-z]", right_context)
    return match[0].lower() if is_isolated and is_common_word(match[0].lower()) else None


_DASH, _BEFORE_BUT = r" (?:--?|[\u2013\u2014]) |[;:] ", r"(?<=[a-z]) ?,(?= (?:but|yet)\b)"
_RULES = [
    *CONTRACTION_RULES,
    RewriteRule(
        "variant", r"(?<![\w'\u2019-])[A-Za-z]+(?:-mail)?(?![\w'\u2019-])", _rewrite_variant
    ),
    RewriteRule("variant", r"(?<= )and(?= )", _rewrite_and, is_informal=True),
    RewriteRule("variant", r"(?<=[a-z] )&(?= [a-z]{2})", build_template_rewrite("and")),
    RewriteRule("number", r"(?<= )([2-9]|1[0-2])(?= ([a-z]+))", _rewrite_number),
    RewriteRule("number", rf"(?<= )({'|'.join(_NUMBERS)})(?= ([a-z]+))", _rewrite_number),
    RewriteRule("ends in '!'", r"( ?)\.", _build_terminator_rewrite(r"\1!"), is_informal=True),
    RewriteRule("ends in '...'", r"( ?)\.", _build_terminator_rewrite(r"\1..."), is_informal=True),
    RewriteRule("no full stop", r" ?\.", _build_terminator_rewrite("", only_last=True)),
    RewriteRule("full stop", r"( ?)!", _build_terminator_rewrite(r"\1.")),
    RewriteRule(
        "no comma",
        r"(?<=[a-z]) ?,(?= (?:but|and|yet|although)\b)",
        _build_unpaired_rewrite("", ","),
    ),
    RewriteRule("no comma", r"(?<=[a-z]) ?,(?= (?:but|yet)\b)", _build_clause_rewrite("")),
    RewriteRule("comma", r"(?<=[a-z])(?= (?:but|although)\b)", _build_clause_rewrite(",")),
    RewriteRule("comma to ';'", _BEFORE_BUT, _build_clause_rewrite(";")),
    *(
        RewriteRule(
            f"comma to {mark!r}",
            _BEFORE_BUT,
            _build_unpaired_rewrite(mark, _BEFORE_BUT),
            "." in mark,
        )
        for mark in (" -", " --", " ...")
    ),
    RewriteRule(
        "dash", r"(?<=[a-z]) (?:--|-|\u2013)(?= [a-z])", _build_unpaired_rewrite(" \u2014", _DASH)
    ),
    RewriteRule(
        "dash", r"(?<=[a-z]) (?:--|\u2014)(?= [a-z])", _build_unpaired_rewrite(" -", _DASH)
    ),
    RewriteRule("dash", r"(?<=[a-z]) ?[;:](?= [a-z])", _build_unpaired_rewrite(" -", _DASH)),
    RewriteRule("no ellipsis", r"\A\.\.\. (?=[a-z])", build_template_rewrite("")),
    RewriteRule(
        "no hyphen",
        rf"(?<![\w-])(?!(?:{_PREFIXES})-)([a-z]{{4,}})-(?!like|less|wise)([a-z]{{3,}})(?![\w-])",
        _remove_hyphen,
    ),
    RewriteRule("capitals", r"(?<![\w'-])[a-z]{4,}(?![\w'-])", _add_emphasis, is_informal=True),
    RewriteRule(
        "lower case", r"(?<![\w'-])[A-Z]{4,}(?![\w'-])", _remove_emphasis, is_informal=True
    ),
]
_COMPILED = [(rule, re.compile(rule.pattern)) for rule in _RULES]
_INFORMAL = [(rule, pattern) for rule, pattern in _COMPILED if rule.is_informal]


class Style(ListedKind):
    name = "style"
    sort_key = 20
    tags = tuple(dict.fromkeys(rule.tag for rule in _RULES))
    retired_tags = ("no question mark",)

    def list_sentence_candidates(self, text: str, sentence: Span) -> Iterator[Candidate]:
        return self._apply_rules(_COMPILED, text, sentence)

    def select_natural_candidates(
        self, document: Document, sentence: Span, candidates: list[Candidate]
    ) -> Iterable[Candidate]:
        if detect_register(document.text) is not Register.REPORT:
            return candidates
        text = remove_casing(document.text[sentence.column])
        informal_keys = {
            _get_candidate_key(candidate)
            for candidate in self._apply_rules(_INFORMAL, text, sentence)
        }
        return [
            candidate
            for candidate in candidates
            if _get_candidate_key(candidate) not in informal_keys
        ]

    def _apply_rules(
        self, rules: list[tuple[RewriteRule, re.Pattern[str]]], text: str, sentence: Span
    ) -> Iterator[Candidate]:
        for rule, pattern in rules:
            for match in pattern.finditer(text, sentence.start, sentence.end):
                if (replacement := rule.rewrite(match)) is not None:
                    edit = self.edit(Span(sentence.column, *match.span()), replacement)
                    yield Candidate(edit, PRIOR, rule.tag)


def _get_candidate_key(candidate: Candidate) -> tuple[Span, str]:
    return candidate.edit.span, candidate.edit.replacement.lower()
