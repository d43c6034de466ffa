import json

import pytest
import torch
from fakes import run_fake_search
from helpers import (
    VICTIM,
    assert_successes_flip,
    load_demo_reviews,
    predict_with_transformers,
    read_results,
    read_summary,
    run_dala,
    write_rows,
)

from textattack_dala import Detector, api
from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits.proposer import ProposalRequest
from textattack_dala.inference.batching import Batcher
from textattack_dala.inference.classifier import Classifier
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.search.settings import PRESETS, build_search_settings
from textattack_dala.validity.guard import Guard
from textattack_dala.validity.verdict import ValidityChecker

TEXT = load_demo_reviews()[0]["sentence"]


pytestmark = pytest.mark.slow


@pytest.fixture
def build_attack(victim_and_kit):
    victim, kit = victim_and_kit

    def build_preset_attack(preset, edits=None, **changes):
        settings = build_search_settings(preset, **changes)
        config = PipelineConfig(model=victim, kit=kit, preset=settings, edits=edits)
        return build_pipeline(config).attack

    return build_preset_attack


def get_proposal(attack, *text, label=1, indexes=None):
    spans = attack.editable.find_editable_spans(Document(text))
    indexes = indexes or attack.proposer.find_replaceable_indexes(spans)
    return attack.proposer.propose_edits([ProposalRequest(spans, indexes, label)])[0]


def list_candidate_texts(attack, *text, **options):
    candidates = get_proposal(attack, *text, **options).candidates
    return [apply_edits(text, [candidate.edit])[0] for candidate in candidates]


def test_evade_flips_the_victim_and_passes_the_detectors(evade_run):
    assert_successes_flip(VICTIM, evade_run)
    assert read_summary(evade_run)["nasr"]["both"] == 1
    assert read_summary(evade_run)["queries"] < 10
    rows = read_results(evade_run)
    clean = predict_with_transformers(VICTIM, [tuple(row["original"].values()) for row in rows])
    is_wrong = [prediction != row["label"] for prediction, row in zip(clean, rows, strict=True)]
    assert [row["status"] == "skipped" for row in rows] == is_wrong


def test_standard_finds_small_edits_that_keep_the_meaning(standard_run):
    assert_successes_flip(VICTIM, standard_run)
    assert read_summary(standard_run)["valid_nasr"] == 1
    assert read_summary(standard_run)["queries"] < 30
    assert all(len(row["edits"]) <= 4 for row in read_results(standard_run))


def test_typos_alone_flip_most_rows_in_few_queries():
    summary = api.attack(
        VICTIM, load_demo_reviews(), edits=["typo"], grading=api.Grading(no_judge=True)
    ).summary
    assert summary.nasr["both"] >= 0.897
    assert summary.queries <= 27


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("budget", [3, 16])
def test_queries_count_every_text_that_a_copy_of_the_victim_sees(
    build_attack, victim, preset, budget, monkeypatch
):
    query_counts, forward = [], Classifier.forward
    classifier = victim.classifier
    copies = (classifier.packed_model, classifier.low_precision_model, classifier.screening_model)

    def count_forward_passes(self, inputs):
        if self in (classifier, *copies):
            query_counts.append(len(inputs["input_ids"]) * (2 if torch.is_grad_enabled() else 1))
        return forward(self, inputs)

    monkeypatch.setattr(Classifier, "forward", count_forward_passes)
    assert (
        run_fake_search(build_attack(preset, query_budget=budget), TEXT).query_count
        == sum(query_counts)
        <= budget
    )


def test_paper_uses_no_gradient_and_no_detector(build_attack):
    attack = build_attack("paper", adapter=False)
    assert attack.tools.gradients is None
    assert not attack.objective.detectors
    result = run_fake_search(attack, "A lovely little film.")
    assert result.successes
    # The clean text, three words ranked, 48 candidates for each word tried, and a confirmation.
    assert (result.query_count - 1 - 3 - bool(attack.tools.screen)) % 48 == 0


def test_the_papers_adapter_changes_the_candidates(build_attack):
    adapted, plain = (
        list_candidate_texts(build_attack("paper", adapter=adapter), TEXT, indexes=[1])
        for adapter in (True, False)
    )
    assert len(adapted) == len(plain) == 48
    assert set(adapted) != set(plain)


def test_our_adapter_predicts_which_word_a_typo_should_hit(build_attack):
    text = "The actors give wonderful performances during this story."
    proposal = get_proposal(build_attack("standard", ["typo"]), text)
    assert proposal.candidates[int(proposal.gains.argmax())].edit.removed((text,)) == "wonderful"


def test_the_words_of_a_pairs_other_text_are_candidates(build_attack):
    texts, attack = (
        ("The film was good.", "A giraffe ate the film."),
        build_attack("evade", adapter=False),
    )
    assert "The film was ate." in list_candidate_texts(attack, *texts, indexes=[3])
    assert "The film was ate." not in list_candidate_texts(attack, texts[0], indexes=[3])


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("The films were dull.", "The movies were dull.", "The movie were dull."),
        ("It is an enormous mistake.", "It is a huge mistake.", "It is an huge mistake."),
        (
            "Little happens in the film.",
            "Little happens in the movie.",
            "Small happens in the film.",
        ),
        ("They showed up late.", "They appeared late.", "They showed up early."),
        (
            "It has three funny scenes.",
            "It has three humorous scenes.",
            "It has four funny scenes.",
        ),
    ],
)
def test_synonyms_keep_the_sense_the_inflection_and_the_article(build_attack, text, good, bad):
    texts = list_candidate_texts(build_attack("standard", ["synonym"]), text)
    assert good in texts
    assert bad not in texts


@pytest.mark.parametrize(
    ("changed", "kept"),
    [
        ("The movie is a tired remake with sharp writing.", True),
        ("The film is a sexy remake with sharp writing.", False),
        ("The film is a tired remake with uneven writing.", False),
    ],
)
def test_guard_and_judge_read_the_meaning(changed, kept):
    text = ("The film is a tired remake with sharp writing.",)
    edits = diff_texts(text, (changed,))
    assert Guard().check_edits([(Document(text), edits[0])]) == [kept]
    assert ValidityChecker(DEFAULT_JUDGE).compute_verdicts([(text, edits)])[0].valid == kept


def test_only_what_the_victim_sees_is_editable_and_counted(build_attack):
    spans = build_attack("standard").editable.find_editable_spans(Document(("film " * 600,)))
    assert spans.indexes == spans.visible_indexes == list(range(510))


@pytest.mark.parametrize("preset", ["evade", "standard"])
def test_unusual_texts_cause_no_error(tmp_path, preset):
    texts = [
        *(
            "",
            "   ",
            "😀😀 !!! ...",
            "Un café très agréable, a LOVELY film",
            "这部电影很好看 really good",
        ),
        *(
            "<p>A <b>good</b> film</p>&nbsp;",
            "good\r\nfilm\u2028\tgreat  cast",
            "A good [MASK] and [SEP] film",
        ),
        *(
            "theatre the heat eat great",
            "A supercalifragilisticexpialidociously good film",
            "x" * 5000,
        ),
        "good <SPLIT> film \x1b[31m[red]",
        "A good film. " + "the " * 600 + "wonderful ending",
    ]
    data = write_rows(tmp_path / "odd.jsonl", [{"text": text} for text in texts])
    options = ["--preset", preset, "--no-judge", "--query-budget", 20]
    output = run_dala(
        "attack", "--model", VICTIM, "--data", data, "--out", tmp_path / "run", *options
    )
    assert "no labels" in output
    rows = read_results(tmp_path / "run")
    assert [row["original"]["text"] for row in rows] == texts
    assert [row["status"] for row in rows[:2]] == ["skipped", "skipped"]
    assert {row["status"] for row in rows[2:]} <= {"succeeded", "failed", "unmeasured"}
    assert (rows[2]["status"], rows[2]["gap"]) == ("unmeasured", "no_edits")
    assert rows[-1]["truncated"]
    assert_successes_flip(VICTIM, tmp_path / "run")
    for row in rows:
        text = row["original"]["text"]
        replaced = {text[edit["start"] : edit["end"]] for edit in row["edits"]}
        assert not {"MASK", "SEP", "wonderful"} & replaced


def test_one_text_stays_text_in_the_terminal():
    text = "A [bold]lovely[/bold] film \x1b]0;title\x07"
    output = run_dala(
        "attack",
        "--model",
        VICTIM,
        "--text",
        text,
        "--preset",
        "evade",
        "--no-judge",
        "--protect",
        "bold",
    )
    assert "POSITIVE -> NEGATIVE" in output
    assert "[/bold]" in output
    assert "\x1b]" not in output


def test_aiming_at_a_users_detector(tmp_path, eight_rows):
    (tmp_path / "own.py").write_text(
        "import torch\nfrom textattack_dala import Detector\n\n"
        "class Letters(Detector):\n    name = 'letters'\n\n    def score(self, readings):\n"
        "        return torch.tensor([t[0].count('e') / len(t[0]) for t in readings.texts])\n"
    )
    train = write_rows(tmp_path / "train.jsonl", load_demo_reviews())
    detector_options = ["--detector", f"{tmp_path / 'own.py'}:Letters", "--calibrate-on", train]
    arguments = ["--model", VICTIM, "--data", eight_rows, "--out", tmp_path / "run", "-n", 3]
    run_dala(
        "attack",
        *arguments,
        *detector_options,
        "--aim",
        "letters",
        "knn",
        "--preset",
        "evade",
        "--no-judge",
    )
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["nasr"]["letters"] == summary["nasr"]["knn"] == 1


def test_a_detector_that_needs_numpy_can_be_aimed_at(eight_rows, tmp_path):
    class Norm(Detector):
        name = "norm"

        def score(self, readings):
            return -abs(readings.logits.numpy()).sum(axis=1)

    train = write_rows(tmp_path / "train.jsonl", load_demo_reviews())
    grading = api.Grading(no_judge=True, detectors=[Norm()], calibrate_on=train)
    run = api.attack(
        VICTIM, eight_rows, preset="evade", aim=["norm"], query_budget=40, grading=grading
    )
    assert run.summary.counts.error == 0
    assert run.summary.asr == 1


def test_running_out_of_memory_shrinks_the_batch(victim):
    batcher, sizes = Batcher(victim.classifier.model, victim.classifier.tokenizer), []

    def run_batch(inputs, rows):
        if len(rows) > 3:
            raise torch.cuda.OutOfMemoryError
        sizes.append(len(rows))
        return rows

    assert batcher.map_batches({"input_ids": [[1, 2]] * 20}, run_batch) == list(range(20))
    assert max(sizes) == 2
