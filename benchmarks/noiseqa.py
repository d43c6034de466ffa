"""Reads NoiseQA's retyped questions (Ravichander et al. 2021). Independent of the package."""

import json
import re
import zlib
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

type QuestionPair = tuple[str, str]
"""A question as written, and as a person retyped it."""

_FINAL_MARK = re.compile(r" ?[?/>][?/>.]*\Z")


class RealSlip(NamedTuple):
    """`original` is the span [start, end) of the question: whole words, or the final mark."""

    start: int
    end: int
    original: str
    typed: str
    is_final_mark: bool = False

    @property
    def changes_word(self) -> bool:
        """Whether letters or spaces change, and not only punctuation."""
        original, typed = (re.sub(r"[^\w ]", "", part) for part in (self.original, self.typed))
        return not self.is_final_mark and original.strip() != typed.strip()


def read_halves(path: Path) -> tuple[list[QuestionPair], list[QuestionPair]]:
    """Return the half to fit on and the held-out half, split by a checksum of the question."""
    halves: tuple[list[QuestionPair], list[QuestionPair]] = [], []
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        question = " ".join(row["original"].split())  # Stray spaces in it are not the typist's.
        halves[zlib.crc32(row["original"].encode()) % 2].append((question, row["typed"].strip()))
    return halves


def find_real_slips(question: str, typed: str) -> list[RealSlip]:
    """Return a slip for each mistyped word, each run of joined or split words, and the mark."""
    (body, mark), (typed_body, typed_mark) = _split_final_mark(question), _split_final_mark(typed)
    words, typed_words = body.split(" "), re.split(r" (?! )", typed_body)
    starts = [0, *(space.end() for space in re.finditer(" ", body)), len(body) + 1]
    slips = []
    matcher = SequenceMatcher(None, words, typed_words, autojunk=False)
    for operation, first, last, typed_first, typed_last in matcher.get_opcodes():
        old, new = words[first:last], typed_words[typed_first:typed_last]
        if operation == "equal":
            continue
        if len(old) == len(new) and "".join(old) != "".join(new):
            slips += [
                RealSlip(starts[index], starts[index + 1] - 1, word, typed_word)
                for index, (word, typed_word) in enumerate(zip(old, new, strict=True), first)
                if word != typed_word
            ]
        elif old and new:
            slips.append(RealSlip(starts[first], starts[last] - 1, " ".join(old), " ".join(new)))
        else:  # A dropped or an added word, with its space.
            start, end = min(starts[first], len(body)), min(starts[last], len(body))
            slips.append(RealSlip(start, end, body[start:end], "".join(f"{word} " for word in new)))
    if mark.strip() == "?" and typed_mark != mark:
        slips.append(RealSlip(len(body), len(question), mark, typed_mark, is_final_mark=True))
    return slips


def _split_final_mark(question: str) -> tuple[str, str]:
    match = _FINAL_MARK.search(question)
    return (question[: match.start()], match[0]) if match else (question, "")
