import json
import shutil

import pytest
import torch
import transformers
from hardening_fakes import ROWS, build_edit_sampler
from helpers import (
    ROBERTA,
    ROOT,
    UNCASED,
    predict_with_transformers,
    read_results,
    read_summary,
    run_dala,
    save_tiny_model,
    write_rows,
)
from safetensors.torch import load_file

from textattack_dala import api
from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.classifier import Classifier
from textattack_dala.training.hardening import examples, stages, typo_tokenizer
from textattack_dala.training.hardening.alignment import align_tokens
from textattack_dala.training.hardening.objective import (
    ConsistencyObjective,
    HardeningObjective,
    SpellingObjective,
    compute_sensitivity_matrix,
)

pytestmark = pytest.mark.slow
STORED = ROOT / "tests/format_1"
LABEL_NAMES = ("one", "two", "three")


def load_weights(directory):
    return load_file(directory / "model.safetensors")


def build_arguments(directory, output_directory):
    return [
        *(
            "harden",
            "--model",
            directory / "victim",
            "--out",
            output_directory,
            "--kit",
            directory / "kit",
        ),
        *("--train", directory / "train.jsonl", "--test", directory / "test.jsonl", "-n", 8),
        *("--edits", "phrase,typo", "--no-judge", "--query-budget", 20, "--withheld-share", 0.5),
        *("--perturbations", "typo,misspelling,phrase", "--scan-rows", 10),
        *("--effort", 0.01, "--kit-effort", 0.001, "--masked-lm", STORED / "mlm"),
    ]


@pytest.fixture(scope="module", autouse=True)
def small_batches(stored_victim):
    """Run several steps per stage, each with a checkpoint, and stub distillation and plots."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "SPELLING_BATCH_TOKENS", 50)
        patch.setattr(stages, "CONSISTENCY_BATCH_TOKENS", 50)
        patch.setattr(stages, "CHECKPOINT_COUNT", 100)
        patch.setattr("textattack_dala.training.distil.STEPS", 3)
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        yield


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    """Harden on pairs in three classes, with the kit's label map. Two rows are in both files."""
    directory = tmp_path_factory.mktemp("harden")
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(
        STORED / "victim", num_labels=3, initializer_range=0.5
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    model.save_pretrained(shutil.copytree(STORED / "victim", directory / "victim"))
    sentences = [text[0] for text, _ in ROWS]
    texts = list(zip(sentences, sentences[::-1], strict=True))
    labels = predict_with_transformers(directory / "victim", texts)
    rows = [
        {"premise": first, "hypothesis": second, "label": LABEL_NAMES[label]}
        for (first, second), label in zip(texts, labels, strict=True)
    ]
    copies = [rows[0], rows[11] | {"premise": rows[11]["premise"].upper() + " "}]
    write_rows(directory / "test.jsonl", rows[:12])
    write_rows(directory / "train.jsonl", rows[12:] + copies)
    run_dala(
        *("fit", "--model", directory / "victim", "--train", directory / "train.jsonl"),
        *("--out", directory / "kit", "--masked-lm", STORED / "mlm", "--effort", 0.001),
        *("--label-map", "one=0,two=1,three=2"),
    )
    output = run_dala(*build_arguments(directory, directory / "out"))
    return directory, output, texts[:12], labels[:12]


def test_the_comparison_table_matches_plain_transformers(hardened):
    directory, output, texts, labels = hardened
    output_directory = directory / "out"
    stored = json.loads((output_directory / "harden.json").read_text())
    assert (stored["dropped_test_rows"], stored["training_rows"]) == (2, 24)
    assert (stored["test_rows"], stored["accuracy_rows"]) == (8, 12)
    old_findings = [row for row in read_results(output_directory / "before") if row["valid"]]
    models = {
        "before": directory / "victim",
        "control": output_directory / "control/model",
        "after": output_directory / "model",
    }
    for name, model in models.items():
        is_correct = [
            prediction == label
            for prediction, label in zip(
                predict_with_transformers(model, texts), labels, strict=True
            )
        ]
        predictions = predict_with_transformers(
            model, [tuple(row["adversarial"].values()) for row in old_findings]
        )
        is_fixed = [
            is_correct[row["index"]] and prediction == row["label"]
            for prediction, row in zip(predictions, old_findings, strict=True)
        ]
        assert stored[name]["clean_accuracy"]["value"] == sum(is_correct) / 12
        assert stored[name]["old_findings_fixed"]["value"] == sum(is_fixed) / len(old_findings)
        assert (
            stored[name]["valid_nasr"]["value"]
            == read_summary(output_directory / name)["valid_nasr"]
        )
        scan = read_summary(output_directory / "scans" / name)
        assert stored[name]["flip_rates"] == {
            kind: {"value": rates["flip_rate"], "interval": rates["interval"]}
            for kind, rates in scan["perturbations"].items()
        }
        assert f"{sum(is_fixed) / len(old_findings):.1%}" in output
    titles = ["Flips: typo", "phrase, withheld", "bugs gone", "Clean accuracy", "within 1 edit"]
    assert sorted(titles, key=output.index) == titles
    scanned_training_texts = {
        tuple(row["original"].values()) for row in read_results(output_directory / "scans/training")
    }
    assert len(scanned_training_texts) == 10 and scanned_training_texts.isdisjoint(texts)
    manifests = [
        json.loads((output_directory / name / "kit/manifest.json").read_text()) for name in models
    ]
    assert manifests[0]["settings"] == manifests[1]["settings"] == manifests[2]["settings"]
    assert len({manifest["fingerprint"] for manifest in manifests}) == 3
    assert not (output_directory / "unfinished").exists()


def test_an_interrupted_run_resumes_to_the_same_model_without_withheld_data(
    hardened, tmp_path, monkeypatch
):
    directory, _, texts, _ = hardened
    output_directory, forward, batches = tmp_path / "out", HardeningObjective.forward, []
    for name in ("before", "scans/before", "scans/training"):
        shutil.copytree(directory / "out" / name, output_directory / name)
    shutil.copy(directory / "out/settings.json", output_directory)
    stored = json.loads((directory / "out/harden.json").read_text())
    step_count = stored["training"]["steps"]
    assert step_count > 6
    objectives = []

    def forward_with_interrupts(self, indexes):
        batches.append([self.examples[index] for index in indexes])
        objectives.append(type(self))
        # Within the first stage, and within the last.
        if len(batches) == 2 or objectives.count(ConsistencyObjective) == 2 * step_count - 1:
            raise KeyboardInterrupt
        return forward(self, indexes)

    monkeypatch.setattr(HardeningObjective, "forward", forward_with_interrupts)
    for code in (130, 130, 0):
        run_dala(*build_arguments(directory, output_directory), code=code)
    assert len(batches) == objectives.count(SpellingObjective) + 2 * step_count + 1
    for name in ("model", "control/model"):
        torch.testing.assert_close(
            load_weights(output_directory / name), load_weights(directory / "out" / name)
        )
    assert json.loads((output_directory / "harden.json").read_text()) == stored

    edits = [edit for batch in batches for example in batch for edit in example.edits]
    phrases = {edit.replacement.strip(" .,:").lower() for edit in edits if edit.kind == "phrase"}
    assert phrases and phrases.isdisjoint(stored["withheld_phrases"])
    assert {example.text for batch in batches for example in batch}.isdisjoint(texts)
    assert (
        sum(not any(example.edits for example in batch) for batch in batches) >= step_count
    )  # The control's.
    assert "`consistency` was" in run_dala(
        *build_arguments(directory, output_directory), "--consistency", 5, code=2
    )


def test_invalid_inputs_are_rejected(hardened, tmp_path):
    directory = hardened[0]
    data = directory / "train.jsonl", directory / "test.jsonl"
    for model in ("model.py:predict", "http://localhost/predict", len):
        with pytest.raises(DalaError, match="needs a transformers classifier"):
            api.harden(model, *data, out=tmp_path / "out")
    config = transformers.AutoConfig.from_pretrained(directory / "victim")
    config.problem_type = "multi_label_classification"
    config.save_pretrained(shutil.copytree(directory / "victim", tmp_path / "multi"))
    with pytest.raises(DalaError, match="picks one class"):
        api.harden(tmp_path / "multi", *data, out=tmp_path / "out")
    arguments = build_arguments(directory, tmp_path / "out")
    assert "not also test rows" in run_dala(*arguments, "--train", data[1], code=2)
    assert "needs labelled rows" in run_dala(*arguments, "--label-column", "none", code=2)
    assert "above zero" in run_dala(*arguments, "--effort", 0, code=2)
    assert "scan_rows must be" in run_dala(*arguments, "--scan-rows", 0, code=2)
    assert not (tmp_path / "out").exists()
    assert "already holds other files" in run_dala(*build_arguments(directory, directory), code=2)


def test_correct_typos_changes_only_the_tokenizer_of_the_hardened_model(
    hardened, tmp_path, monkeypatch
):
    directory, output, *_ = hardened
    monkeypatch.setattr(typo_tokenizer, "COMMON_WORD_COUNT", 50)
    monkeypatch.setattr(typo_tokenizer, "_list_dictionary_words", lambda _: ["the", "with"])
    arguments = [*build_arguments(directory, tmp_path / "out"), "--correct-typos"]
    assert "needs a dictionary" in run_dala(*arguments, "--language", "sw", code=2)
    for name in ("before", "scans/before", "scans/training"):
        shutil.copytree(directory / "out" / name, tmp_path / "out" / name)
    settings = json.loads((directory / "out/settings.json").read_text())
    (tmp_path / "out/settings.json").write_text(json.dumps(settings | {"correct_typos": True}))
    assert "partly circular" in run_dala(*arguments) and "circular" not in output
    models = directory / "out/model", tmp_path / "out/model"
    torch.testing.assert_close(*map(load_weights, models))
    plain, corrected = map(transformers.AutoTokenizer.from_pretrained, models)
    assert corrected("wiht") == plain("with") != plain("wiht")


@pytest.mark.parametrize("vocabulary", [UNCASED, ROBERTA])
def test_the_tokens_of_a_typo_align_with_its_word(vocabulary):
    tokenizer = transformers.AutoTokenizer.from_pretrained(vocabulary)
    text = ("it was a wonderful film", "a dull story")
    edits = [
        Edit(0, 0, 0, "frankly, ", "phrase"),
        Edit(0, 9, 18, "wnoderfull", "typo"),
        Edit(1, 2, 6, "dlul", "typo"),
    ]
    original, edited = (
        tokenizer(*columns).encodings[0] for columns in (text, apply_edits(text, edits))
    )
    aligned_text = {}
    for token, original_token in align_tokens(original, edited, edits):
        aligned_text[original_token] = aligned_text.get(original_token, "") + edited.tokens[
            token
        ].strip("#Ġ")
    typos = {"wonderful": "wnoderfull", "dull": "dlul"}
    words = [token.strip("Ġ") for token in original.tokens]
    assert [aligned_text[index] for index in range(len(words))] == [
        typos.get(word, word) for word in words
    ]


def test_the_consistency_loss_matches_its_formula(tmp_path):
    victim = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert")))
    batch = [
        examples.TrainingExample(("a dull story",), 0, (Edit(0, 0, 0, "well, ", "phrase"),)),
        examples.TrainingExample(("a good film",), None, (Edit(0, 2, 6, "godo", "typo"),)),
    ]
    clean = victim.compute_logits([example.text for example in batch]).double()
    edited = victim.compute_logits([example.edited_text for example in batch]).double()
    p, q = (clean / 2).softmax(dim=1), (edited / 2).softmax(dim=1)
    distances = 2 * ((p - q) * (p / q).log()).sum(dim=1)
    distances += (edited - clean).var(dim=1) / clean.var(dim=1).mean()
    losses = ConsistencyObjective(victim, victim, batch, 0.5)(range(2))
    expected = 0.5 * (12 * distances[0] + 1.2 * distances[1]) / 2
    assert losses["consistency"].item() == pytest.approx(expected.item(), rel=0.01)
    assert losses["victim"].item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("family", "mode"),
    [("bert", "spelling"), ("gpt2", "lora"), ("t5", "full"), ("xlnet", "spelling")],
)
def test_a_stage_lowers_its_loss_and_changes_only_its_trainable_weights(family, mode, tmp_path):
    victim = Classifier.from_pretrained(str(save_tiny_model(tmp_path / "victim", family)))
    settings = api.HardenSettings(lora=mode == "lora", learning_rate=1e-3)
    source = examples.generate_consistency_examples(ROWS[:4], build_edit_sampler(), 0)
    batch = [next(source) for _ in range(4)]
    sensitivity = compute_sensitivity_matrix(victim, ROWS[:4]) if mode == "spelling" else None
    stage = stages.Stage("", batch, [range(4)] * 6, sensitivity)
    stage.train_model(victim.name, tmp_path / "out", victim, settings, False)

    def compute_loss(model):
        objective_class, parameter = (
            (SpellingObjective, sensitivity) if mode == "spelling" else (ConsistencyObjective, 1.0)
        )
        return objective_class(model, victim, batch, parameter)(range(4))["loss"]

    assert compute_loss(Classifier.from_pretrained(str(tmp_path / "out"))) < compute_loss(victim)
    old, new = load_weights(tmp_path / "victim"), load_weights(tmp_path / "out")
    changed = [name for name in old if not old[name].equal(new[name])]
    assert any(".1." in name for name in changed) == (mode != "spelling")
    assert any(word in name for name in changed for word in ("word_emb", "wte", "shared")) == (
        mode != "lora"
    )
