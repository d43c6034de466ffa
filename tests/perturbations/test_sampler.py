"""Properties that every perturbation has, and the registry."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest

from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.perturbations import (
    PerturbationConfig,
    PerturbationSampler,
    get_perturbation_classes,
    kinds,
    select_perturbation_names,
)

DEFAULT_NAMES = (
    *("typo", "misspelling", "homophone", "lowercase", "uppercase", "punctuation", "whitespace"),
    *("emoji", "style", "phrase"),
)
ALL_NAMES = tuple(get_perturbation_classes())
PROTECTED_PARTS = ("https://Shop.example/their-Page", "Gold Plan", "AB-12", "$3.50", "ann@x.org")
MESSAGE = (
    "I can't receive their money, because Mary is a Muslim. It is on "
    "{}, the {} with {} and {} for {} today. Why is my payment late?"
).format(*PROTECTED_PARTS)
PARAPHRASES = Paraphrases({MESSAGE: [("late", "delayed"), ("Gold Plan", "best plan")]})


def build_sampler(names=ALL_NAMES, **settings):
    return PerturbationSampler(PerturbationConfig(tuple(names), **settings), PARAPHRASES)


@pytest.mark.parametrize("name", ALL_NAMES)
def test_samples_change_neither_protected_text_nor_other_columns(name):
    sampler = build_sampler([name], protected=("gold plan",), columns=(0,), sample_count=30)
    text = (MESSAGE, "Is their parcel late? It isn't, sadly.")
    samples = sampler.generate_samples(text)[name] + sampler.list_samples(text, name)
    assert any(sample.edits for sample in samples)
    for sample in samples:
        first, second = sample.apply(text)
        assert second == text[1]
        assert all(part in first for part in PROTECTED_PARTS)
        assert (first != MESSAGE) == bool(sample.edits)
        assert all(left.end <= right.start for left, right in pairwise(sample.edits))


def test_samples_depend_only_on_the_text_the_perturbation_and_the_seed():
    sampler = build_sampler()
    sampler.generate_samples(("Another row comes first.",))
    expected = sampler.generate_samples((MESSAGE,))
    for name in ALL_NAMES:
        assert build_sampler([name]).generate_samples((MESSAGE,))[name] == expected[name]
        fewer = build_sampler([name], sample_count=2).generate_samples((MESSAGE,))[name]
        assert fewer == expected[name][:2]
    reseeded = build_sampler(seed=1).generate_samples((MESSAGE,))
    assert reseeded["typo"] != expected["typo"]
    assert reseeded["phrase"] != expected["phrase"]


@pytest.mark.slow
def test_another_process_draws_the_same_samples_without_torch():
    script = (
        "import json, sys; from textattack_dala.perturbations import *; "
        "config = PerturbationConfig(tuple(sys.argv[2:])); "
        "samples = PerturbationSampler(config).generate_samples((sys.argv[1],)); "
        "print(json.dumps([samples, sorted({'torch', 'transformers'} & sys.modules.keys())]))"
    )
    names = [name for name in ALL_NAMES if name != "paraphrase"]
    output = subprocess.check_output(
        [sys.executable, "-c", script, MESSAGE, *names], env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    expected = build_sampler(names).generate_samples((MESSAGE,))
    assert json.loads(output) == json.loads(json.dumps([expected, []]))


@pytest.mark.parametrize(
    "text", ["", " \n", "?", "12345", "\ud800 lone surrogate", "İSTANBUL ǅ ß ﬁn", "a" * 5000]
)
def test_unusual_text_gives_only_real_changes(text):
    for name, samples in build_sampler().generate_samples((text,)).items():
        assert all(sample.apply((text,)) != (text,) for sample in samples if sample.edits), name


def test_stored_settings_rebuild_the_same_sampler():
    sampler = build_sampler(parameters={"typo": {"rate": 0.5}})
    settings = sampler.get_settings()
    assert settings["parameters"]["typo"]["rate"] == 0.5
    assert settings.pop("paraphrases") == PARAPHRASES.digest
    rebuilt = PerturbationSampler(PerturbationConfig(**settings), PARAPHRASES)
    assert rebuilt.generate_samples((MESSAGE,)) == sampler.generate_samples((MESSAGE,))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_count": 0}, "sample_count must be at least 1; got 0"),
        ({"parameters": {"typo": {"rate": 6}}}, "typo rate must be between 0 and 1; got 6"),
        ({"parameters": {"typo": {"speed": 1}}}, "no parameter 'speed'"),
    ],
)
def test_invalid_setting_is_an_error(settings, message):
    with pytest.raises(DalaError, match=message):
        build_sampler(**settings)


@pytest.mark.parametrize(
    ("requested", "options", "expected"),
    [
        (None, {}, DEFAULT_NAMES),
        ("ocr, default", {}, (*DEFAULT_NAMES, "ocr")),
        (None, {"has_paraphrases": True}, (*DEFAULT_NAMES, "paraphrase")),
        (None, {"excluded_kinds": ["typo"]}, DEFAULT_NAMES[1:]),
        (["typo", "typo"], {"excluded_kinds": ["typo"]}, ("typo",)),
        (None, {"language": "de"}, ("typo", *DEFAULT_NAMES[3:8])),
        (None, {"language": "zh-CN"}, DEFAULT_NAMES[3:8]),
    ],
)
def test_names_are_selected_for_the_task_and_the_language(requested, options, expected):
    assert select_perturbation_names(requested, **options) == expected


@pytest.mark.parametrize(
    ("requested", "language", "message"),
    [
        ("typos", "en", "no perturbation 'typos'. Choose from typo, "),
        ("", "en", "No perturbation is selected"),
        ("phrase", "de", "'phrase' does not support --language de"),
        ("paraphrase", "en", "needs --paraphrases"),
        (None, "english", "no --language 'english'"),
    ],
)
def test_invalid_selection_is_an_error(requested, language, message):
    with pytest.raises(DalaError, match=message):
        select_perturbation_names(requested, language=language)


def test_one_new_file_adds_a_perturbation(tmp_path, monkeypatch, request):
    (tmp_path / "signature.py").write_text(
        "from textattack_dala.domain.edit import Edit\n"
        "from textattack_dala.perturbations import Perturbation, Sample\n"
        "class Signature(Perturbation):\n"
        "    name = description = 'signature'\n"
        "    def list_samples(self, row):\n"
        "        return [Sample((Edit(0, 0, 0, 'Re: ', self.name),))]\n"
    )
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    get_perturbation_classes.cache_clear()
    request.addfinalizer(get_perturbation_classes.cache_clear)
    sampler = build_sampler(select_perturbation_names("signature"))
    (sample,) = sampler.generate_samples(("hello",))["signature"]
    assert sample.apply(("hello",)) == ("Re: hello",)
