"""English word forms: inflection, negating affixes, and "a" or "an"."""

import re
from functools import lru_cache

import lemminflect

TAGS = ("JJ", "JJR", "JJS", "RB", "RBR", "RBS", "NN", "NNS", "VB", "VBD", "VBG", "VBN", "VBZ")
NEGATIONS = frozenset(
    {"no", "not", "never", "none", "nor", "neither", "nobody", "nothing", "nowhere", "cannot"}
    | {"without", "non", "nope"}
)
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "non-", "mis", "anti")
_VOWEL_SOUND = re.compile(
    r"(?!uni[^mn]|us[aeu]|ut[io]|eu|one\b|once\b)[aeiou]|h(?:our|onest|ono|eir)"
)


@lru_cache(maxsize=2**16)
def get_penn_tags(word: str) -> frozenset[str]:
    """The Penn tags that a lower-case word can have. Empty if it is not in the dictionary."""
    tags, is_plural = set(), False
    for part_of_speech, lemmas in lemminflect.getAllLemmas(word).items():
        for lemma in lemmas:
            forms = lemminflect.getAllInflections(lemma, part_of_speech)
            forms.setdefault("VBN", forms.get("VBD", ()))  # Regular verbs list one past form.
            tags |= {tag for tag, spellings in forms.items() if word in spellings}
            is_plural |= lemma != word and word in forms.get("NNS", ())
    # The dictionary lists mass nouns as their own plurals, and some plurals as mass nouns.
    tags.discard("NN" if is_plural else "NNS")
    if "JJ" in tags and not word.endswith("ly"):
        tags.discard("RB")  # "Bad", "ill" and "flat" are adverbs in a few idioms only.
    return frozenset(tags.intersection(TAGS))


@lru_cache(maxsize=2**16)
def get_lemmas(word: str) -> frozenset[str]:
    return frozenset({word}).union(*lemminflect.getAllLemmas(word).values())


def build_negated_forms(word: str) -> set[str]:
    """Spellings that differ from `word` by a negating affix."""
    forms = {prefix + word for prefix in _NEGATING_PREFIXES} | {f"{word}less"}
    forms |= {word.removeprefix(prefix) for prefix in _NEGATING_PREFIXES}
    for suffix, opposite in (("ful", "less"), ("less", "ful"), ("less", "")):
        if word.endswith(suffix):
            forms.add(word.removesuffix(suffix) + opposite)
    return forms - {word}


def get_indefinite_article(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word.lower()) else "a"
