"""English stop words, number words and dictionary lookup."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import lemminflect

from textattack_dala.domain.text import Document, Text

# A stored list, so that results do not depend on which NLTK data is installed.
STOP_WORDS = frozenset(
    line
    for line in Path(__file__).with_name("stop_words.txt").read_text(encoding="utf-8").splitlines()
    if not line.startswith("#")
)
NUMBER_WORD = re.compile(
    r"(?i)zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|twice|once"
    r"|(?:thir|four|for|fif|six|seven|eigh|nine|twen)t(?:een|y|h)|first|second|third|ninth|tenth"
    r"|(?:dozen|hundred|thousand|[mb]illion|trillion)s?"
)
MIN_FOREIGN_WORDS = 3


@lru_cache(maxsize=2**16)
def is_common_word(word: str) -> bool:
    """Whether a lower-case word is in the dictionary, which holds no names."""
    if "-" in word:
        return all(map(is_common_word, word.split("-")))
    return word in STOP_WORDS or bool(lemminflect.getAllLemmas(word))


def is_sentence_initial(document: Document, index: int) -> bool:
    """Whether no letter or digit precedes the word at `index` in its sentence."""
    _, column, start, _ = document.words[index]
    sentence = document.sentences[document.find_sentence_index(column, start)]
    return not any(map(str.isalnum, document.text[column][sentence.start : start]))


def is_english(texts: Iterable[Text], min_foreign_words: int = MIN_FOREIGN_WORDS) -> bool:
    """Whether at least half of the words are English, ignoring short and capitalised ones."""
    known_count = foreign_count = 0
    for word in (word.text for text in texts for word in Document(text).words):
        if word.isalpha() and not word.istitle() and (len(word) > 2 or not word.isascii()):
            is_known = is_common_word(word.lower())
            known_count, foreign_count = known_count + is_known, foreign_count + (not is_known)
    return foreign_count <= known_count or foreign_count < min_foreign_words
