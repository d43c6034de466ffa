import itertools
import random

import pytest
import transformers
from hardening_fakes import ROWS
from helpers import ROBERTA, UNCASED
from rapidfuzz.distance import OSA
from tokenizers import normalizers

from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.inference.loading import load_tokenizer
from textattack_dala.training.hardening import typo_tokenizer
from textattack_dala.training.hardening.words import WordStatistics

pytestmark = pytest.mark.slow


def build_normaliser(target_words, known_words=()):
    steps = typo_tokenizer.build_correction_steps(target_words, known_words, DEFAULT_LANGUAGE)
    return normalizers.Sequence(steps).normalize_str


def test_every_unknown_word_becomes_the_first_target_at_distance_one():
    generator = random.Random(0)
    words = ["".join(word) for n in range(3, 7) for word in itertools.product("abé", repeat=n)]
    known_words = generator.sample(words, 60)
    target_words = [word for word in known_words[:30] if len(word) >= 4]

    def correct_word(word):
        matches = (target for target in target_words if OSA.distance(word, target) == 1)
        return word if word in known_words else next(matches, word)

    expected = list(map(correct_word, words))
    assert 100 < sum(map(str.__ne__, words, expected, strict=True)) < len(words) - 100
    assert build_normaliser(target_words, known_words)(" ".join(words)).split() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ard, crad and (cardd)?", "card, card and (card)?"),
        ("mycard cardpayment paymentx", "my card card payment payment"),
        ("cart Crad crad7 crad's @crad crad.com a/crad crad@x.org", None),
        ("", None),
    ],
)
def test_joined_words_are_split_and_literals_are_kept(text, expected):
    assert build_normaliser(["my", "card", "payment"], ["cart"])(text) == (expected or text)


@pytest.mark.both_environments
@pytest.mark.parametrize("vocabulary", [UNCASED, ROBERTA])
def test_the_corrections_survive_saving_and_loading(vocabulary, tmp_path, monkeypatch):
    monkeypatch.setattr(typo_tokenizer, "COMMON_WORD_COUNT", 50)
    monkeypatch.setattr(typo_tokenizer, "_list_dictionary_words", lambda _: ["wonderful", "was"])
    words = WordStatistics([(("a wonderful story",), 0), *ROWS[:4]] * 3)
    original = transformers.AutoTokenizer.from_pretrained(vocabulary)
    typo_tokenizer.build_typo_tokenizer(original, words, DEFAULT_LANGUAGE).save_pretrained(tmp_path)
    load_tokenizer(str(tmp_path)).save_pretrained(tmp_path / "again")
    loaded = load_tokenizer(str(tmp_path / "again"))
    clean, typed = ("wonderful, it was", "a story"), ("onderful, it was", "a sotry")
    assert original(*typed) != original(*clean)
    assert loaded(*typed) == loaded(*clean) == original(*clean)
    assert loaded.model_max_length == original.model_max_length
    assert loaded.init_kwargs["corrects_typos"] is True
    assert loaded.pad_token_id == original.pad_token_id
    encoding = loaded(*typed)
    assert encoding.tokens()[encoding.char_to_token(3, sequence_index=1)].endswith("story")
    generator = random.Random(0)
    pieces = [
        "onderful",
        "owned",
        "tsory",
        "wasa",
        "itwas",
        " ",
        " ",
        "'",
        "é",
        "\n",
        "\ufdd2",
        "😀",
    ]
    texts = ["".join(generator.choices(pieces, k=length % 6)) for length in range(500)]
    for text, offsets in zip(
        texts, loaded(texts, return_offsets_mapping=True).offset_mapping, strict=True
    ):
        assert all(0 <= start <= end <= len(text) for start, end in offsets)
