"""Per-row language identification, by a unigram likelihood ratio over wordfreq's lists."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache

lazy import wordfreq

# Frequencies are in wordfreq's unit, centibels below 1: 300 is once in 10**3 words.
MAX_CENTIBELS = 550
"""A rarer or unlisted word counts as this frequent, in every language."""
MIN_MARGIN, MIN_MARGIN_PER_WORD = 450, 45
"""The log-likelihood ratio in centibels by which another language must win."""
COMMON_CENTIBELS, MIN_COMMON_FRACTION = 450, 0.7
"""A text with this share of words that are this frequent in a language is in that language."""
MIN_UNLISTED_WORDS, MIN_UNLISTED_FRACTION = 3, 0.5
MAX_CHARACTERS = 2000
_WORD = re.compile(r"(?<![\w@#/.&<])[^\W\d_]+(?:'[^\W\d_]+)?(?![\w@/])")


@lru_cache(maxsize=256)
def is_other_language(text: str, language_code: str) -> bool:
    """Whether the first `MAX_CHARACTERS` of `text` are evidence against `language_code`.

    False where the evidence is weak, as for one word, a list of names or chat abbreviations.
    """
    text = text[:MAX_CHARACTERS].replace("\u2019", "'").casefold()
    if _is_other_script(text, language_code):
        return True
    words = [word for word in _WORD.findall(text) if len(word) > 1]
    language_centibels = _get_centibels(words, language_code)
    if sum(value <= COMMON_CENTIBELS for value in language_centibels) >= MIN_COMMON_FRACTION * len(
        words
    ):
        return False  # The usual case, which loads no other language's list.
    min_total = min(sum(_get_centibels(words, code)) for code in _list_word_files())
    if sum(language_centibels) - min_total >= max(MIN_MARGIN, MIN_MARGIN_PER_WORD * len(words)):
        return True
    # A language that wordfreq lacks. Repeats count once, so that laughter or a name does not.
    unlisted_words = set(words).difference(wordfreq.get_frequency_dict(language_code))
    return len(unlisted_words) >= max(MIN_UNLISTED_WORDS, MIN_UNLISTED_FRACTION * len(set(words)))


def _is_other_script(text: str, language_code: str) -> bool:
    counts = _count_scripts(text)
    language_letter_count = sum(counts[script] for script in _get_scripts(language_code))
    return counts.total() - language_letter_count > max(language_letter_count, 1)


@cache
def _get_scripts(language_code: str) -> list[str]:
    counts = _count_scripts("".join(list(_load_centibels(language_code))[:200]))
    return [script for script, count in counts.items() if count > counts.total() / 10]


def _count_scripts(text: str) -> Counter[str]:
    """Letter counts by the first word of the Unicode name: LATIN, CYRILLIC, CJK and so on."""
    counts: Counter[str] = Counter()
    for character, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if character.isalpha():
            counts[unicodedata.name(character, "").partition(" ")[0]] += count
    return counts


def _get_centibels(words: Sequence[str], language_code: str) -> list[int]:
    centibels = _load_centibels(language_code)
    return [centibels.get(word, MAX_CENTIBELS) for word in words]


@cache
def _list_word_files() -> dict[str, str]:
    return dict(wordfreq.available_languages("small"))


@cache
def _load_centibels(language_code: str) -> dict[str, int]:
    """Word to centibels, most frequent first. `read_cBpack` keeps no cache of the whole list."""
    buckets = wordfreq.read_cBpack(_list_word_files()[language_code])[:MAX_CENTIBELS]
    return {word: value for value, bucket in enumerate(buckets) for word in bucket}
