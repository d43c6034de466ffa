"""Rules of English syntax that decide whether a substitute can stand at a span."""

import re
from dataclasses import dataclass
from typing import Self

from textattack_dala.domain.text import Span
from textattack_dala.edits.casing import Casing, apply_casing, detect_casing
from textattack_dala.edits.grammar import NEGATIONS, get_indefinite_article
from textattack_dala.edits.lexicon import STOP_WORDS
from textattack_dala.edits.thesaurus import Expression

CONTEXT_CHARACTER_COUNT = 80
_NEGATIVE_WORD = "|".join([*sorted(NEGATIONS), "hardly", "scarcely", "barely"])
NEGATIVE_EXPRESSION = re.compile(
    rf"\b(?:{_NEGATIVE_WORD}|far from|anything but|less than|short on|devoid|lacking)\b|n't\b"
)
_NEGATED_CLAUSE = re.compile(rf"(?:\b(?:{_NEGATIVE_WORD})|n't)\b(?:(?!\bbut\b)[^,;:.!?])*$")
_LINKING_VERB = (
    r"(?:\b(?:am|is|are|was|were|be|been|being|(?:seem|look|sound|remain|appear|stay)(?:s|ed)?"
    r"|feels?|felt|becomes?|became|prove[sd]?)|'(?:s|re|m))"
)
_PREDICATE_START = re.compile(
    rf"(?:^\W*|{_LINKING_VERB} )(?:(?:also|still|often|just|simply|ultimately|both) )?"
    r"(?:(?!(?:an?|the) )(?:(?:[\w-]+ )?[\w-]+(?: ?,| ?,? (?:and|but|yet)) )+)?$"
)
_PREDICATE_END = re.compile(
    r" ?(?:[.;:!?)]|--|$|,? (?:and|but|yet|because|in|as|when|if|though|while|at times)\b|,)"
)
_DEGREE_ADVERB = re.compile(
    r"\b(?:very|so|too|as|how|more|most|less|least|quite|rather|pretty|somewhat|much|that|bit"
    r"|little|such|\w+ly) $"
)
_DETERMINER = re.compile(r"\b(?:an?|the|this|that|its|his|her|their|my|your|our|no|any|some) $")
_NOUN_START = re.compile(r" (?!(?:and|or|but|of|in|to|as|at|is|are|for|with|that)\b)\w")
_COMPOUND = re.compile(r"(?:far from|less than|none too|hard to|easy to|never) \w+")
_ARTICLE = re.compile(r"(?<![\w'-])(an?) $")
_PARTICLE = re.compile(
    r"(?: (?:it|them|him|her|me|us|you))? (?:up|out|off|down|back|away|along|apart|together)\b"
)
_ENDS_IN_PARTICLE = re.compile(r" (?:up|out|off|down|back|away|over|together|across|about)$")
_OBJECT_PRONOUN = re.compile(r" (?:it|them|him|her|me|us|you)\b")
_PERFECT_OR_PASSIVE = re.compile(
    r"(?:\b(?:has|have|had|having|is|are|was|were|be|been|being|gets?|got)|'ve|'re)"
    r"(?: ?n't)?(?: (?:\w+ly|not|never|ever|just|already|also|all|so|well|i|you|we|they))* $"
)
_NOT_ONLY = re.compile(r"(?:\bnot|n't) (?:only|just|merely|simply)\b")
_PRONOUN_I = re.compile(r"\bi\b")


@dataclass(frozen=True)
class SpanContext:
    """The lower-case text on each side of `span`, which is in `column_text`."""

    column_text: str
    span: Span
    left: str
    right: str

    @classmethod
    def from_span(cls, column_text: str, span: Span) -> Self:
        left = column_text[max(span.start - CONTEXT_CHARACTER_COUNT, 0) : span.start]
        right = column_text[span.end : span.end + CONTEXT_CHARACTER_COUNT]
        apostrophe = "\N{RIGHT SINGLE QUOTATION MARK}"
        left, right = (side.lower().replace(apostrophe, "'") for side in (left, right))
        return cls(column_text, span, left, right)

    @property
    def follows_auxiliary(self) -> bool:
        """Whether a past form at the span is a participle, as in "has made" or "was made"."""
        return bool(_PERFECT_OR_PASSIVE.search(self.left))

    @property
    def is_negated(self) -> bool:
        """Whether a negation precedes the span in its clause."""
        return bool(_NEGATED_CLAUSE.search(self.left))

    @property
    def is_correlative(self) -> bool:
        """Whether the span is the "but" of "not only ... but", which marks no contrast."""
        return self._get_span_text(self.span).lower() == "but" and bool(_NOT_ONLY.search(self.left))

    def allows_entry(self, category: str) -> bool:
        """A verb with a particle is another verb: "give up" is not "provide up"."""
        return not (self.is_correlative or (category == "verb" and _PARTICLE.match(self.right)))

    def adapt_substitute(self, category: str, substitute: Expression, tag: str) -> str | None:
        """Return `substitute` in the form that the span needs, or None if it cannot stand there.

        Some predicates can precede a noun once they are hyphenated: "a far-from-dull film".
        """
        form = substitute.inflect_head(tag)
        if not form or not self._allows_form(category, form):
            return None
        if not substitute.is_predicate_only:
            return form
        if _PREDICATE_START.search(self.left) and _PREDICATE_END.match(self.right):
            return form
        is_attribute = _DETERMINER.search(self.left) and _NOUN_START.match(self.right)
        return form.replace(" ", "-") if is_attribute and _COMPOUND.fullmatch(form) else None

    def _allows_form(self, category: str, form: str) -> bool:
        words = form.split()
        nearby_words = re.findall(r"[\w-]+", f"{self.left} {self.right}")
        if any(word in nearby_words for word in words if word not in STOP_WORDS):
            return False  # "Amusing and amusing".
        if self.left.split()[-1:] == words[:1] or self.right.split()[:1] == words[-1:]:
            return False
        if NEGATIVE_EXPRESSION.search(form) and self.is_negated:
            return False
        if words[0] in ("a", "an", "the") and _DETERMINER.search(self.left):
            return False
        if category == "verb":
            return not (_ENDS_IN_PARTICLE.search(form) and _OBJECT_PRONOUN.match(self.right))
        is_phrase = category in ("adjective", "adverb") and len(words) > 1
        return not (is_phrase and _DEGREE_ADVERB.search(self.left))

    def build_replacement(self, form: str) -> tuple[Span, str]:
        """Return `form` in the span's letter case, with any "a" or "an" that must change."""
        span, article = self.span, _ARTICLE.search(self.left)
        original = self._get_span_text(span)
        if original[0].isupper():
            is_title = detect_casing(self.column_text) is Casing.TITLE
            form = apply_casing(form, Casing.TITLE) if is_title else _capitalise_initial(form)
        if article and article[1] != get_indefinite_article(form):
            span = span._replace(start=span.start - len(article[0]))
            form = f"{get_indefinite_article(form)} {form}"
            form = _capitalise_initial(form) if self._get_span_text(span)[0].isupper() else form
        if detect_casing(self.column_text) is not Casing.LOWER:
            form = _PRONOUN_I.sub("I", form)
        return span, form.upper() if original.isupper() and len(original) > 1 else form

    def _get_span_text(self, span: Span) -> str:
        return self.column_text[span.start : span.end]


def _capitalise_initial(text: str) -> str:
    return text[0].upper() + text[1:]
