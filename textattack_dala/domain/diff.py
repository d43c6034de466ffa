"""The edits between two texts, for attacks that do not report their edits."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel, Postfix, Prefix

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text

UNKNOWN_KIND = "word"
_CHUNK = re.compile(r"\S+")
_TOKEN = re.compile(r"\w+(?:['\u2019]\w+)?|\W")


def diff_texts(original: Text, changed: Text) -> list[Edit]:
    """Return whole-word edits that turn `original` into exactly `changed`.

    A column that is converted to lower case or to capitals gives one edit.
    """
    return [
        trim_edit(old, Edit(column, start, end, replacement, UNKNOWN_KIND))
        for column, (old, new) in enumerate(zip(original, changed, strict=True))
        for start, end, replacement in _iter_aligned_spans(old, new)
        if old[start:end] != replacement
    ]


def trim_edit(original: str, edit: Edit) -> Edit:
    """Return `edit` of the column `original`, without its unchanged tokens at either end."""
    old, new = _TOKEN.findall(original[edit.start : edit.end]), _TOKEN.findall(edit.replacement)
    prefix_count = Prefix.similarity(old, new)
    suffix_count = Postfix.similarity(old[prefix_count:], new[prefix_count:])
    prefix_length = len("".join(old[:prefix_count]))
    suffix_length = len("".join(old[len(old) - suffix_count :]))
    return edit._replace(
        start=edit.start + prefix_length,
        end=edit.end - suffix_length,
        replacement=edit.replacement[prefix_length : len(edit.replacement) - suffix_length],
    )


def _iter_aligned_spans(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Yield (start, end, replacement) between shared words, per word where the counts agree."""
    if new in (old.lower(), old.upper()):
        yield 0, len(old), new
        return
    old_chunks, new_chunks = list(_CHUNK.finditer(old)), list(_CHUNK.finditer(new))
    old_texts, new_texts = ([chunk[0] for chunk in chunks] for chunks in (old_chunks, new_chunks))
    opcodes = Indel.opcodes(old_texts, new_texts)
    pairs: list[tuple[re.Match[str], re.Match[str]]] = []
    old_index = new_index = 0
    for block in opcodes.as_matching_blocks():
        old_words, new_words = old_texts[old_index : block.a], new_texts[new_index : block.b]
        # Where only a space has moved, the words on both sides of it form one edit.
        is_aligned = len(old_words) == len(new_words) and "".join(old_words) != "".join(new_words)
        first = (old_index, new_index) if is_aligned else (block.a, block.b)
        old_index, new_index = block.a + block.size, block.b + block.size
        pairs += zip(
            old_chunks[first[0] : old_index], new_chunks[first[1] : new_index], strict=True
        )
    old_offset = new_offset = 0
    for old_chunk, new_chunk in pairs:
        yield old_offset, old_chunk.start(), new[new_offset : new_chunk.start()]
        yield old_chunk.start(), old_chunk.end(), new_chunk[0]
        old_offset, new_offset = old_chunk.end(), new_chunk.end()
    yield old_offset, len(old), new[new_offset:]
