"""Substitutes for the counter-fitted word neighbours: from MiniLM, or from a synonym file."""

from functools import cache
from pathlib import Path

import torch
from textattack.shared import AbstractWordEmbedding
from textattack.transformations import WordSwap
from torch import Tensor

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json
from textattack_dala.domain.text import match_case
from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.inference.sentence_encoder import get_sentence_encoder


class MiniLMWords(AbstractWordEmbedding):
    """Any word has a vector. Neighbours are the dictionary words of MiniLM's vocabulary."""

    def __init__(self) -> None:
        self.words: list[str] = sorted(
            word for word in get_sentence_encoder().tokenizer.get_vocab() if get_penn_tags(word)
        )
        self.table = get_sentence_encoder().encode_sentences(self.words)
        self.vectors: list[Tensor] = list(self.table)
        self.index_by_word = {word: word_index for word_index, word in enumerate(self.words)}

    def __getitem__(self, index: int | str) -> Tensor:
        return self.vectors[self.word2index(index) if isinstance(index, str) else index]

    def word2index(self, word: str) -> int:
        if word not in self.index_by_word:
            self.index_by_word[word] = len(self.words)
            self.words.append(word)
            self.vectors.append(get_sentence_encoder().encode_sentences([word])[0])
        return self.index_by_word[word]

    def index2word(self, index: int) -> str:
        return self.words[index]

    def get_cos_sim(self, a: int | str, b: int | str) -> float:
        return float(self[a] @ self[b])

    def get_mse_dist(self, a: int | str, b: int | str) -> float:
        return float(torch.dist(self[a], self[b]) ** 2)

    def nearest_neighbours(self, index: int, topn: int) -> list[int]:
        nearest = (self.table @ self[index]).topk(topn + 1).indices.tolist()
        return [word_index for word_index in nearest if word_index != index][:topn]


@cache
def load_minilm_words() -> MiniLMWords:
    return MiniLMWords()


class WordSwapSynonyms(WordSwap):
    def __init__(self, path: Path, max_candidates: int) -> None:
        super().__init__()
        synonyms_by_word = read_json(path)
        if not all(
            isinstance(words, list) and all(isinstance(word, str) for word in words)
            for words in synonyms_by_word.values()
        ):
            raise DalaError(f'{path} must map each word to a list of words: {{"big": ["large"]}}.')
        self.synonyms = {
            word.lower(): words[:max_candidates] for word, words in synonyms_by_word.items()
        }

    def _get_replacement_words(self, word: str) -> list[str]:
        return [match_case(synonym, word) for synonym in self.synonyms.get(word.lower(), ())]
