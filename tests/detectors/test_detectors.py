import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from scipy.special import logsumexp, softmax
from sklearn.covariance import LedoitWolf
from sklearn.neighbors import NearestNeighbors
from transformers import AutoModelForCausalLM, AutoTokenizer

from textattack_dala.detectors import DEFAULT_DETECTOR_CLASSES, Readings, calibrate_detector
from textattack_dala.domain.errors import DalaError


def sample_readings(row_count, seed, feature_count=48):
    """Return three classes of features that are rank-deficient by one, like LayerNorm outputs."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(row_count) % 3
    features = torch.randn(row_count, feature_count, generator=generator) * torch.linspace(
        0.3, 2, feature_count
    )
    features[:, 0] += 3 * labels
    logits = 3 * torch.randn(row_count, 3, generator=generator)
    return Readings([("",)] * row_count, logits, features - features.mean(1, keepdim=True)), labels


def compute_scores(name):
    detector = DEFAULT_DETECTOR_CLASSES[name]()
    detector.fit(*sample_readings(300, 0))
    return detector.score(sample_readings(20, 1)[0]).numpy()


def compute_scipy_distances(by_class):
    train, labels = sample_readings(300, 0)
    features, groups = train.features.double().numpy(), labels.numpy() * by_class
    means = np.stack([features[groups == group].mean(0) for group in np.unique(groups)])
    precision = LedoitWolf().fit(features - means[groups]).precision_
    test_features = sample_readings(20, 1)[0].features.numpy()
    return np.array([min(mahalanobis(x, mean, precision) for mean in means) for x in test_features])


def test_distances_match_scipy():
    assert compute_scores("md") == pytest.approx(compute_scipy_distances(False), rel=1e-4)
    assert compute_scores("class_md") == pytest.approx(compute_scipy_distances(True), rel=1e-4)
    relative = compute_scipy_distances(True) ** 2 - compute_scipy_distances(False) ** 2
    assert compute_scores("relative_md") == pytest.approx(relative, abs=1e-2)


def test_confidence_matches_scipy():
    logits = sample_readings(20, 1)[0].logits.numpy()
    assert compute_scores("msp") == pytest.approx(-softmax(logits, axis=1).max(1), rel=1e-5)
    assert compute_scores("energy") == pytest.approx(-logsumexp(logits, axis=1), rel=1e-5)


def test_neighbours_match_scikit_learn():
    train, test = (
        torch.nn.functional.normalize(sample_readings(*arguments)[0].features)
        for arguments in [(300, 0), (20, 1)]
    )
    expected = NearestNeighbors(n_neighbors=10).fit(train).kneighbors(test)[0][:, -1]
    assert compute_scores("knn") == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_perplexity_matches_the_language_model_loss():
    texts = [("A short film.",), ("Purple of the seven walking and and table, it seems to me.",)]
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    ids = [
        tokenizer(tokenizer.bos_token + text, return_tensors="pt").input_ids for (text,) in texts
    ]
    scores = DEFAULT_DETECTOR_CLASSES["perplexity"]().score(
        Readings(texts, torch.zeros(2, 2), torch.zeros(2, 2))
    )
    assert scores.tolist() == pytest.approx([model(x, labels=x).loss.item() for x in ids], abs=0.06)


@pytest.mark.parametrize("row_count", [400, 4000])
def test_thresholds_hold_on_fresh_rows(row_count):
    detector = calibrate_detector(
        DEFAULT_DETECTOR_CLASSES["md"](),
        *sample_readings(row_count, 0, feature_count=100),
        false_alarm_rate=0.05,
    )
    fresh_scores = detector.compute_scores(sample_readings(4000, 1, feature_count=100)[0])
    assert 0.02 < (fresh_scores > detector.threshold).float().mean() < 0.08


def test_the_search_threshold_is_below_thresholds_calibrated_on_other_rows():
    calibrated = calibrate_detector(DEFAULT_DETECTOR_CLASSES["md"](), *sample_readings(4000, 0))
    other_thresholds = [
        calibrate_detector(DEFAULT_DETECTOR_CLASSES["md"](), *sample_readings(4000, seed)).threshold
        for seed in range(1, 6)
    ]
    assert calibrated.search_threshold < min(other_thresholds)


def test_too_few_rows_are_refused():
    with pytest.raises(DalaError, match="at least 20"):
        calibrate_detector(DEFAULT_DETECTOR_CLASSES["md"](), *sample_readings(5, 0))
