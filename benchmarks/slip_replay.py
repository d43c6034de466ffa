"""Replays real slips on other texts. It imports nothing of the package, so it is an oracle."""

import random
import re
from bisect import bisect_left
from collections import Counter, defaultdict

from noiseqa import QuestionPair, RealSlip, find_real_slips
from rapidfuzz.distance import Levenshtein

LENGTH_BIN_EDGES = (2, 3, 4, 6, 8)


def get_length_bin(word: str) -> int:
    return bisect_left(LENGTH_BIN_EDGES, len(word.rstrip("?.,")))


class SlipReplayer:
    """Gives each word a slip as often as words of its length had one, copied from such a word."""

    def __init__(self, pairs: list[QuestionPair]) -> None:
        self.word_counts = Counter(
            get_length_bin(word) for question, _ in pairs for word in question.split()
        )
        self.question_count = sum(question.endswith("?") for question, _ in pairs)
        self.word_slips: dict[int, list[RealSlip]] = defaultdict(list)
        self.typed_marks: list[str] = []
        for slip in (slip for pair in pairs for slip in find_real_slips(*pair)):
            if slip.is_final_mark:
                self.typed_marks.append(slip.typed)
            elif slip.changes_word and slip.original.strip():
                self.word_slips[get_length_bin(slip.original.split()[0])].append(slip)

    def retype_text(self, text: str, generator: random.Random) -> str:
        body = text.rstrip("?.! \n")
        ending, words, typed_words = text[len(body) :], body.split(" "), []
        while words:
            length_bin = get_length_bin(words[0])
            slips = self.word_slips[length_bin]
            index = generator.randrange(self.word_counts[length_bin])
            if index >= len(slips) or not re.search(r"[A-Za-z]", words[0]):
                typed_words.append(words.pop(0))
                continue
            word_count = len(slips[index].original.split())
            typed_words.append(transfer_slip(slips[index], " ".join(words[:word_count])))
            del words[:word_count]
        index = generator.randrange(self.question_count)
        if ending == "?" and index < len(self.typed_marks):
            ending = self.typed_marks[index]
        return " ".join(filter(None, typed_words)) + ending


def transfer_slip(slip: RealSlip, target: str) -> str:
    """Repeat the character operations of `slip` at the same relative positions of `target`."""
    original, typed = slip.original, slip.typed
    if not typed:
        return ""
    if original.lower() == typed.lower():
        return target.lower() if typed[0].islower() else target[:2].upper() + target[2:]
    operations = Levenshtein.editops(original, typed)
    characters = list(target)

    def locate_position(position: int) -> int:
        """Positions are measured from the space between two words, if both texts have one."""
        if " " in original and " " in target:
            position += target.index(" ") - original.index(" ")
        else:
            position = round(position * (len(target) - 1) / max(len(original) - 1, 1))
        return min(max(position, 0), len(target) - 1)

    if sorted(original) == sorted(typed) and len(target) > 1:
        position = min(locate_position(operations[0].src_pos), len(target) - 2)
        return target[:position] + target[position + 1] + target[position] + target[position + 2 :]
    for operation, source_position, typed_position in operations:
        position = locate_position(source_position)
        if operation == "delete":
            characters[position] = ""
        elif operation == "replace":
            characters[position] = typed[typed_position]
        else:
            inserted = typed[typed_position]
            is_repeat = inserted in original[max(source_position - 1, 0) : source_position + 1]
            inserted = target[position] if is_repeat else inserted
            is_appended = source_position == len(original)
            characters[position] = (
                characters[position] + inserted if is_appended else inserted + characters[position]
            )
    return "".join(characters)
