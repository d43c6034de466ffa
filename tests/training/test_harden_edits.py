import random
from collections import Counter
from itertools import islice

import pytest
from hardening_fakes import ROWS, build_edit_sampler

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits.kinds.misspelling import list_misspellings
from textattack_dala.edits.kinds.phrase import Phrase
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.perturbations import (
    PerturbationConfig,
    PerturbationSampler,
    select_perturbation_names,
)
from textattack_dala.storage.bugs import Rule
from textattack_dala.training.hardening.examples import generate_consistency_examples
from textattack_dala.training.hardening.flip_rates import (
    SampledRow,
    measure_flip_rate,
    sample_withheld_edits,
)
from textattack_dala.training.hardening.phrases import load_phrase_rules
from textattack_dala.training.hardening.withheld import WithheldEdits, normalise_phrase

pytestmark = pytest.mark.slow
TEXT = ("I didn't receive their address, which is definitely annoying.",)


def draw_edits(sampler, text=TEXT, count=400):
    generator = random.Random(0)
    return [edit for _ in range(count) for edit in sampler.sample_edits(text, generator)]


def test_the_training_phrases_are_many_and_disjoint_from_those_of_the_scan():
    phrases = {normalise_phrase(rule.new) for rule in load_phrase_rules()}
    assert len(phrases) > 300
    assert phrases.isdisjoint(map(normalise_phrase, Phrase.tags))


def test_every_default_perturbation_is_trained_on_in_proportion_to_its_flips():
    names = select_perturbation_names()
    assert {edit.kind for edit in draw_edits(build_edit_sampler(names))} == set(names)
    sampler = build_edit_sampler(("uppercase", "emoji"), flip_rates={"uppercase": 0, "emoji": 0.3})
    counts = Counter(edit.kind for edit in draw_edits(sampler))
    assert counts["emoji"] > 5 * counts["uppercase"] > 0


def test_a_bug_is_trained_on_unless_its_kind_is_not_selected():
    rules = [
        Rule(operation="substitute", kind=kind, old="which", new=new)
        for kind, new in (("typo", "wwwhich"), ("synonym", "and this"))
    ]
    replacements = {edit.replacement for edit in draw_edits(build_edit_sampler(rules=rules))}
    assert "wwwhich" in replacements and "and this" not in replacements


def test_paraphrases_apply_only_to_their_own_rows():
    line = {"text": TEXT[0], "substitutions": [["receive", "get"]]}
    sampler = build_edit_sampler(("paraphrase",), paraphrases=Paraphrases.from_rows([line], "file"))
    assert {edit.replacement for edit in draw_edits(sampler, count=20)} == {"get"}
    assert not draw_edits(sampler, ("I receive mail.",), 20)


@pytest.mark.parametrize("name", ["misspelling", "phrase"])
def test_training_never_inserts_what_the_withheld_rates_measure(name):
    rules = [Rule(operation="append", kind="phrase", new=tag[3:]) for tag in Phrase.tags]
    rules.append(Rule(operation="perturb", kind="misspelling", old="receive"))
    scan_sampler = PerturbationSampler(PerturbationConfig((name,)))
    (measured,) = sample_withheld_edits([(TEXT, 0)], scan_sampler, name, WithheldEdits(0.5, 0))

    def draw_trained_texts(share):
        sampler = build_edit_sampler(("typo", "misspelling", "phrase"), share, rules=rules)
        return {apply_edits(TEXT, [edit]) for edit in draw_edits(sampler, count=2000)}

    assert draw_trained_texts(0).intersection(measured.samples)
    assert draw_trained_texts(0.5).isdisjoint(measured.samples)


def test_a_withheld_phrase_is_recognised_when_tokenised_or_inside_a_longer_one():
    withheld = WithheldEdits(1, 0)
    for replacement, expected in (
        (" , if i 'm being honest", True),
        (" Thanks a lot.", True),
        (" Kind regards.", False),
    ):
        assert withheld.has_phrase(("fine",), Edit(0, 4, 4, replacement, "phrase")) is expected
    assert WithheldEdits(0.5, 0).phrases != WithheldEdits(0.5, 1).phrases


def test_the_withheld_share_of_the_misspellings_is_as_requested():
    withheld = WithheldEdits(0.2, 0)
    words = sorted({word for (text,), _ in ROWS for word in text.lower().split()})
    events = [
        withheld.has_misspelling((word,), Edit(0, 0, len(word), spelling, "typo"))
        for word in words
        for spelling in list_misspellings(word)
    ]
    assert sum(events) / len(events) == pytest.approx(0.2, abs=0.06)


def test_a_flip_rate_is_a_mean_over_the_correct_rows_that_have_samples():
    rows = [
        SampledRow(("0",), 0, [("1",), ("0",), ("0",), ("0",)]),
        SampledRow(("1",), 1, [("0",)]),
        SampledRow(("1",), 0, [("1",)]),
        SampledRow(("0",), 0, []),
    ]
    rate = measure_flip_rate(lambda texts: [int(text) for (text,) in texts], rows)
    assert (rate.row_count, rate.mean) == (2, 0.625)


def test_a_splice_has_no_label_and_a_phrase_needs_its_kind():
    rows = [(("one two three four",), 0), (("five six seven eight",), 1)]

    def draw_examples(names):
        return list(islice(generate_consistency_examples(rows, build_edit_sampler(names), 0), 200))

    examples = draw_examples(("typo", "phrase"))
    assert {(e.text, e.label) for e in examples if e.label is not None} == set(rows)
    assert (("one two six seven eight",), None) in {(e.text, e.label) for e in examples}
    assert sum(bool(e.edits) and e.has_only_phrases for e in examples) > 80
    assert {edit.kind for e in draw_examples(("typo",)) for edit in e.edits} == {"typo"}


def test_a_join_drops_one_space_and_never_forms_a_word():
    text, sampler, generator = ("card payment in to",), build_edit_sampler(), random.Random(0)
    draws = [sampler.sample_join(text, Document(text).words, generator) for _ in range(100)]
    assert {apply_edits(text, edits)[0] for edits in draws if edits} == {
        "cardpayment in to",
        "card paymentin to",
    }
