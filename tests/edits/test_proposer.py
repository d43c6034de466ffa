"""Batched candidate generation, edit tags, and users' kinds."""

import json
from pathlib import Path

import pytest
import torch
from helpers import ROOT, UNCASED

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.failures import is_row_error
from textattack_dala.domain.text import Document
from textattack_dala.edits import Candidate, EditKind, batched, build_certified_kinds
from textattack_dala.edits.base import KindContext
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.kinds.synonym import Synonym
from textattack_dala.edits.kinds.typo import Typo
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.edits.proposer import ProposalRequest, Proposer
from textattack_dala.edits.registry import build_kind, get_kind_classes
from textattack_dala.edits.tags import check_stored_tags
from textattack_dala.inference.adapter import NO_WORD, AdapterInputs, GainAdapter
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.validity.certificates import Certificates
from textattack_dala.validity.guard import Guard
from textattack_dala.validity.verdict import ValidityChecker

TEXTS = [
    ("The hero showed up in a very funny film.",),
    ("Une histoire belle, mais la fin du film est triste.",),
    ("The cast gave up early.", "The happier actors left the stage."),
    ("It was an enormous mistake.",),
]


class Stretch(EditKind):
    name = "stretch"

    def candidates(self, request):
        for word in request.words:
            yield Candidate(self.edit(word, word.text + word.text[-1] * 2), tag="undeclared")

    def certifies(self, text, edit):
        return edit.replacement[:-2] == edit.removed(text)


class ConstantMaskedLM:
    """Every state is 1, and no replacement is in the vocabulary."""

    def __init__(self, hidden_size=1):
        self.hidden_size = hidden_size

    def compute_hidden_states(self, requests):
        return [torch.ones(len(request.indexes), self.hidden_size) for request in requests]

    def find_nearest_word_indexes(self, texts):
        return [NO_WORD] * len(texts)


def build_adapter(tags):
    """With `ConstantMaskedLM`, an edit's gain is its tag's 1-based position in `tags`."""
    tensors = {
        "lora_A.weight": torch.zeros(1, 2),
        "lora_A.bias": torch.ones(1),
        "lora_gates": torch.ones(1, 1),
        "lora_B": torch.zeros(1, 1),
    }
    if tags:
        tensors["lora_B_tags"] = torch.arange(1.0, len(tags) + 1)[:, None]
    return GainAdapter(tensors, tags)


def propose_edits(proposer, texts):
    editable_spans = [EditPolicy().find_editable_spans(Document(text)) for text in texts]
    return proposer.propose_edits(
        [ProposalRequest(row, proposer.find_replaceable_indexes(row), 0) for row in editable_spans]
    )


def compute_gains_by_tag(kind, stored_tags):
    proposer = Proposer([kind], ConstantMaskedLM(), build_adapter(stored_tags))
    (proposal,) = propose_edits(proposer, [("a wonderful story",)])
    tags = (candidate.tag for candidate in proposal.candidates)
    return dict(zip(tags, proposal.gains.tolist(), strict=True))


def test_kind_is_called_once_with_the_rows_that_it_can_edit():
    batches = []

    class RecordingStretch(Stretch):
        def generate_candidates(self, requests):
            batches.append([request.text for request in requests])
            return super().generate_candidates(requests)

    proposals = propose_edits(Proposer([RecordingStretch()]), [("good",), ("007",), ("bad",)])
    assert batches == [[("good",), ("bad",)]]
    replacements = [[edit.replacement for edit, *_ in row.candidates] for row in proposals]
    assert replacements == [["gooddd"], [], ["baddd"]]


def test_wrong_number_of_candidate_lists_is_an_error():
    class EmptyStretch(Stretch):
        def generate_candidates(self, requests):
            return []

    with pytest.raises(DalaError, match="one list for each request; got 0 for 1"):
        propose_edits(Proposer([EmptyStretch()]), [("good",)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["synonym", "word"])
def test_batch_shares_model_calls_and_equals_single_rows(name, monkeypatch):
    monkeypatch.setenv("DALA_PRECISION", "float32")
    masked_lm, call_sizes = MaskedLM.from_pretrained(UNCASED), []
    compute_word_logits = masked_lm.compute_word_logits

    def record_call(states):
        call_sizes.append(len(states))
        return compute_word_logits(states)

    monkeypatch.setattr(masked_lm, "compute_word_logits", record_call)
    kind = build_kind(name, KindContext(DEFAULT_LANGUAGE, lambda: masked_lm, 8))
    proposer = Proposer([kind], masked_lm)
    batch = propose_edits(proposer, TEXTS)
    assert len(call_sizes) == 1
    assert [bool(row.candidates) for row in batch] == [True, name == "word", True, True]
    single_rows = [propose_edits(proposer, [text])[0] for text in TEXTS]
    monkeypatch.setattr(batched, "MAX_CHUNK_WORD_COUNT", 5)
    call_sizes.clear()
    chunked = propose_edits(proposer, TEXTS)
    assert len(call_sizes) > 1
    for expected, *actual_rows in zip(single_rows, batch, chunked, strict=True):
        expected_priors = {edit: prior for edit, prior, *_ in expected.candidates}
        for actual in actual_rows:
            priors = {edit: prior for edit, prior, *_ in actual.candidates}
            assert list(priors) == list(expected_priors)
            assert priors == pytest.approx(expected_priors, abs=1e-3)


def test_kind_gets_the_states_of_its_masked_lm_and_not_the_proposers():
    state_sizes = []

    class RecordingKind(batched.BatchedKind):
        name, masked_lm = "recording", ConstantMaskedLM(hidden_size=3)

        def generate_chunk_candidates(self, requests):
            state_sizes.extend(request.states.shape[-1] for request in requests)
            return [[] for _ in requests]

    propose_edits(Proposer([RecordingKind()], ConstantMaskedLM()), [("good",)])
    assert state_sizes == [3]


def test_a_long_texts_first_proposer_has_no_synonyms():
    synonym, stretch = Synonym(masked_lm=None), Stretch()
    assert Proposer([synonym, stretch], masked_lm=object()).long_text_proposer == Proposer(
        [stretch]
    )
    assert Proposer([synonym]).long_text_proposer is None
    assert Proposer([stretch]).long_text_proposer is None


def test_stored_tags_are_pinned():
    """Add a new tag to the file. Never remove one: move it to the kind's `retired_tags`."""
    pinned = Path(__file__).with_name("stored_tags.txt").read_text().splitlines()
    assert sorted(pinned) == sorted(
        f"{name}: {tag}".rstrip()
        for name, kind in get_kind_classes().items()
        for tag in (*kind.tags, *kind.retired_tags)
    )


@pytest.mark.parametrize("kit_path", ["tests/format_2/kit_2", "textattack_dala/demo/kit"])
def test_stored_kit_is_accepted_until_a_tag_is_renamed(kit_path, monkeypatch):
    stored_tags = json.loads((ROOT / kit_path / "manifest.json").read_text())["edit_tags"]
    check_stored_tags(stored_tags)
    monkeypatch.setattr(Typo, "tags", [tag.replace("swapped", "transposed") for tag in Typo.tags])
    with pytest.raises(DalaError, match=r"'typo: swapped, early'.*3 unknown.*dala fit"):
        Proposer([], adapter=build_adapter(stored_tags))


def test_undeclared_tag_of_a_built_in_kind_stops_the_run(monkeypatch):
    monkeypatch.setattr(Typo, "tags", [tag for tag in Typo.tags if tag != "swapped, early"])
    with pytest.raises(ValueError, match=r"'swapped, early', which is not in Typo\.tags") as caught:
        propose_edits(Proposer([Typo(DEFAULT_LANGUAGE)]), [("wonderful",)])
    assert not is_row_error(caught.value)


def test_declared_tag_that_the_kit_lacks_has_zero_gain():
    stored_tags = ["phrase: I kid you not, ...", "typo: swapped, early"]  # The first is retired.
    gains = compute_gains_by_tag(Typo(DEFAULT_LANGUAGE), stored_tags)
    assert gains.pop("swapped, early") == 2
    assert set(gains.values()) == {0}


@pytest.mark.parametrize(
    ("stored_tags", "expected_gains"),
    [(["synonym: ", "synonym: phrase", "synonym: negated"], [1, 2, 3]), (["synonym: "], [1, 1, 1])],
)
def test_paraphrases_use_the_rows_of_synonyms_in_new_and_old_kits(stored_tags, expected_gains):
    class FixedParaphrase(EditKind):
        name = "paraphrase"

        def candidates(self, request):
            for replacement in ("great", "truly great", "far from dull"):
                yield Candidate(self.edit(request.words[0], replacement))

    proposer = Proposer([FixedParaphrase()], ConstantMaskedLM(), build_adapter(stored_tags))
    (proposal,) = propose_edits(proposer, [("a wonderful story",)])
    assert proposal.gains.tolist() == expected_gains


def test_kit_without_tags_gives_every_tag_zero_gain():
    assert set(compute_gains_by_tag(Typo(DEFAULT_LANGUAGE), []).values()) == {0}


def test_users_kind_needs_no_declared_tags():
    assert compute_gains_by_tag(Stretch(), ["word: "]) == {"undeclared": 0}


def test_adapter_refuses_a_tag_without_a_row():
    indexes = torch.tensor([0])
    inputs = AdapterInputs(torch.ones(1, 2), indexes, indexes, ["typo: unknown"], 0)
    with pytest.raises(ValueError, match="no row for the edit tag 'typo: unknown'"):
        build_adapter(["word: "]).predict_gains(inputs)


def test_adapter_refuses_tags_that_do_not_match_its_rows():
    with pytest.raises(DalaError, match="0 edit_tags for 1 rows"):
        GainAdapter(build_adapter(["word: "]).tensors, [])


def test_users_certified_kind_needs_neither_guard_nor_judge():
    class Uncertified(EditKind):
        name = "uncertified"

        def candidates(self, request):
            return []

    user_kinds = {"stretch": Stretch(), "uncertified": Uncertified()}
    certificates = Certificates(build_certified_kinds() | user_kinds)
    names = ["typo", "stretch", "uncertified", "synonym"]
    assert list(filter(certificates.has_certificate, names)) == ["typo", "stretch"]
    text = ("a good film",)
    checker = ValidityChecker("no-such-judge", certificates)
    (verdict,) = checker.compute_verdicts([(text, diff_texts(text, ("a gooddd film",)))])
    (edit,) = verdict.edits
    assert (verdict.valid, edit.kind) == (True, "stretch")
    assert Guard("no-such-guard", certificates).check_edits([(Document(text), edit)]) == [True]
