"""The association between each word of the training rows and the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from textattack_dala.training.hardening.rows import LabelledRow

PRIOR_ROWS = 7
"""The pseudo-count of rows with the overall class distribution. It shrinks rare words towards 0."""
_WORD = re.compile(r"[^\W\d_]{3,}")


class WordStatistics:
    """`association` ranges from 0, for a word that is independent of the class, towards 1."""

    def __init__(self, rows: Sequence[LabelledRow]) -> None:
        counts_by_word: dict[str, Counter[int]] = defaultdict(Counter)
        for text, label in rows:
            for word in dict.fromkeys(_WORD.findall(" ".join(text).lower())):
                counts_by_word[word][label] += 1
        class_priors = {label: n / len(rows) for label, n in Counter(y for _, y in rows).items()}
        self.row_count_by_word = {word: counts.total() for word, counts in counts_by_word.items()}
        self.association = {
            word: _compute_association(counts, class_priors)
            for word, counts in counts_by_word.items()
        }


def list_single_token_words(tokenizer: Any) -> list[str]:
    """Return the words that are a single token, in vocabulary order."""
    decoded = tokenizer.batch_decode([[token_id] for token_id in range(len(tokenizer))])
    return [word for word in map(str.strip, decoded) if _WORD.fullmatch(word)]


def _compute_association(counts: Counter[int], class_priors: dict[int, float]) -> float:
    """Return the total variation distance of `counts` from `class_priors`, over its maximum."""
    total = counts.total()
    excess = sum(max(count - total * class_priors[label], 0) for label, count in counts.items())
    return excess / (total + PRIOR_ROWS) / (1 - min(class_priors.values()) or 1)
