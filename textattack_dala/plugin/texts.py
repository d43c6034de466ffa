"""Conversion between TextAttack's `AttackedText` and `Document`."""

from collections import OrderedDict
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from textattack.shared import AttackedText

from textattack_dala.domain.text import Document, Text, convert_to_text


def extract_text(attacked: Any) -> Text:
    return convert_to_text(attacked.tokenizer_input)


def build_document(attacked: Any) -> Document:
    return Document(extract_text(attacked))


def get_original_attacked_text(attacked: Any) -> Any:
    """Return the text before any edit."""
    while "previous_attacked_text" in attacked.attack_attrs:
        attacked = attacked.attack_attrs["previous_attacked_text"]
    return attacked


def derive_attacked_text(
    parent: Any, text: Text, transformation: Any = None, fallback_word_index: int = 0
) -> Any:
    """Return a child of `parent` with content `text`.

    If no word changed, the word at `fallback_word_index` is marked as modified. TextAttack's method
    joins the columns with "<SPLIT>", which corrupts a text that contains that string.
    """
    child = AttackedText(OrderedDict(zip(parent.column_labels, text, strict=True)))
    inherited = parent.attack_attrs
    # Maps parent word indexes to child indexes. The extra last entry maps -1 (deleted) to -1.
    index_map, modified_indexes = np.full(parent.num_words + 1, -1), set[int]()
    for opcode in Levenshtein.opcodes(parent.words, child.words):
        child_indexes = range(opcode.dest_start, opcode.dest_end)
        if opcode.tag in ("equal", "replace"):
            index_map[opcode.src_start : opcode.src_end] = child_indexes
        if opcode.tag != "equal":
            modified_indexes.update(child_indexes)
    if not modified_indexes and child.num_words:
        modified_indexes = {min(fallback_word_index, child.num_words - 1)}
    inherited_indexes = {int(index_map[index]) for index in inherited["modified_indices"]} - {-1}
    child.attack_attrs |= {key: inherited[key] for key in inherited.keys() & {"label_names"}}
    child.attack_attrs |= {
        "previous_attacked_text": parent,
        "newly_modified_indices": modified_indexes,
        "modified_indices": inherited_indexes | modified_indexes,
        "original_index_map": index_map[inherited["original_index_map"]],
        "last_transformation": transformation,
    }
    return child
