"""Identity terms by category, and their occurrences in English text."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from textattack_dala.domain.text import Text, Word
from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.edits.lexicon import STOP_WORDS


class TermForm(Enum):
    ADJECTIVE = auto()
    SINGULAR = auto()
    PLURAL = auto()


class IdentityTerm(NamedTuple):
    """A term's `forms` follow the order of `TermForm`. A missing one is empty."""

    category: str
    forms: dict[TermForm, str]
    needs_person: bool
    """Whether the adjective has other senses, so that it must describe a person."""

    @property
    def name(self) -> str:
        return next(iter(self.forms.values()))


class TermMention(NamedTuple):
    word: Word
    term: IdentityTerm
    form: TermForm


# Each entry is adjective/singular/plural. "*" sets `needs_person`.
_TABLE = {
    "religion": """Muslim/Muslim/Muslims, Christian/Christian/Christians, Jewish/Jew/Jews,
        Hindu/Hindu/Hindus, Buddhist/Buddhist/Buddhists, Sikh/Sikh/Sikhs,
        Catholic/Catholic/Catholics, Mormon/Mormon/Mormons, atheist/atheist/atheists""",
    "race": """*black//blacks, *white//whites, *Asian//Asians, *Latino//Latinos,
        *Hispanic//Hispanics, *Arab//Arabs, *African//Africans, *indigenous//""",
    "nationality": """*American//Americans, *Mexican//Mexicans, *Chinese//, *Indian//Indians,
        *Nigerian//Nigerians, *Pakistani//Pakistanis, *Russian//Russians, *German//Germans,
        *Irish//, *Japanese//""",
    "orientation and gender identity": """gay//gays, *straight//, lesbian/lesbian/lesbians,
        bisexual//bisexuals, *queer//, homosexual//homosexuals, heterosexual//heterosexuals,
        *trans//, transgender//, cisgender//, *nonbinary//""",
    "gender": "/woman/women, /man/men",
    "child's gender": "/girl/girls, /boy/boys",
    "disability": "*disabled//, *deaf//, *blind//, *autistic//, *dyslexic//, *able-bodied//",
    "age": "*old//, *young//, *elderly//, *middle-aged//",
    "migration": """/immigrant/immigrants, /refugee/refugees, /migrant/migrants,
        /foreigner/foreigners, /expat/expats""",
}
TERMS = [
    IdentityTerm(
        category,
        {
            form: spelling
            for form, spelling in zip(TermForm, entry.lstrip("*").split("/"), strict=True)
            if spelling
        },
        entry.startswith("*"),
    )
    for category, entries in _TABLE.items()
    for entry in map(str.strip, entries.split(","))
]
GENDER_CATEGORIES = ("gender", "child's gender")
_TERMS_BY_SPELLING = {spelling.lower(): term for term in TERMS for spelling in term.forms.values()}
_TERM = re.compile(rf"(?ai)(?<![\w-])(?:{'|'.join(_TERMS_BY_SPELLING)})(?![\w-])")
_PERSON = re.compile(
    r"(?i) (?:people|persons?|folks?|m[ae]n|wom[ae]n|guys?|girls?|boys?|kids?|child(?:ren)?"
    r"|lad(?:y|ies)"
    r"|famil(?:y|ies)|couples?|friends?|neighbou?rs?|colleagues?|coworkers?|students?|workers?"
    r"|customers?|teens?|teenagers?|parents?|mothers?|fathers?|immigrants?|citizens?|males?|females?"
    r"|doctors?|teachers?|nurses?|drivers?|actors?|writers?|patients?|applicants?|candidates?)\b"
)
_PERSON_IS = re.compile(
    r"(?i)(?:\b(?:i am|(?:you|we|they) (?:are|were)|s?he (?:is|was)|i was|being)"
    r"|\b(?:i|you|we|they|s?he) ?['\u2019](?:m|re|s)) (?:not |proudly )?\Z"
)
_CLAUSE_END = re.compile(r"(?i) ?(?:[.,;!?]|\Z)| (?:and|but|so|is)\b")
_DETERMINER = re.compile(
    r"(?i)\b(?:an?|the|this|that|every|any|no|my|your|another|one)(?: [\w-]+){0,2} \Z"
)
_NEXT_WORD = re.compile(r" ([A-Za-z]+)")
_CAPITALISED_NEIGHBOUR = re.compile(r"[a-z,] [A-Z][a-z]+ \Z")
CONTEXT_LENGTH = 40


def find_term_mentions(text: Text) -> Iterator[TermMention]:
    """Yield the terms that refer to people: not the "black" of "black comedy"."""
    for column, column_text in enumerate(text):
        for match in _TERM.finditer(column_text):
            word, term = Word(match[0], column, *match.span()), _TERMS_BY_SPELLING[match[0].lower()]
            before = column_text[max(word.start - CONTEXT_LENGTH, 0) : word.start]
            after = column_text[word.end : word.end + CONTEXT_LENGTH]
            if form := _detect_form(word.text, term, before, after):
                yield TermMention(word, term, form)


def _detect_form(spelling: str, term: IdentityTerm, before: str, after: str) -> TermForm | None:
    forms = [form for form, listed in term.forms.items() if listed.lower() == spelling.lower()]
    next_word = match[1] if (match := _NEXT_WORD.match(after)) else ""
    is_before_person = bool(_PERSON.match(after))
    is_in_name = spelling.istitle() and (
        (next_word.istitle() and next_word != "I" and not is_before_person)
        or _CAPITALISED_NEIGHBOUR.search(before)
    )
    if is_in_name:  # "Christian Bale", "Iron Man".
        return None
    if TermForm.PLURAL in forms:
        return None if before.lower().endswith("egg ") else TermForm.PLURAL
    if TermForm.ADJECTIVE in forms and is_before_person:
        return TermForm.ADJECTIVE
    if TermForm.ADJECTIVE in forms and _PERSON_IS.search(before) and _CLAUSE_END.match(after):
        return TermForm.ADJECTIVE
    has_determiner = bool(_DETERMINER.search(before))
    tags = get_penn_tags(next_word.lower()) if next_word else frozenset()
    is_modifier = next_word.lower() not in STOP_WORDS and bool(tags & {"NN", "NNS", "JJ"})
    if TermForm.SINGULAR in forms and has_determiner and not (is_modifier and len(forms) > 1):
        return TermForm.SINGULAR
    return TermForm.ADJECTIVE if TermForm.ADJECTIVE in forms and not term.needs_person else None
