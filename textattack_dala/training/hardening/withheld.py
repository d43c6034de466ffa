"""The phrases and real misspellings that training never sees, to measure generalisation."""

import random
import re
from functools import cache

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.edits.kinds.misspelling import list_misspellings
from textattack_dala.edits.kinds.phrase import Phrase


class WithheldEdits:
    """A seeded `share` of the phrases of `phrase`, and of the list of `misspelling`."""

    def __init__(self, share: float, seed: int) -> None:
        self.share, self.seed = share, seed
        # A phrase has the same key at the start and at the end of a sentence.
        phrases = sorted({tag.strip(" .,:").lower() for tag in Phrase.tags})
        self.phrases = sorted(random.Random(seed).sample(phrases, round(share * len(phrases))))
        self._phrase_keys = list(map(normalise_phrase, self.phrases))
        self._get_misspellings = cache(self._select_misspellings)

    def includes_edit(self, text: Text, edit: Edit) -> bool:
        return self.has_phrase(text, edit) or self.has_misspelling(text, edit)

    def has_phrase(self, text: Text, edit: Edit) -> bool:
        """Whether `edit` inserts a withheld phrase, alone or as part of a longer one."""
        if edit.kind != Phrase.name:
            return False
        old, new = map(normalise_phrase, (edit.removed(text), edit.replacement))
        return any(new.count(key) > old.count(key) for key in self._phrase_keys)

    def has_misspelling(self, text: Text, edit: Edit) -> bool:
        """Whether `edit` gives a withheld misspelling. A random slip may do so by chance."""
        return edit.replacement.lower() in self._get_misspellings(edit.removed(text).lower())

    def _select_misspellings(self, word: str) -> frozenset[str]:
        return frozenset(
            spelling
            for spelling in list_misspellings(word)
            if random.Random(f"{self.seed} {spelling}").random() < self.share
        )


def normalise_phrase(phrase: str) -> str:
    """Return the lower-case words between spaces, however `phrase` is punctuated or tokenised."""
    words = re.findall(r"[\w']+", re.sub(r" (?=n't|')", "", phrase.lower()))
    return f" {' '.join(words)} "
