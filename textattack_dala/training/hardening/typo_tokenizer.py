"""A tokenizer that maps typos to their words, after RobEn (Jones et al. 2020).

Extra vocabulary entries that share an id would not survive `save_pretrained`, so the corrections
are `Replace` steps of the normaliser. Such a step has one fixed replacement, so there is one step
for each letter. Its pattern is a trie of the typos that this letter repairs, in which `\\K` starts
the replaced span. Only words that an earlier step marked as unknown are searched.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import wordfreq
from more_itertools import map_reduce
from symspellpy import Verbosity
from tokenizers import Regex, normalizers
from transformers import PreTrainedTokenizerFast

from textattack_dala.edits.language import Language
from textattack_dala.training.hardening.words import WordStatistics, list_single_token_words

COMMON_WORD_COUNT, MAX_DOMAIN_WORD_COUNT = 10_000, 10_000
"""Typos are mapped to the language's most frequent words, and to those of the training rows."""
MIN_DOMAIN_WORD_ROW_COUNT = 3
"""A word that is not in the dictionary is kept as it is if this many training rows have it."""
MIN_TYPO_LENGTH, MAX_WORD_LENGTH, MIN_RARE_JOINED_LENGTH = 3, 24, 4
START_MARK, UNKNOWN_MARK, SWAP_MARK, MOVED_MARK = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
"""Unicode noncharacters, which are reserved for internal use. None outlasts the normaliser."""
# These exclude the parts of URLs, addresses, handles, codes and words with an apostrophe.
_WORD_START = r"(?<![\w@#/\\'\u2019=&%])(?<!\w[.:])"
_WORD_END = r"(?![\w@/\\=]|[.:'\u2019][\w/])"

Pattern = tuple[str, str]
"""A literal prefix, and the regular expression that follows it."""


def build_typo_tokenizer(tokenizer: Any, words: WordStatistics, language: Language) -> Any:
    """Return a copy of `tokenizer`, with the same vocabulary, that first corrects typos.

    Args:
        tokenizer: A fast tokenizer.
        words: The words of the training rows.
        language: Supplies the dictionary.

    Returns:
        A tokenizer of the generic class, because a model's own class rebuilds its normaliser when
        it is loaded.

    Example:
        >>> corrected = build_typo_tokenizer(tokenizer, WordStatistics(rows), get_language("en"))
        >>> corrected.tokenize("a wodnerful film")
        ['a', 'wonderful', 'film']
    """
    backend = tokenizer.backend_tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    domain_words = {
        word
        for word, count in words.row_count_by_word.items()
        if count >= MIN_DOMAIN_WORD_ROW_COUNT
    }
    known_words = {
        *_list_dictionary_words(language),
        *domain_words,
        *list_single_token_words(tokenizer),
    }
    target_words = _select_target_words(words, known_words, language)
    steps = build_correction_steps(target_words, known_words, language)
    backend.normalizer = normalizers.Sequence([*filter(None, [backend.normalizer]), *steps])
    settings = ("model_max_length", "model_input_names", "padding_side", "truncation_side")
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        corrects_typos=True,  # Saved in tokenizer_config.json, for `TransformersVictim.settings`.
        **tokenizer.special_tokens_map,
        **{name: getattr(tokenizer, name) for name in settings},
    )


def build_correction_steps(
    target_words: Sequence[str], known_words: Collection[str], language: Language
) -> list[Any]:
    """Return the normalisers that correct each lower-case word that is not in `known_words`.

    It becomes the first of `target_words` that is one insertion, deletion, substitution or swap
    away. Failing that, it is split if it consists of two of them.
    """
    known_words = {word for word in (*known_words, *target_words) if word.isalpha()}
    known_pattern = _build_trie((word, "") for word in known_words if word.islower())
    alphabet = sorted(set("".join(target_words)))
    patterns = map_reduce(
        _generate_corrections(target_words, known_words, alphabet),
        keyfunc=lambda correction: correction[0],
        valuefunc=lambda correction: correction[1],
    )
    parts = _build_trie(
        (word, "")
        for word in target_words
        if len(word) >= MIN_RARE_JOINED_LENGTH or language.is_frequent_word(word)
    )
    unknown_word = rf"(?=\p{{Ll}}{{{MIN_TYPO_LENGTH},}}{_WORD_END})(?!{known_pattern}\b)"
    swaps = patterns.pop(SWAP_MARK, [])
    replacements = [
        (_WORD_START + unknown_word, UNKNOWN_MARK),
        # Swap two letters by copying the second before the first, and then deleting it.
        *([(UNKNOWN_MARK + _build_trie(swaps), SWAP_MARK)] if swaps else []),
        *((f"{SWAP_MARK}(?=.{letter})", letter + MOVED_MARK) for letter in alphabet),
        (rf"{MOVED_MARK}.\K.", ""),
        (MOVED_MARK, ""),
        *((UNKNOWN_MARK + _build_trie(patterns[text]), text) for text in sorted(patterns)),
        (rf"{UNKNOWN_MARK}(?!{known_pattern}\b){parts}\K(?={parts}\b)", " "),
        (f"[{START_MARK}{UNKNOWN_MARK}]", ""),
    ]
    # A letter that is inserted at offset 0 gets an empty span, on which the library then panics.
    return [
        normalizers.Prepend(START_MARK),
        *(normalizers.Replace(Regex(pattern), text) for pattern, text in replacements),
    ]


def _list_dictionary_words(language: Language) -> Iterator[str]:
    """Yield the dictionary, and the names and informal words that are not common misspellings."""
    yield from language.spell_checker.words
    for word in wordfreq.iter_wordlist(language.code):
        if word.isalpha() and language.is_other_word(word, ""):
            suggestions = language.spell_checker.lookup(word, Verbosity.TOP)
            if not suggestions or language.is_other_word(word, suggestions[0].term):
                yield word


def _select_target_words(
    words: WordStatistics, known_words: Collection[str], language: Language
) -> list[str]:
    """Return the words in descending order of their frequency in the language."""
    counts, row_counts = language.spell_checker.words, words.row_count_by_word
    domain_words = sorted(filter(known_words.__contains__, row_counts), key=row_counts.__getitem__)
    common_words = sorted(counts, key=counts.__getitem__)
    selected_words = {*common_words[-COMMON_WORD_COUNT:], *domain_words[-MAX_DOMAIN_WORD_COUNT:]}
    return sorted(
        (word for word in selected_words if word.isalpha() and len(word) <= MAX_WORD_LENGTH),
        key=lambda word: (-counts.get(word, 0), word),
    )


def _generate_corrections(
    target_words: Sequence[str], known_words: Collection[str], alphabet: Sequence[str]
) -> Iterator[tuple[str, Pattern]]:
    """Yield (replacement, pattern) such that each typo matches one pattern, of its first word."""
    # Typos of different lengths cannot collide, so only one length is held in memory.
    for length in range(MIN_TYPO_LENGTH, max(map(len, target_words), default=0) + 2):
        claimed = {word for word in known_words if len(word) == length}
        for word in target_words:
            for replacement, head, typed, tail in _list_slips(word, length):
                if typed is not None:
                    if (typo := head + typed + tail) not in claimed:
                        claimed.add(typo)
                        yield replacement, (head, rf"\K(?={typed}{tail}\b)")
                    continue
                typos = [head + letter + tail for letter in alphabet]
                excluded = "".join(typo[len(head)] for typo in typos if typo in claimed)
                claimed.update(typos)
                # A class such as [^\Wab] would compile to a table of all Unicode letters.
                exclusion = f"(?![{excluded}])" if excluded else ""
                yield replacement, (head, rf"\K{exclusion}\w(?={tail}\b)")


def _list_slips(word: str, length: int) -> list[tuple[str, str, str | None, str]]:
    """Return (replacement, head, typed, tail) for the typos of `length`. None types any letter."""
    indexes = range(len(word))
    match length - len(word):
        case -1:
            return [(word[index], word[:index], "", word[index + 1 :]) for index in indexes]
        case 0:
            return [
                *((word[index], word[:index], None, word[index + 1 :]) for index in indexes),
                *(
                    (SWAP_MARK, word[:index], word[index + 1] + word[index], word[index + 2 :])
                    for index in indexes[:-1]
                ),
            ]
        case 1:
            return [("", word[:index], None, word[index:]) for index in range(length)]
    return []


def _build_trie(patterns: Iterable[Pattern]) -> str:
    """Return an alternation of `patterns` that reads each shared prefix once, longest first."""
    branches: dict[str, list[Pattern]] = defaultdict(list)
    for prefix, suffix in sorted(patterns):
        branches[prefix[:1]].append((prefix[1:], suffix))
    suffixes = [suffix for _, suffix in branches.pop("", [])]
    options = [re.escape(letter) + _build_trie(rest) for letter, rest in branches.items()]
    options += suffixes
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})"
