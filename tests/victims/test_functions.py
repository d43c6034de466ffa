import math
from pathlib import Path

import numpy as np
import pytest
import torch
import wordfreq
from fakes import compute_spam_margin, generate_messages, predict_spam_label
from helpers import read_results, read_summary, run_dala, write_rows
from servers import get_spam_probability
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from textattack_dala import api
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.victims import FunctionVictim

ROWS = generate_messages(60)
NO_JUDGE = api.Grading(no_judge=True)


def build_function_victim(answer, names=(), **options):
    preview = Preview.from_data(ROWS, api.DataOptions(), names)
    return FunctionVictim(
        "f", lambda texts: list(map(answer, texts)), preview, api.VictimOptions(**options)
    )


def attack_with_typos(model, rows=ROWS, count=8, **options):
    options = {"grading": NO_JUDGE, "rows": api.DataOptions(count=count)} | options
    return api.attack(model, rows, edits=["typo"], **options)


def get_ranked_scores(text):
    pairs = [("ham", 1 - get_spam_probability(text)), ("spam", get_spam_probability(text))]
    return [
        {"label": label, "score": score}
        for label, score in sorted(pairs, key=lambda pair: -pair[1])
    ]


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (lambda text: [1 - get_spam_probability(text), get_spam_probability(text)], {}),
        (lambda text: np.array([-3.0, compute_spam_margin(text) - 3]), {}),
        (lambda text: torch.tensor([0.0, compute_spam_margin(text)]), {}),
        (
            lambda text: {
                "spam": get_spam_probability(text),
                "ham": 1 - get_spam_probability(text),
            },
            {},
        ),
        (get_ranked_scores, {}),
        (lambda text: get_ranked_scores(text)[0], {}),
        (
            lambda text: {
                "labels": ["spam", "ham"],
                "scores": [get_spam_probability(text), 1 - get_spam_probability(text)],
            },
            {},
        ),
        (get_spam_probability, {"positive": "spam"}),
        (compute_spam_margin, {"positive": "spam"}),
        (lambda text: {"rude": 0.9, "spam": get_spam_probability(text)}, {"positive": "SPAM"}),
    ],
)
def test_every_form_of_scores_yields_the_same_probabilities(answer, options):
    texts = [row["text"] for row in ROWS]
    logits = build_function_victim(answer, **options).read([(text,) for text in texts]).logits
    assert logits.softmax(dim=1)[:, 1].tolist() == pytest.approx(
        list(map(get_spam_probability, texts)), abs=1e-3
    )


@pytest.mark.parametrize(
    "answer",
    [
        get_spam_probability,
        get_ranked_scores,
        lambda text: {"rude": 0.9, "spam": get_spam_probability(text)},
    ],
)
def test_the_threshold_determines_the_class(answer):
    victim = build_function_victim(answer, positive="spam", threshold=0.9)
    predictions = victim.read([(row["text"],) for row in ROWS]).predictions
    assert [victim.label_names[guess] == "spam" for guess in predictions] == [
        get_spam_probability(row["text"]) > 0.9 for row in ROWS
    ]


def test_scores_are_probabilities_until_one_is_out_of_range():
    victim = build_function_victim(
        lambda text: {"a": [0.98, 0.01], "b": [-2.0, 2.0]}.get(text, [1.0, 0.0])
    )
    confidence = [victim.read([(text,)]).logits.softmax(dim=1)[0, 0].item() for text in "abc"]
    assert confidence == pytest.approx([0.98 / 0.99, 0.018, 0.7311], abs=1e-3)


@pytest.mark.parametrize(
    ("answer", "options", "message"),
    [
        (get_spam_probability, {}, "one score.*--positive"),
        (
            lambda text: {"rude": 0.9, "spam": get_spam_probability(text)},
            {},
            "--positive: rude, spam",
        ),
        (get_ranked_scores, {"positive": "toxic"}, "are ham, spam"),
        (get_ranked_scores, {"positive": "spam", "threshold": 50}, "must be a probability"),
        (predict_spam_label, {"positive": "spam"}, "no scores"),
        (lambda text: None, {}, "neither a label nor scores"),
        (lambda text: [math.nan, 1.0], {}, "non-finite score"),
        (lambda text: 1 / 0, {}, "raised ZeroDivisionError"),
    ],
)
def test_invalid_answers_and_options_have_specific_errors(answer, options, message):
    with pytest.raises(DalaError, match=message):
        build_function_victim(answer, **options)


def get_top_label(scores):
    label = max(scores, key=scores.get)
    return {"label": label, "score": scores[label]}


TOP_LABEL_MODELS = {
    "one label is always on top": lambda text: {"toxic": get_spam_probability(text), "threat": 0.0},
    "multi-label": lambda text: {"toxic": get_spam_probability(text), "threat": 0.3},
    "three classes": lambda text: {
        "toxic": float(get_spam_probability(text) > 0.5),
        "threat": float("lunch" in text and get_spam_probability(text) <= 0.5),
        "other": 0.6,
    },
}


@pytest.mark.parametrize("positive", ["threat", "banana"])
@pytest.mark.parametrize("names", [(), ("toxic", "threat")])
@pytest.mark.parametrize("model", TOP_LABEL_MODELS)
def test_the_top_score_is_never_attributed_to_another_label(model, names, positive):
    with pytest.raises(DalaError, match=r"every label's score|but the labels of"):
        build_function_victim(
            lambda text: get_top_label(TOP_LABEL_MODELS[model](text)), names, positive=positive
        )


@pytest.mark.parametrize("names", [(), ("ham", "spam")])
@pytest.mark.parametrize(
    "answer",
    [
        lambda text: get_ranked_scores(text)[0],
        lambda text: {"label": "spam", "score": get_spam_probability(text)},
        lambda text: {"label": "LABEL_0", "score": get_spam_probability(text)},
        lambda text: {"spam_probability": get_spam_probability(text)},
        lambda text: {"score": get_spam_probability(text)},
    ],
)
def test_one_score_that_determines_the_positive_probability(answer, names):
    victim = build_function_victim(answer, names, positive="spam")
    logits = victim.read([(row["text"],) for row in ROWS]).logits
    expected = [get_spam_probability(row["text"]) for row in ROWS]
    assert logits.softmax(dim=1)[:, 1].tolist() == pytest.approx(expected, abs=1e-3)


def test_a_later_answer_without_the_positive_score_is_an_error():
    def answer_text(text):
        return {"label": "fraud", "score": 0.9} if text == "rare" else get_ranked_scores(text)[0]

    with pytest.raises(DalaError, match="no score for 'spam'"):
        build_function_victim(answer_text, positive="spam").read([("rare",)])


@pytest.mark.parametrize("row_index", [0, 30])
@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: {"spam": math.nan}, lambda: "ERROR"])
def test_one_failing_row_does_not_stop_the_probing(failure, row_index):
    bad_text = Preview.from_data(ROWS, api.DataOptions()).texts[row_index][0]
    victim = build_function_victim(
        lambda text: failure() if text == bad_text else get_ranked_scores(text)[0]
    )
    assert victim.label_names[:2] == ["ham", "spam"]
    with pytest.raises(DalaError, match="Cannot use f: it "):
        victim.read([(bad_text,)])
    assert victim.read([("prize",), ("dinner",)]).predictions == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(C=20),
        LinearSVC(),
        FixedThresholdClassifier(LogisticRegression(C=20), threshold=0.3),
    ],
)
def test_successes_flip_what_scikit_learn_predicts(classifier):
    model = make_pipeline(TfidfVectorizer(), classifier)
    model.fit([row["text"] for row in ROWS], [row["label"] for row in ROWS])
    run = attack_with_typos(model, target="ham")
    flipped = [record.adversarial["text"] for record in run.records() if record.adversarial]
    assert run.summary.counts.attacked == run.summary.rows == 8
    assert set(model.predict(flipped)) == {"ham"}
    assert run.summary.settings.finding_detectors == ["msp"]
    assert run.summary.nasr["md"] is None


def test_a_label_only_victim_yields_minimal_findings_and_gates_on_valid_asr():
    grading = api.Grading(no_judge=True, gate=api.Gate(0.5))
    run = attack_with_typos(
        lambda texts: list(map(predict_spam_label, texts)), target="ham", grading=grading
    )
    assert (run.summary.valid_asr, run.summary.valid_nasr) == (1, None)
    assert run.gate_failure.startswith("valid_asr is 100.0%")
    for finding in run.findings():
        original, edited = finding.original["text"], finding.adversarial["text"]
        assert predict_spam_label(edited) == "ham"
        for edit in finding.edits:  # Every edit is necessary.
            assert predict_spam_label(f"{edited} {original[edit.start : edit.end]}") == "spam"


def test_a_class_unseen_during_probing_counts_as_a_flip():
    def classify_intents(texts):
        return [
            "billing" if "invoice" in text else "rare" if "inv" in text else "chat"
            for text in texts
        ]

    run = attack_with_typos(
        classify_intents, [{"text": "please send the invoice", "label": "billing"}]
    )
    assert run.summary.settings.label_names == ["billing", "chat", "(another class)"]
    assert run.summary.asr == 1
    with pytest.raises(DalaError, match="--label-map"):
        attack_with_typos(classify_intents, [{"text": "please send the invoice", "label": "money"}])


def test_label_names_rename_the_victims_classes():
    grading = api.Grading(no_judge=True, label_names=["wanted", "unwanted"])
    run = attack_with_typos(
        lambda texts: list(map(predict_spam_label, texts)), count=2, grading=grading
    )
    assert run.summary.settings.label_names == ["wanted", "unwanted"]
    assert run.summary.clean_accuracy == 1


@pytest.mark.parametrize("misspelling", ["ham.", "\uff48am"])
def test_a_misspelled_label_is_no_new_class(misspelling):
    rows = [{"text": "dinner today", "label": misspelling}, *ROWS[:5]]
    with pytest.raises(DalaError, match="Row 1"):
        attack_with_typos(lambda texts: list(map(predict_spam_label, texts)), rows)


@pytest.fixture
def spam_filter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("rows.jsonl"), ROWS)
    Path("sibling.py").write_text("from fakes import compute_spam_margin")
    Path("filter.py").write_text(
        "from sibling import compute_spam_margin\n"
        "def scores(texts): return [{'ham': 0.0, 'spam': compute_spam_margin(t)} for t in texts]"
    )
    return ["--model", "filter.py:scores", "--no-judge"]


@pytest.mark.slow
def test_attack_without_a_kit_or_an_output_directory(spam_filter):
    command = ["attack", *spam_filter, "--data", "rows.jsonl", "--edits", "typo", "-n", 6]
    output = run_dala(*command)
    assert "no adapter" in output
    assert "set on 60 rows of this data" in output
    (run,) = Path("dala-runs").iterdir()
    before = read_summary(run)
    assert "--model" in run_dala("score", run, "--no-judge", code=2)  # A run never runs code.
    run_dala("score", run, *spam_filter)
    assert read_summary(run)["settings"]["detectors"] == before["settings"]["detectors"]
    assert read_summary(run)["valid_nasr"] == before["valid_nasr"] > 0
    Path("filter.py").write_text(Path("filter.py").read_text().replace("0.0", "0.5"))
    assert "or its answers" in run_dala(*command, "--out", run, code=2)


def test_a_header_of_unknown_names(spam_filter):
    Path("rows.csv").write_text("v1,v2\n" + "".join(f"{r['label']},{r['text']}\n" for r in ROWS))
    command = ["attack", *spam_filter, "--data", "rows.csv", "--edits", "typo", "-n", 1]
    assert "text from 'v2', labels from 'v1'" in run_dala(*command)


def test_one_text_has_detection_unknown(spam_filter):
    output = run_dala("attack", *spam_filter, "--text", "your prize today", "--edits", "typo")
    assert "spam -> ham, detection unknown, meaning kept" in output
    assert "no kit" in run_dala("attack", *spam_filter, "--text", "a", "--preset", "paper", code=2)


def test_external_results_are_scored_with_no_kit(spam_filter):
    claims = [("your prize", "your przie"), ("your prize", "yuor prize")]
    write_rows(
        Path("log.jsonl"),
        [
            {"original": original, "adversarial": adversarial, "label": "spam"}
            for original, adversarial in claims
        ],
    )
    run_dala("score", "log.jsonl", *spam_filter, "--out", "theirs")
    assert [row["status"] for row in read_results(Path("theirs"))] == ["succeeded", "failed"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("none.py:f", "file that exists"),
        ("filter.py:f", "no 'f'"),
        ("filter.py", "filter.py:predict"),
    ],
)
def test_a_wrong_name_is_explained(spam_filter, model, message):
    assert message in run_dala("attack", "--model", model, "--text", "a", code=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "text", "word"),
    [
        ("id", "makanan di Bandung ini sangat mengecewakan", "mengecewakan"),
        ("ru", "этот фильм просто ужасный", "ужасный"),
    ],
)
def test_typos_in_another_language(language, text, word):
    def predict_labels(texts):
        return [int(word in candidate) for candidate in texts]

    with pytest.raises(DalaError, match="--language"):
        api.attack(predict_labels, text=text, grading=NO_JUDGE)
    grading = api.Grading(no_judge=True, language=language)
    (finding,) = api.attack(predict_labels, text=text, grading=grading).findings()
    (edit,) = finding.edits
    assert (text[edit.start : edit.end], edit.kind) == (word, "typo")
    assert wordfreq.word_frequency(edit.replacement, language) == 0
    with pytest.raises(DalaError, match="phrase edits are English"):
        api.attack(predict_labels, text=text, edits=["phrase"], grading=grading)


def test_a_retrained_function_cannot_resume_its_old_run(tmp_path):
    spam_words = ["prize", "winner", "claim", "money"]

    def predict_labels(texts):
        return ["spam" if any(word in text for word in spam_words) else "ham" for text in texts]

    rows = [{"text": f"a lovely prize {word}", "label": "spam"} for word in ("today", "here")]
    options = {"out": tmp_path, "edits": ["typo"], "grading": api.Grading(no_judge=True)}
    records = list(api.attack(predict_labels, rows, **options).records())
    assert api.attack(predict_labels, rows, **options).summary.valid_asr == 1
    spam_words += [record.adversarial["text"] for record in records]
    with pytest.raises(DalaError, match="the model has changed"):
        api.attack(predict_labels, rows, **options)
