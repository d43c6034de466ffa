import json
import os
import re
import shutil
import subprocess
import sys
from collections import OrderedDict

import pytest
from helpers import (
    ROOT,
    VICTIM,
    load_demo_reviews,
    predict_with_transformers,
    read_results,
    read_summary,
    run_dala,
    save_tiny_model,
    write_rows,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.corpus import LazyCorpusLoader, WordListCorpusReader
from rapidfuzz.distance import Levenshtein
from transformers import AutoModelForMaskedLM

import textattack_dala
from textattack_dala import DALA, NASR, DetectionRate, LabelGuard, ValidNASR
from textattack_dala.data import nltk_data
from textattack_dala.domain.text import Document
from textattack_dala.inference.classifier import Classifier
from textattack_dala.plugin.baselines import neighbours, recipes
from textattack_dala.plugin.baselines.bert_attack import UnpaddedMaskedLM
from textattack_dala.plugin.baselines.charmer import build_charmer_attack
from textattack_dala.plugin.summary_hook import attach_summary_metrics

# isort: split
# textattack_dala is imported first, because it installs the stop words that TextAttack requires.
import textattack
from textattack import Attack
from textattack.attack_results import (
    FailedAttackResult,
    SkippedAttackResult,
    SuccessfulAttackResult,
)
from textattack.constraints import Constraint
from textattack.constraints.overlap import MaxWordsPerturbed
from textattack.constraints.pre_transformation import MinWordLength, RepeatModification
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import ModelWrapper
from textattack.search_methods import GreedyWordSwapWIR
from textattack.shared import AttackedText
from textattack.shared.utils import words_from_text
from textattack.transformations import (
    WordDeletion,
    WordInsertion,
    WordSwapMaskedLM,
    WordSwapNeighboringCharacterSwap,
)

pytestmark = [pytest.mark.textattack, pytest.mark.slow]
STORED_VICTIM = ROOT / "tests/format_1/victim"
STORED_ROWS = ROOT / "tests/format_1/rows.jsonl"
TEXT = "A warm, patient film."


@pytest.fixture
def evade(wrapper):
    return DALA.build(wrapper, "evade")


def assert_flipped(result):
    assert isinstance(result, SuccessfulAttackResult)
    assert predict_with_transformers(STORED_VICTIM, [(result.perturbed_text(),)]) == [0]


def test_both_command_lines_give_the_same_counts(evade_run, eight_rows, tmp_path):
    rows = [(row["original"]["sentence"], row["label"]) for row in read_results(evade_run)]
    (tmp_path / "rows.py").write_text(
        f"import textattack\ndataset = textattack.datasets.Dataset({rows})"
    )
    recipe = run_dala("recipe").strip()
    command = [
        sys.executable,
        "-m",
        "textattack",
        "attack",
        "--attack-from-file",
        f"{recipe}^evade",
    ]
    command += ["--model-from-huggingface", VICTIM, "--dataset-from-file", "rows.py", "-n", "8"]
    process = subprocess.run(
        [*command, "--log-to-csv", "log.csv"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-3000:]
    table, summary = (
        dict(re.findall(r"\| (.+?): +\| (.+?) +\|", process.stdout)),
        read_summary(evade_run),
    )
    assert int(table["Number of successful attacks"]) == summary["counts"]["succeeded"]
    assert int(table["Number of skipped attacks"]) == summary["counts"]["skipped"]
    assert table["NASR-both"].startswith(f"{summary['nasr']['both']:.1%} [")
    assert table["Queries"] == f"{summary['queries']:.1f}"
    run_dala(
        "score", tmp_path / "log.csv", "--model", VICTIM, "--out", tmp_path / "run", "--no-judge"
    )
    for key in ("original", "adversarial", "status", "queries"):
        assert [row[key] for row in read_results(tmp_path / "run")] == [
            row[key] for row in read_results(evade_run)
        ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.sampled_from([*"abÉ1 \n\t'-_*@`.,<>[]\u00d7😀\u0301", "the", "他们", "喜欢"]),
        max_size=25,
    )
)
def test_word_splitting_matches_textattack(pieces):
    text = "".join(pieces)
    assert [word.text for word in Document((text,)).words] == words_from_text(text)


def test_standard_is_the_default_and_matches_the_command_line(wrapper, tmp_path):
    inputs = ["--model", STORED_VICTIM, "--data", STORED_ROWS, "-n", 3]
    run_dala("attack", *inputs, "--out", tmp_path, "--query-budget", 60, "--no-judge")
    attack, rows = DALA.build(wrapper, query_budget=60), read_results(tmp_path)
    assert "(preset):  standard" in str(attack)
    results = [attack.attack(row["original"]["sentence"], row["label"]) for row in rows]
    assert [result.perturbed_text() for result in results] == [
        (row["adversarial"] or row["original"])["sentence"] for row in rows
    ]
    assert all("[[" in result.__str__(color_method="file") for result in results)
    assert (
        ValidNASR(wrapper).calculate(results)["valid_asr"]
        == read_summary(tmp_path)["valid_asr"]
        > 0
    )


@pytest.mark.parametrize("kind", ["Synonym", "Style", "Phrase", "Typo", "Disguise"])
def test_each_kind_of_edit_is_a_transformation(evade, kind):
    transformation = getattr(textattack_dala, f"{kind}Edits")()
    text = AttackedText("It is a beautiful film.")
    changed = transformation(text, indices_to_modify=[3, 4])
    assert changed
    assert all(edited.text.startswith("It is a") and edited.text != text.text for edited in changed)
    goal = UntargetedClassification(evade.victim, query_budget=30)
    # The clean text, and for the stock search each word's importance, come before any edit.
    for search, ranking_query_count in ((GreedyWordSwapWIR(), 6), (evade.search_method, 1)):
        attack = Attack(goal, [RepeatModification()], transformation, search)
        assert attack.attack(text, 1).num_queries > ranking_query_count


def test_paraphrases_of_the_original_apply_to_an_edited_text(tmp_path):
    text, pairs = "It is a good film.", [["good", "really fine"], ["film", "movie"]]
    write_rows(path := tmp_path / "paraphrases.jsonl", [{"text": text, "substitutions": pairs}])
    transformation = textattack_dala.ParaphraseEdits(path)
    (first,) = transformation(AttackedText(text), indices_to_modify=[3])
    assert [edited.text for edited in transformation(first)] == ["It is a really fine movie."]


def test_the_search_accepts_transformations_that_delete_or_insert_words():
    class KeywordWrapper(ModelWrapper):
        model = None

        def __call__(self, texts):
            return [
                [0.9, 0.1] if re.search("waste|not good", text) else [0.1, 0.9] for text in texts
            ]

    evade = DALA.build(KeywordWrapper(), "evade", edits=["typo"])

    class InsertNot(WordInsertion):
        def _get_new_words(self, text, index):
            return ["not"]

    for transformation, text, label, expected in [
        (WordDeletion(), "A waste of a wonderful cast.", 0, "A of a wonderful cast."),
        (InsertNot(), "The film is good.", 1, "The film is not good."),
    ]:
        attack = Attack(evade.goal_function, [], transformation, evade.search_method)
        assert attack.attack(text, label).perturbed_text() == expected


def test_charmer_keeps_the_best_single_character_edit_of_each_round(evade):
    result = build_charmer_attack(evade.victim, 1).attack(TEXT, 1)
    assert_flipped(result)
    rounds = Levenshtein.distance(TEXT, result.perturbed_text())
    assert 1 <= rounds <= 10
    # For each round: a probe at every position, and two edits for each of 69 characters.
    assert result.num_queries == pytest.approx(rounds * (len(TEXT) + 2 * 69), rel=0.15)


def test_a_row_is_skipped_on_its_prediction_alone(evade):
    assert isinstance(evade.attack(TEXT, 0), SkippedAttackResult)


@pytest.mark.parametrize("stock_search", [False, True])
def test_a_detected_flip_is_still_a_success(wrapper, stock_search):
    from textattack_dala import Detector, fit_detector

    class Unseen(Detector):
        name = "unseen"

        def score(self, readings):
            return [float(text[0] not in clean_rows) for text in readings.texts]

    clean_rows = {row["sentence"]: row["label"] for row in load_demo_reviews()}
    detectors = [fit_detector(Unseen(), wrapper, clean_rows.items())]
    attack = DALA.build(wrapper, "evade", aim=["unseen"], detectors=detectors, query_budget=20)
    if stock_search:
        attack = Attack(attack.goal_function, [], attack.transformation, GreedyWordSwapWIR())
        attack.goal_function.query_budget = 140
    results = [attack.attack(TEXT, 1)]
    assert_flipped(results[0])
    assert NASR(wrapper, detectors=detectors).calculate(results)["nasr"]["unseen"] == 0
    assert DetectionRate(wrapper, detectors=detectors).calculate(results)["dr"]["unseen"] == 1


@pytest.mark.parametrize("stock", ["goal", "transformation", "search", "goal search"])
def test_each_component_mixes_with_stock_ones(evade, stock):
    goal, transformation, search = evade.goal_function, evade.transformation, evade.search_method
    attack = Attack(
        UntargetedClassification(goal.model) if "goal" in stock else goal,
        [RepeatModification()],
        WordSwapNeighboringCharacterSwap(random_one=False) if "transf" in stock else transformation,
        GreedyWordSwapWIR() if "search" in stock else search,
    )
    result = attack.attack(TEXT, 1)
    assert_flipped(result)
    assert result.num_queries == attack.goal_function.num_queries


def test_the_search_honours_stock_constraints_and_budgets(wrapper):
    class WithoutE(Constraint):
        def _check_constraint(self, text, _):
            return all(
                "e" not in text.words[i] for i in text.attack_attrs["newly_modified_indices"]
            )

    constraints = [MaxWordsPerturbed(max_num_words=1), MinWordLength(6), WithoutE(True)]
    attack = DALA.build(wrapper, "evade", constraints=constraints)
    result = attack.attack(TEXT, 1)
    assert_flipped(result)
    before, after = result.original_result.attacked_text, result.perturbed_result.attacked_text
    (index,) = before.all_words_diff(after)
    assert len(before.words[index]) >= 6
    assert "e" not in after.words[index]
    attack.goal_function.query_budget = 1
    result = attack.attack(TEXT, 1)
    assert isinstance(result, FailedAttackResult)
    assert result.num_queries == 1


def test_the_guard_constraint_rejects_a_changed_meaning(evade):
    original = AttackedText("A wonderful film with a great cast.")
    kept, changed = (
        original.replace_words_at_indices(*swaps)
        for swaps in [([2], ["movie"]), ([1, 5], ["dreadful", "bad"])]
    )
    assert LabelGuard(evade.victim)._check_constraint_many([kept, changed], original) == [kept]


def test_a_wrapper_that_returns_only_scores(stored_kit):
    classifier = Classifier.from_pretrained(str(STORED_VICTIM))

    class Scores(ModelWrapper):
        query_count = 0

        def __call__(self, texts):
            self.query_count += len(texts)
            return classifier.compute_logits([(text,) for text in texts]).softmax(dim=1).tolist()

    for kit in (None, stored_kit):
        attack = DALA.build(scores := Scores(), "evade", kit=kit)
        scores.query_count = 0
        result = attack.attack(OrderedDict(sentence=TEXT), 1)
        assert_flipped(result)
        # The success and its original are each confirmed by one more, unbatched query.
        assert scores.query_count == result.num_queries + 2
    assert NASR(scores).calculate([result])["nasr"] == {"msp": None, "md": None, "both": None}


def test_a_surrogate_kit_provides_its_adapter_and_no_threshold(stored_kit, eight_rows, tmp_path):
    inputs = ["--model", save_tiny_model(tmp_path / "victim", "bert"), "--data", eight_rows]
    options = ["--preset", "evade", "--no-judge", "-n", 2, "--query-budget", 6, "--score-only"]
    output = run_dala("attack", *inputs, *options, "--kit", stored_kit, "--out", tmp_path / "run")
    assert "no hidden states: md," in output
    assert "a threshold needs 20 rows: msp" in output


def test_the_hook_adds_rows_to_marked_attacks_only(evade, wrapper, capsys):
    class CustomMetric(textattack.metrics.Metric):
        def __init__(self):
            pass

        def calculate(self, results):
            return len(results)

    rows = textattack.datasets.Dataset([(TEXT, 1)])
    for attack in (attach_summary_metrics(evade, evade.victim), DALA.build(wrapper, "evade")):
        arguments = textattack.AttackArgs(metrics={"CustomMetric": CustomMetric()})
        textattack.Attacker(attack, rows, arguments).attack_dataset()
        output = capsys.readouterr().out
        assert "CustomMetric" in output
        assert ("NASR-both:" in output) == (attack is evade)


def test_a_benchmark_marks_adapted_baselines_and_resumes(stored_kit, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr(recipes, "MASKED_LM", str(ROOT / "tests/format_1/mlm"))
    # Embed only a few words of MiniLM's vocabulary, bypassing the process-wide cache.
    monkeypatch.setattr(neighbours, "get_penn_tags", lambda word: word.startswith("warm"))
    monkeypatch.setattr(recipes, "load_minilm_words", neighbours.MiniLMWords)
    (tmp_path / "synonyms.json").write_text(json.dumps({"warm": ["tepid"], "trusts": ["believes"]}))
    output_directory = tmp_path / "out"
    data = write_rows(tmp_path / "rows.jsonl", load_demo_reviews()[:1])
    command = ["benchmark", "--model", STORED_VICTIM, "--kit", stored_kit, "--data", data]
    command += ["--out", output_directory, "--no-judge"]
    command += ["--query-budget", 40, "--synonyms", tmp_path / "synonyms.json", "--attacks"]
    names = ["evade", "textfooler", "textbugger", "deepwordbug+goal", "bert_attack", "charmer"]
    output = run_dala(*command, *names)
    assert "textfooler (adapted)" in output
    assert "deepwordbug+goal (adapted)" not in output
    assert all(1 < read_results(output_directory / name)[0]["queries"] <= 40 for name in names)
    before = read_results(output_directory / "evade")
    run_dala(*command, "evade", "evade+no-adapter")
    assert read_results(output_directory / "evade") == before
    assert all(
        name in (output_directory / "report.html").read_text()
        for name in [*names, "evade+no-adapter"]
    )


def test_bert_attack_is_unchanged_without_padding_and_limits_its_candidates(tmp_path):
    masked_lm = str(save_tiny_model(tmp_path, "bert", AutoModelForMaskedLM))
    unpadded = UnpaddedMaskedLM("bert-attack", masked_lm, max_candidates=48)
    stock = WordSwapMaskedLM(
        "bert-attack", unpadded._language_model, unpadded._lm_tokenizer, max_candidates=48
    )
    text = AttackedText("a lovely and supercalifragilistic film")
    assert unpadded(text, indices_to_modify=[1]) == stock(text, indices_to_modify=[1]) != []
    assert 0 < len(unpadded(text, indices_to_modify=[3])) <= 48


@pytest.mark.parametrize("zipped", [False, True])
def test_the_stop_word_fallback_never_shadows_installed_data(tmp_path, monkeypatch, zipped):
    def read_stop_words():
        return LazyCorpusLoader("stopwords", WordListCorpusReader, r".*").words("english")

    installed, fallback = tmp_path / "real", tmp_path / "fallback"
    monkeypatch.setattr(nltk_data.nltk.data, "path", [str(installed), str(fallback)])
    monkeypatch.setattr(nltk_data.nltk, "download", lambda *_, **__: False)
    monkeypatch.setattr(nltk_data, "FALLBACK_DIRECTORY", fallback)
    nltk_data.ensure_stop_words()
    assert "whereupon" in read_stop_words()
    directory = (tmp_path if zipped else installed / "corpora") / "stopwords"
    directory.mkdir(parents=True)
    (directory / "english").write_text("the\n")
    if zipped:
        shutil.make_archive(str(installed / "corpora/stopwords"), "zip", tmp_path, "stopwords")
    assert read_stop_words() == ["the"]
    nltk_data.ensure_stop_words()
    assert not list(fallback.glob("corpora/*"))


def test_a_wheel_holds_the_kit_and_the_recipes(tmp_path):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        tmp_path,
        ROOT,
    ]
    subprocess.run(install, check=True)
    command = [sys.executable, "-m", "textattack_dala", "recipe", "baselines"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ, text=True).strip()
    assert output == str(tmp_path / "textattack_dala/recipes/baselines.py")
    for name in (
        output,
        "recipes/dataset.py",
        "demo/kit/manifest.json",
        "demo/reviews.csv",
        "report/templates/report.js",
    ):
        assert (tmp_path / "textattack_dala" / name).is_file()
