import subprocess
import sys

import numpy as np
import pytest
import torch
from fakes import SPAM_WORDS, BagOfWords, generate_messages, run_fake_search
from helpers import run_dala
from scipy.stats import multivariate_normal
from sklearn.covariance import MinCovDet
from sklearn.decomposition import KernelPCA

from textattack_dala import api
from textattack_dala.defences.normalised import get_normaliser
from textattack_dala.detectors import OPTIONAL_DETECTOR_CLASSES, CalibratedDetector
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.inference.predictions import build_one_hot_logits
from textattack_dala.inference.readings import Readings
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.search.settings import build_search_settings

ROWS = generate_messages(60)
NO_JUDGE = api.Grading(no_judge=True)


def build_spam_filter():
    return BagOfWords(SPAM_WORDS, bias=-1.2, label_names=("ham", "spam"))


def run_attack(model, **options):
    options = {"grading": NO_JUDGE, "rows": api.DataOptions(count=8), "edits": ["typo"]} | options
    return api.attack(model, ROWS, target="ham", **options)


def test_rde_is_scikit_learns_kernel_pca_and_robust_covariance():
    labels = torch.arange(100) % 2
    features = torch.randn(100, 30, generator=torch.Generator().manual_seed(0)) + labels[:, None]
    readings = Readings(
        [("",)] * 100, torch.from_numpy(build_one_hot_logits(labels.tolist(), 2)), features
    )
    (detector := OPTIONAL_DETECTOR_CLASSES["rde"]()).fit(
        readings.select_rows(range(80)), labels[:80]
    )
    kernel_pca = KernelPCA(10, kernel="rbf").fit(features[:80].double().numpy())
    points, expected = kernel_pca.transform(features.double().numpy()), np.zeros(20)
    for label in (0, 1):
        fitted = MinCovDet(random_state=0).fit(points[label:80:2])
        gaussian = multivariate_normal(fitted.location_, fitted.covariance_)
        expected[label::2] = -gaussian.logpdf(points[80 + label :: 2])
    scores = detector.score(readings.select_rows(range(80, 100))).numpy()
    assert scores - scores.mean() == pytest.approx(expected - expected.mean(), abs=1e-3)


def test_masking_scores_the_most_influential_word():
    victim = build_spam_filter()
    readings = victim.read([("prize today",), ("prize winner claim",), ("",)])
    scores = OPTIONAL_DETECTOR_CLASSES["masking"]().bind_victim(victim).score(readings)
    assert scores.tolist() == pytest.approx([1.2, -2.3, -1.2])


def test_misspellings_are_counted():
    texts = [("a gre@t fiml, isn't it",), ("a great film by Kurosawa",)]
    assert OPTIONAL_DETECTOR_CLASSES["misspellings"]().score(
        build_spam_filter().read(texts)
    ).tolist() == [2, 0]


@pytest.mark.slow
def test_findings_follow_the_aim():
    graded_run = run_attack(
        build_spam_filter(), grading=api.Grading(no_judge=True, detectors=["misspellings"])
    )
    assert graded_run.summary.nasr["misspellings"] == 0 < graded_run.summary.valid_nasr
    aimed = run_attack(build_spam_filter(), aim=["misspellings"]).summary
    assert aimed.valid_nasr == 0 < aimed.valid_asr


@pytest.mark.slow
def test_compare_computes_nasr_both_independently_of_the_aim(tmp_path):
    summary = run_attack(build_spam_filter(), aim=["misspellings"], out=tmp_path).summary
    changes = api.compare(tmp_path, tmp_path).changes
    assert changes["nasr.both"].before == summary.nasr["both"] > changes["valid_nasr"].before


@pytest.mark.parametrize("budget", [40, 150])
def test_the_queries_of_a_detector_that_is_aimed_at_are_counted(budget):
    victim = build_spam_filter()
    detector = CalibratedDetector(
        OPTIONAL_DETECTOR_CLASSES["masking"]().bind_victim(victim), torch.zeros(50)
    )
    settings = build_search_settings("standard", aim=["masking"], query_budget=budget)
    config = PipelineConfig(
        model=victim,
        preset=settings,
        edits=["typo"],
        calibrated_detectors=[detector],
        default_detectors=False,
    )
    attack = build_pipeline(config).attack
    result = run_fake_search(attack, "your prize today")
    assert result.successes or budget == 40
    assert victim.query_count == result.query_count <= budget


@pytest.mark.slow
def test_aiming_at_the_middle_continues_past_the_threshold():
    edge, middle = (
        run_attack(build_spam_filter(), aim_at=aim_at).summary for aim_at in ("edge", "middle")
    )
    assert middle.auroc["msp"] < edge.auroc["msp"]
    assert middle.nasr["msp"] >= edge.nasr["msp"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A wodnerful, Gerat fi!m.", "A wonderful, Great film."),
        ("fr\u0435\u0435 \uff50rize mo\u200bney", "free prize money"),
        ("well-knwon", "well-known"),
        *(
            (text, text)
            for text in ("see www.exmaple.com, @jonh", "doesn't cost 4500", "\u0441\u043e\u0440")
        ),
    ],
)
@pytest.mark.slow
def test_normaliser_corrects_words_and_keeps_literals(text, expected):
    assert get_normaliser(DEFAULT_LANGUAGE)(text) == expected


@pytest.mark.slow
def test_normaliser_blocks_typos_and_its_export_is_standalone(tmp_path):
    normalised_summary = run_attack(
        build_spam_filter(), victim=api.VictimOptions(normalise=True)
    ).summary
    assert (
        normalised_summary.asr
        == 0
        < run_attack(build_spam_filter(), out=tmp_path / "run").summary.asr
    )
    options = {"out": tmp_path / "replay", "victim": api.VictimOptions(normalise=True)}
    counts = api.replay(tmp_path / "run", build_spam_filter(), **options).counts
    assert counts.fixed == counts.total
    run_dala("normaliser", "--out", tmp_path)
    assert "--overwrite" in run_dala("normaliser", "--out", tmp_path, code=2)
    script = (
        "import sys, normaliser; print(normaliser.Normaliser.load()('a przie gardenwinner'), "
        "'textattack_dala' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "a prize garden winner False\n"
