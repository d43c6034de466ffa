from dataclasses import replace

import pytest
import torch
from fakes import SPAM_WORDS, BagOfWords, build_confidence_detector, generate_messages

from textattack_dala import api
from textattack_dala.detectors import Mahalanobis
from textattack_dala.detectors.cross_fitted import calibrate_with_cross_fitting
from textattack_dala.evaluation.metrics import summarise_records
from textattack_dala.inference.readings import Readings
from textattack_dala.kit import Kit
from textattack_dala.kit.kit import build_detector_parts
from textattack_dala.kit.lookup import find_kit

VICTIM = BagOfWords(SPAM_WORDS, bias=-1.2, label_names=("ham", "spam"))
GATED = api.Grading(no_judge=True, gate=api.Gate(0.2))


def test_a_row_that_set_the_threshold_is_scored_like_a_new_one():
    features = torch.randn(400, 150, generator=torch.Generator().manual_seed(0))
    readings = Readings([(str(index),) for index in range(400)], features[:, :2], features)
    fitted, new = readings.select_rows(range(100)), readings.select_rows(range(100, 400))
    detector = calibrate_with_cross_fitting(Mahalanobis(), fitted, torch.zeros(100).long(), 0.1)
    assert (
        detector.compute_scores(new) > detector.threshold
    ).float().mean().item() == pytest.approx(0.1, abs=0.08)
    assert detector.compute_scores(fitted).mean().item() == pytest.approx(
        detector.compute_scores(new).mean().item(), rel=0.03
    )


def save_kit(directory, parts, **manifest):
    Kit.create_empty_kit(VICTIM).copy_with_parts(parts, **manifest).save_to_directory(directory)
    return directory


@pytest.mark.parametrize("fingerprint", [VICTIM.fingerprint, "surrogate"])
@pytest.mark.parametrize("count", [10, 60])
def test_a_threshold_that_flags_every_row_cannot_pass_the_gate(tmp_path, fingerprint, count):
    kit = save_kit(
        tmp_path, build_detector_parts([build_confidence_detector(20.0)]), fingerprint=fingerprint
    )
    options = {"edits": ["typo"], "adapter": False, "aim": ["msp"], "target": "ham"}
    run = api.attack(VICTIM, generate_messages(count), kit=kit, grading=GATED, **options)
    assert run.summary.headline == ("valid_asr" if count == 10 else "valid_nasr")
    assert run.gate_failure.startswith(f"{run.summary.headline} is ")
    rate = run.summary.false_alarm_rate["msp"]
    assert rate is None if count == 10 else rate < 0.1


def test_false_alarms_observed_in_the_run_change_the_headline():
    run = api.attack(
        VICTIM, generate_messages(30), edits=["typo"], aim=["msp"], target="ham", grading=GATED
    )
    flagged = [
        record.model_copy(update={"flagged": {**record.flagged, "original": ["msp"]}})
        for record in run.records()
    ]
    assert run.summary.headline == "valid_nasr"
    noisy = summarise_records(flagged, run.summary.settings)
    assert noisy.headline == "valid_asr"
    assert api.Gate(1.0).find_failure(noisy) is None
    assert "msp flagged far more" in api.Gate(1.0, "valid_nasr").find_failure(noisy)


def test_surrogate_classes_are_matched_by_name(tmp_path):
    parts = {"aligned": {"lora_gates": torch.tensor([[1.0], [2.0], [6.0]])}}
    kit = save_kit(tmp_path, parts, fingerprint="other", label_names=["SPAM", "eggs", "ham"])
    assert find_kit(VICTIM, kit).parts["aligned"]["lora_gates"].tolist() == [[6.0], [1.0]]
    with pytest.raises(ValueError, match="is for the classes"):
        find_kit(BagOfWords({}, label_names=("a", "b")), kit)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("label_column", ["label", "none"])
def test_count_excludes_the_rows_of_the_target_class(shuffle, label_column):
    rows = api.DataOptions(label_column=label_column, count=5, shuffle=shuffle)
    grading = replace(GATED, gate=api.Gate())
    run = api.attack(
        VICTIM, generate_messages(60), edits=["typo"], target="spam", rows=rows, grading=grading
    )
    assert [record.label for record in run.records()] == [0] * 5
