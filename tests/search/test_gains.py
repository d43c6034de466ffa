"""What Thompson sampling learns from its trials, and from excerpts of a long text."""

import numpy as np
import pytest
from fakes import BagOfWords, build_fake_attack, run_fake_search
from sklearn.linear_model import Ridge

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits.proposer import ProposalRequest
from textattack_dala.search.config import StoppingConfig
from textattack_dala.search.loop import SearchLoop
from textattack_dala.search.pruning import remove_edits
from textattack_dala.search.scheduler import run_single_search
from textattack_dala.search.strategies.candidate_pool import CandidatePool
from textattack_dala.search.strategies.regression import GainRegression
from textattack_dala.search.strategies.thompson import ThompsonSamplingStrategy

WORDS = ["lovely", "warm", "funny", "clever", "moving", "sharp", "tender", "bright", "honest"]
FILLER = "And then the people walk along the river before they come home again. "


def search_and_get_pool(attack, text):
    """Return the candidate pool of a finished search, whose context holds the trials."""
    spans = attack.editable.find_editable_spans(Document((text,)))
    settings, pools = attack.settings, []
    request = ProposalRequest(spans, attack.proposer.find_replaceable_indexes(spans), 1)
    (proposal,) = attack.proposer.propose_edits([request])

    def create_strategy(context):
        pools.append(CandidatePool(proposal, context))
        return ThompsonSamplingStrategy(proposal, settings.thompson, settings.sampling, context)

    (clean,) = attack.assess([((text,), 1)])
    loop = SearchLoop(spans, 1, clean, attack.tools, settings)
    run_single_search(loop.collect_findings(create_strategy))
    return pools[0]


def test_the_regression_is_ridge_regression_and_its_samples_follow_its_posterior():
    victim = BagOfWords(dict.fromkeys(WORDS[::2], 1.0), bias=3.0)
    attack = build_fake_attack(victim, ["typo"], query_budget=25)
    pool = search_and_get_pool(attack, f"It is {', '.join(WORDS)}.")
    settings, (initial_trial, *trials) = attack.settings, pool.context.trials
    edit_count, std = len(pool.edits), settings.sampling.gain_scale
    model = GainRegression(pool, np.zeros(edit_count), settings.thompson, settings.sampling)
    span_features, rng = edit_count + pool.span_indexes, np.random.default_rng(0)
    means = np.array([std] * edit_count + [0] * (len(pool.spans) + 1))
    design = np.zeros((len(trials), len(means)))
    for row, trial in zip(design, trials, strict=True):
        indexes = pool.get_indexes(trial.edits)
        row[[*indexes, *span_features[indexes], -1]] = 1
    targets = np.arcsinh([(trial.progress - initial_trial.progress) / std for trial in trials])
    weights = means + Ridge(1.0, fit_intercept=False).fit(design, targets - design @ means).coef_
    expected_means = weights[:edit_count] + weights[span_features]
    np.testing.assert_allclose(model.sample_gains(rng, 0), expected_means, atol=1e-6)

    covariance = std**2 * np.linalg.inv(np.eye(len(means)) + design.T @ design)
    index = pool.get_indexes(trials[-1].edits)[0]
    block = np.ix_(*[[index, span_features[index]]] * 2)
    sample_std = np.std([model.sample_gains(rng, 1)[index] for _ in range(2000)])
    assert sample_std == pytest.approx(covariance[block].sum() ** 0.5, rel=0.05)


def test_it_finds_a_few_words_among_hundreds_and_keeps_no_other_edit():
    text = ("".join(f"{FILLER * 3}It is {word}. " for word in WORDS[:6]),)
    victim = BagOfWords(dict.fromkeys(WORDS, 1.0), bias=-0.5)
    result = run_fake_search(build_fake_attack(victim, ["typo"]), text)
    (success,) = result.successes
    assert {edit.removed(text) for edit in success.edits} == set(WORDS[:6])
    for edit in success.edits:
        assert victim.compute_margin(apply_edits(text, remove_edits(success.edits, edit))) > 0
    assert result.query_count == victim.query_count


@pytest.mark.parametrize("budget", [10, 60, 200])
def test_excerpts_stay_within_the_budget(budget):
    victim = BagOfWords({}, bias=5.0)
    result = run_fake_search(build_fake_attack(victim, ["typo"], query_budget=budget), FILLER * 20)
    assert budget / 2 < result.query_count == victim.query_count <= budget


def test_progress_resets_the_stall_counter():
    def count_queries(weight):
        victim = BagOfWords(dict.fromkeys(WORDS, weight), bias=50.0)
        attack = build_fake_attack(victim, ["typo"], stopping=StoppingConfig(max_stalled_queries=5))
        return run_fake_search(attack, " ".join(WORDS)).query_count

    # The original text and 4 * max_stalled_queries, which the last, wider round may exceed.
    assert 21 <= count_queries(0.0) <= 25 < count_queries(1.0)
