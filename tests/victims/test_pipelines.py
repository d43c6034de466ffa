"""transformers pipelines as victims. The oracle is the pipeline or the model, called directly."""

import pytest
import torch
import transformers
from helpers import load_demo_reviews, save_tiny_model
from servers import open_test_victim

from textattack_dala import api
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.victims.factory import open_victim

pytestmark = [pytest.mark.both_environments, pytest.mark.slow]
SENTENCES = [row["sentence"] for row in load_demo_reviews()[:5]]
TEXTS = [(sentence,) for sentence in SENTENCES]
LABELS = {0: "toxic", 1: "threat", 2: "insult"}
MULTI_LABEL = {"id2label": LABELS, "problem_type": "multi_label_classification"}
NLI = {"label2id": {"contradiction": 0, "neutral": 1, "entailment": 2}}
NLI["id2label"] = {index: label for label, index in NLI["label2id"].items()}


def build_pipeline(directory, config, task="text-classification", **arguments):
    return transformers.pipeline(
        task, str(save_tiny_model(directory, "bert", **config)), **arguments
    )


@torch.no_grad()
def compute_logits(pipeline, texts, max_length=512):
    options = {"truncation": True, "max_length": max_length, "return_tensors": "pt"}
    encoded = (pipeline.tokenizer(*text, **options).to(pipeline.device) for text in texts)
    return torch.cat([pipeline.model(**inputs).logits for inputs in encoded]).cpu()


def read_probabilities(victim, texts=TEXTS):
    return victim.read(texts).logits.softmax(dim=1)


@pytest.mark.parametrize(
    ("config", "arguments", "activation"),
    [
        (MULTI_LABEL, {}, torch.sigmoid),
        (MULTI_LABEL, {"top_k": 1}, torch.sigmoid),
        (MULTI_LABEL, {"function_to_apply": "none"}, torch.sigmoid),
        ({"id2label": LABELS}, {"function_to_apply": "sigmoid"}, torch.sigmoid),
        ({"id2label": LABELS}, {}, lambda logits: logits.softmax(dim=1)),
    ],
)
def test_the_positive_label_has_its_pipeline_score(tmp_path, config, arguments, activation):
    pipeline = build_pipeline(tmp_path, config, **arguments)
    expected = activation(compute_logits(pipeline, TEXTS))
    for index, label in LABELS.items():
        victim = open_test_victim(pipeline, label_names=(), positive=label)
        assert read_probabilities(victim)[:, 1].allclose(expected[:, index], atol=1e-4)
    with pytest.raises(DalaError, match="are toxic, threat, insult"):
        open_test_victim(pipeline, label_names=(), positive="banana")


def test_a_multi_label_pipeline_needs_a_positive_label(tmp_path):
    with pytest.raises(DalaError, match="multi-label"):
        open_test_victim(build_pipeline(tmp_path, MULTI_LABEL))


def test_a_regression_threshold_is_the_output_itself(tmp_path):
    pipeline = build_pipeline(tmp_path, {"id2label": {0: "toxic"}, "problem_type": "regression"})
    outputs = compute_logits(pipeline, TEXTS)[:, 0]
    threshold = outputs.mean().item()
    victim = open_test_victim(pipeline, positive="toxic", threshold=threshold)
    assert victim.read(TEXTS).predictions == (outputs > threshold).int().tolist()
    with pytest.raises(DalaError, match="only for 'toxic'"):
        open_test_victim(pipeline, positive="banana")


@pytest.mark.parametrize(
    ("texts", "arguments"),
    [
        (list(zip(SENTENCES, SENTENCES[::-1], strict=True)), {}),
        ([("a dull film " * 300,)], {}),
        (TEXTS, {"truncation": True, "max_length": 6}),
    ],
    ids=["pairs", "long", "custom truncation"],
)
def test_pairs_and_long_texts(tmp_path, texts, arguments):
    pipeline = build_pipeline(tmp_path, {"id2label": LABELS}, **arguments)
    victim = open_test_victim(pipeline, ("a", "b")[: len(texts[0])], label_names=())
    expected = compute_logits(pipeline, texts, arguments.get("max_length", 512)).softmax(dim=1)
    assert victim.label_names == list(LABELS.values())
    assert read_probabilities(victim, texts).allclose(expected, atol=1e-4)


@pytest.mark.parametrize("task", ["text-classification", "zero-shot-classification"])
def test_the_truncated_part_of_a_text_is_known(tmp_path, task):
    pipeline = build_pipeline(tmp_path, NLI, task)
    victim = open_test_victim(pipeline, label_names=["good", "bad"])
    hypothesis_tokens = 6 if task.startswith("zero") else 0  # "This example is good." and [SEP].
    (span,) = victim.get_visible_spans(("film " * 600,))
    assert span.end == len("film ") * (510 - hypothesis_tokens) - 1
    assert victim.get_visible_spans(("a film",))[0].end == len("a film")


def test_a_stored_run_of_top_labels_still_identifies_its_pipeline(tmp_path):
    pipeline = build_pipeline(tmp_path, {"id2label": {0: "spam", 1: "ham"}})

    def predict_top_label(texts):
        return pipeline(texts)

    predict_top_label.__name__ = type(pipeline).__name__
    stored_classes = ["ham", "spam", "(another class)"]
    preview = Preview(["text"], classes=stored_classes)
    victim = open_victim(pipeline, api.VictimOptions(), lambda: preview)
    assert (
        victim.fingerprint
        == open_test_victim(predict_top_label, label_names=("spam", "ham")).fingerprint
    )
    predictions = [stored_classes[index] for index in victim.read(TEXTS).predictions]
    assert predictions == [output["label"] for output in pipeline(SENTENCES)]


def test_a_pipeline_of_another_task_is_refused(tmp_path):
    model = save_tiny_model(tmp_path, "bert", transformers.AutoModelForTokenClassification)
    with pytest.raises(DalaError, match="is a TokenClassificationPipeline"):
        open_test_victim(transformers.pipeline("token-classification", str(model)))


def test_a_zero_shot_pipeline_takes_the_label_names(tmp_path):
    pipeline, names = build_pipeline(tmp_path, NLI, "zero-shot-classification"), ["good", "bad"]
    victim = open_test_victim(pipeline, label_names=names)
    for sentence, probabilities in zip(SENTENCES, read_probabilities(victim), strict=True):
        output = pipeline(sentence, names)
        expected = [output["scores"][output["labels"].index(name)] for name in names]
        assert probabilities.tolist() == pytest.approx(expected, abs=1e-4)
    with pytest.raises(DalaError, match=r"zero-shot.*--label-names"):
        open_test_victim(pipeline, label_names=())
    grading = api.Grading(no_judge=True, label_names=names)
    run = api.attack(pipeline, text=SENTENCES[0], edits=["typo"], query_budget=8, grading=grading)
    assert (run.summary.counts.attacked, run.summary.settings.label_names) == (1, names)


def test_a_zero_shot_pipeline_keeps_its_settings(tmp_path):
    settings = {"candidate_labels": ["a joke", "a threat", "news"], "multi_label": True}
    pipeline = build_pipeline(
        tmp_path, NLI, "zero-shot-classification", hypothesis_template="It is {}.", **settings
    )
    victim = open_test_victim(pipeline, label_names=(), positive="a threat")
    expected = [
        output["scores"][output["labels"].index("a threat")] for output in pipeline(SENTENCES)
    ]
    assert read_probabilities(victim)[:, 1].tolist() == pytest.approx(expected, abs=1e-4)
