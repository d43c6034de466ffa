"""Alternative spellings and forms of one word, each limited to the sense that both share."""

import re

from textattack_dala.domain.text import match_case

_TWO_WAY = """
    gray/grey canceled/cancelled traveled/travelled traveling/travelling jewelry/jewellery
    skeptical/sceptical catalog/catalogue cozy/cosy aging/ageing judgment/judgement fulfill/fulfil
    marvelous/marvellous skillful/skilful mom/mum okay/ok airplane/aeroplane email/e-mail
    toward/towards among/amongst amid/amidst while/whilst until/till anyone/anybody
    everyone/everybody someone/somebody maybe/perhaps afterward/afterwards learned/learnt
    dreamed/dreamt spoiled/spoilt burned/burnt
"""
# The reverse fails for some sense: "software programme", "dialogue box".
_ONE_WAY = {
    **{"although": "though", "nobody": "no one", "percent": "per cent"},
    **{"programme": "program", "dialogue": "dialog"},
}
_STEMS = {
    ("or", "our"): "col hum fav behavi hon flav lab neighb rum harb arm endeav glam vig splend",
    ("ter", "tre"): "cen thea spec lus",
    ("nse", "nce"): "defe offe prete",
    ("iz", "is"): """real recogn organ apolog critic emphas character summar author special mesmer
        sympath util minim maxim final memor visual ideal romantic dramat styl patron energ""",
}
_VERB_SUFFIXES = ("e", "es", "ed", "ing", "ation")
_NOUN_SUFFIXES = ("", "s", "ful", "less", "ite", "ites", "able")
_PAIRS = [pair.split("/") for pair in _TWO_WAY.split()] + [
    [stem + ending + suffix for ending in endings]
    for endings, stems in _STEMS.items()
    for stem in stems.split()
    for suffix in (_VERB_SUFFIXES if "iz" in endings else _NOUN_SUFFIXES)
]
_VARIANTS = {old: new for pair in _PAIRS for old, new in (pair, pair[::-1])} | _ONE_WAY
_AS_VERB = r"\b(?:i|you|he|she|we|they|have|has|had|\w+'ve) @"
_NOT_AFTER_DETERMINER = r"(?<!\ba )(?<!\bthe )(?<!\bmy )(?<!\bhis )(?<!\bher )@"
_REQUIRED_CONTEXTS = {
    word: re.compile(pattern)
    for words, pattern in {
        "while": r"(?:^|[,.] |\b(?:and|but|it|me) )@ (?:i|he|she|we|they|it|the|\w+ing)\b"
        r"|(?<!\ba)(?<!\bthe)(?<!little)(?<!short|worth)(?<!long|good) @ (?:i|we|he|she)\b",
        "learned dreamed spoiled burned": _AS_VERB,
        "mum": r"\b(?:my|your|ur|his|her|our|their) @",
        "till nobody someone somebody": _NOT_AFTER_DETERMINER,
        "anyone everyone": r"@(?! of\b)",
        "maybe": r"(?:^|[,.(] ?|\b(?:and|but|or|so) )@ \w",  # Elsewhere it may be "may be".
        "percent": r"\d @",
    }.items()
    for word in words.split()
}
"""Patterns for the lower-case context, in which "@" stands for the word."""


def get_variant(word: str, before: str, after: str) -> str | None:
    """The other form of `word`, or None if it has none between `before` and `after`."""
    if not (variant := _VARIANTS.get(word.lower())):
        return None
    context = f"{before.replace('@', '')}@{after.replace('@', '')}".lower()
    if (pattern := _REQUIRED_CONTEXTS.get(word.lower())) and not pattern.search(context):
        return None
    if word == "OK":
        return "okay" if re.search(r"[a-z,] $", before) else "Okay"
    return match_case(variant, word)
