"""The training examples: texts, each with the edits to apply to it."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textattack_dala.domain.edit import Edits, apply_edits
from textattack_dala.domain.sampling import generate_shuffled_indexes
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.kinds.phrase import Phrase
from textattack_dala.training.hardening.random_edits import RandomEditSampler, drop_overlaps
from textattack_dala.training.hardening.rows import LabelledRow

SPLICED_SHARE, PHRASE_ONLY_SHARE, SPLICE_FRACTION_RANGE = 0.5, 0.6, (0.25, 0.75)
"""The consistency stage's fractions of splices and of examples whose only edit is a phrase."""
CLEAN_SHARE = 0.15
"""The fraction of the spelling stage's examples that get no edits."""
ROW_SHARE, MISSPELLED_SHARE, WORD_LIST_LENGTH_RANGE = 0.3, 0.8, (3, 8)
"""The spelling stage's fraction of real rows, fraction of misspelled words, and list lengths."""
ASSOCIATION_OFFSET, EXTRA_WORD_COUNT, WORD_RANK_OFFSET = 0.1, 2, 2000


class TrainingExample(NamedTuple):
    text: Text
    label: int | None
    """None leaves the example out of the cross-entropy."""
    edits: Edits = ()

    @property
    def edited_text(self) -> Text:
        return apply_edits(self.text, self.edits)

    @property
    def has_only_phrases(self) -> bool:
        return all(edit.kind == Phrase.name for edit in self.edits)


def generate_consistency_examples(
    rows: Sequence[LabelledRow], sampler: RandomEditSampler, seed: int
) -> Iterator[TrainingExample]:
    """Yield edited rows and edited splices of two rows, without end.

    A fine-tuned model is confident on its training rows, where few edits flip it. A splice often
    lies near a decision boundary, as the test rows that flip do. It has no label.
    """
    generator = random.Random(seed)
    for index in generate_shuffled_indexes(len(rows), seed):
        example = TrainingExample(*rows[index])
        if generator.random() < SPLICED_SHARE:
            other_text, _ = generator.choice(rows)
            example = TrainingExample(splice_texts(example.text, other_text, generator), None)
        edits: Edits = ()
        if generator.random() < PHRASE_ONLY_SHARE:
            edits = sampler.sample_phrase(example.text, generator)
        yield example._replace(edits=edits or sampler.sample_edits(example.text, generator))


def splice_texts(first: Text, second: Text, generator: random.Random) -> Text:
    """In each column, join the first words of `first` to the last words of `second`."""
    fraction = generator.uniform(*SPLICE_FRACTION_RANGE)
    return tuple(
        " ".join(head[: math.ceil(fraction * len(head))] + tail[int(fraction * len(tail)) :])
        for head, tail in zip(map(str.split, first), map(str.split, second), strict=True)
    )


def generate_spelling_examples(
    rows: Sequence[LabelledRow],
    sampler: RandomEditSampler,
    single_token_words: Sequence[str],
    seed: int,
) -> Iterator[TrainingExample]:
    """Yield mostly word lists, which are denser in predictive words than rows. Labels are unused.

    Some `single_token_words` are appended, so that words absent from `rows` keep their meaning.
    """
    generator, words = random.Random(seed), sampler.word_statistics
    vocabulary = list(words.row_count_by_word)
    weights = list(
        itertools.accumulate(
            words.row_count_by_word[word] ** 0.5
            * (ASSOCIATION_OFFSET + words.association[word]) ** 2
            for word in vocabulary
        )
    )

    # A tokenizer lists its words by descending frequency.
    rank_weights = list(
        itertools.accumulate(1 / (WORD_RANK_OFFSET + n) for n in range(len(single_token_words)))
    )

    def sample_word_list() -> str:
        count = generator.randint(*WORD_LIST_LENGTH_RANGE)
        return " ".join(generator.choices(vocabulary, cum_weights=weights, k=count))

    while True:
        text, label = generator.choice(rows)
        if vocabulary and generator.random() >= ROW_SHARE:
            text = tuple(sample_word_list() for _ in text)
        probability = MISSPELLED_SHARE * (generator.random() >= CLEAN_SHARE)
        text_words = Document(text).words
        edits = list(sampler.sample_join(text, text_words, generator) if probability else ())
        for word in text_words:
            if generator.random() < probability:
                edits += sampler.sample_misspelling(text, word, generator)
        extra_words = (
            generator.choices(single_token_words, cum_weights=rank_weights, k=EXTRA_WORD_COUNT)
            if single_token_words
            else []
        )
        extended_text = (*text[:-1], " ".join([text[-1], *extra_words]))
        yield TrainingExample(extended_text, label, drop_overlaps(edits))
