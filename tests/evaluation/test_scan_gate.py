"""The gate of a scan, and `compare` and `replay` on scans."""

import json
import random
import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest
from helpers import ROOT, run_dala, write_rows
from scan_fakes import (
    ROWS,
    classify_text,
    predict_any_case,
    predict_labels,
    predict_lower_case,
    run_scan,
)

from textattack_dala import DalaError, api
from textattack_dala.evaluation.regression.paired import compute_rate_change
from textattack_dala.evaluation.scan.paired import PairedMeans
from textattack_dala.report.scan_text import describe_scan

UNLABELLED_ROWS = [{"text": row["text"]} for row in ROWS]


def predict_constant(texts):
    return [{"negative": 0.9, "positive": 0.1} for _ in texts]


def abstain_on_rows(texts):
    return [
        None if "was" in text.lower() else "negative" if "!" in text else "positive"
        for text in texts
    ]


def abstain_on_capitals(texts):
    return [None if text.isupper() else classify_text(text) for text in texts]


def refuse_capitals(texts):
    if any(text.isupper() for text in texts):
        raise ValueError("too loud")
    return predict_any_case(texts)


def refuse_one_sample(texts):
    if ROWS[0]["text"].upper() in texts:
        raise ValueError("too loud")
    return predict_any_case(texts)


@pytest.mark.parametrize(
    ("model", "options", "expected_failure"),
    [
        (predict_any_case, {"fail_above": 0}, None),
        (predict_lower_case, {"fail_above": 0.5}, None),
        (predict_lower_case, {"fail_above": 0.49}, "uppercase flips 50.00%, above the limit"),
        (predict_lower_case, {"fail_above": {"": 0, "uppercase": 0.5}}, None),
        (predict_constant, {}, "does not separate"),
        (predict_constant, {"data": UNLABELLED_ROWS}, "does not separate"),
        (abstain_on_rows, {}, "no evidence"),
        (abstain_on_rows, {"data": UNLABELLED_ROWS}, "abstains on them"),
        (abstain_on_capitals, {}, "abstains on 100% of its samples"),
        (abstain_on_capitals, {"fail_above": {"": 0, "abstention": 1}}, None),
        (abstain_on_capitals, {"fail_above": {"abstention": 0.5}}, "abstains on 100.0%"),
        (refuse_capitals, {}, "refused 60 of its samples"),
        (refuse_one_sample, {"fail_above": 0.01}, "could make it 1.67%"),
        (predict_any_case, {"perturbations": "lowercase"}, "applies to no row"),
        (predict_any_case, {"perturbations": "lowercase,uppercase"}, "applies to no row"),
        (predict_any_case, {"data": ROWS[::2]}, "every labelled row is of the class"),
    ],
)
def test_the_gate_passes_only_on_evidence(tmp_path, model, options, expected_failure):
    names = ["negative", "positive"]
    failure = run_scan(
        model, tmp_path, label_names=names, **{"fail_above": 1} | options
    ).gate_failure
    assert failure is None if expected_failure is None else expected_failure in failure


def test_a_constant_model_is_not_reported_as_robust(tmp_path):
    summary = run_scan(predict_constant, tmp_path).summary
    assert describe_scan(summary).startswith("The scan is no evidence")


@pytest.mark.slow
def test_an_unnamed_limit_skips_a_default_that_applies_to_no_row(tmp_path):
    rows = sorted(
        ROWS, key=lambda row: row["label"]
    )  # -n takes one class: control rows add the other.
    options = {"rows": api.DataOptions(count=4), "fail_above": 1}
    summary = run_scan(predict_any_case, tmp_path, None, rows, **options).summary
    assert summary.gate_failure is None
    assert {"typo", "lowercase"} & {check.name for check in summary.checks} == {"typo"}


def test_the_command_reports_its_gate_in_the_exit_code_junit_and_markdown(tmp_path):
    data, out = write_rows(tmp_path / "rows.jsonl", ROWS), tmp_path / "scan"
    model = f"{ROOT / 'tests/scan_fakes.py'}:predict_lower_case"
    arguments = ["scan", "--model", model, "--data", data, "--out", out]
    arguments += ["--perturbations", "uppercase", "emoji", "--fail-above", "0.1"]
    output = run_dala(*arguments, "--markdown", tmp_path / "copy.md", code=1)
    assert "uppercase, flips 50.0% of the model's correct answers" in output
    cases = ElementTree.parse(out / "junit.xml").findall(
        ".//testcase[@classname='dala.scan.perturbations']"
    )
    assert {case.get("name"): case.find("failure") is not None for case in cases} == {
        "uppercase": True,
        "emoji": False,
    }
    markdown = (tmp_path / "copy.md").read_text()
    assert markdown.startswith("### dala scan: gate failed")
    (out / "summary.md").unlink()
    run_dala("report", out)
    assert (out / "summary.md").read_text() == markdown
    run_dala(*arguments, "--fail-above", "uppercase=0.5")
    assert "is a scan" in run_dala("transfer", out, "--target", "none", code=2)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scans")
    models = {
        "robust": predict_any_case,
        "fragile": predict_lower_case,
        "constant": predict_constant,
    }
    models["silent"] = abstain_on_capitals
    return {
        name: run_scan(model, directory / name, "uppercase,emoji").directory
        for name, model in models.items()
    }


def test_compare_pairs_two_scans(scans):
    comparison = api.compare(scans["robust"], scans["fragile"], fail_above=0.1)
    assert comparison.changes["uppercase"].difference == 0.5
    assert comparison.changes["mean"].difference == 0.25
    assert comparison.changes["emoji"].interval[0] < 0 < comparison.changes["emoji"].interval[1]
    assert comparison.moves == {"fixed": 0, "still_fall": 0, "newly_fall": 30, "never_fall": 30}
    assert [check.name for check in comparison.checks if check.failure] == ["uppercase"]
    output = run_dala("compare", scans["fragile"], scans["robust"], "--fail-above", 0)
    assert "from 25.0% to 0.0%: better" in output


@pytest.mark.parametrize("name", ["constant", "silent"])
@pytest.mark.parametrize("limits", [1, {"mean": 1, "clean_error": 1}])
def test_a_model_that_avoids_flips_by_not_answering_fails_compare(scans, name, limits):
    assert (
        "no evidence" in api.compare(scans["fragile"], scans[name], fail_above=limits).gate_failure
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": api.DataOptions(seed=1)}, "--seed"),
        ({"samples": 2}, "sample_count"),
        ({"data": ROWS[1:]}, "other rows"),
        ({"data": ROWS[:-1]}, "other rows"),
        ({"perturbations": "uppercase"}, "only one has emoji"),
    ],
)
def test_compare_refuses_other_samples(scans, tmp_path, options, message):
    run_scan(predict_any_case, tmp_path, **{"perturbations": "uppercase,emoji"} | options)
    with pytest.raises(DalaError, match=message):
        api.compare(scans["fragile"], tmp_path, fail_above=1)


def test_compare_says_that_a_normaliser_makes_the_typo_rate_circular(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    options = {"perturbations": "typo,emoji", "samples": 1}
    run_scan(predict_any_case, before, **options)
    run_scan(predict_any_case, after, victim=api.VictimOptions(normalise=True), **options)
    assert any(f"typo are circular in {after}:" in n for n in api.compare(before, after).notes)
    assert not any("circular" in note for note in api.compare(before, before).notes)


def test_a_scan_that_lacks_rows_is_neither_compared_nor_replayed(scans, tmp_path):
    path = shutil.copytree(scans["fragile"], tmp_path / "scan")
    lines = (path / "results.jsonl").read_text().splitlines(keepends=True)
    (path / "results.jsonl").write_text("".join(lines[:-1]))
    assert "lacks rows" in run_dala("compare", path, path, code=2)
    with pytest.raises(DalaError, match="lacks rows"):
        api.replay(path, predict_any_case, out=tmp_path / "replay")


def test_compare_ranks_more_scans_and_puts_a_constant_model_last(scans, tmp_path):
    paths = [scans[name] for name in ("constant", "fragile", "robust")]
    run_dala("compare", *paths, "--json", tmp_path / "ranking.json")
    ranking = json.loads((tmp_path / "ranking.json").read_text())["ranking"]
    assert [entry["run"] for entry in ranking] == list(map(str, paths[::-1]))
    assert [entry["clearly_better_than"] for entry in ranking] == [[str(paths[1])], [], []]
    assert "exactly two" in run_dala("compare", *paths, "--fail-above", 0.1, code=2)


def test_paired_means_of_zeros_and_ones_get_newcombes_interval():
    generator, means = random.Random(0), PairedMeans()
    values = [generator.choice([True, False, False, None]) for _ in range(80)]
    pairs = [
        (value, value if index % 4 else generator.random() < 0.6)
        for index, value in enumerate(values)
    ]
    for pair in pairs:
        means.add_values(*pair)
    assert means.compute_change().interval == pytest.approx(
        compute_rate_change(Counter(pairs)).interval
    )


def test_replay_sends_the_flips_of_a_scan(scans, tmp_path):
    fixed = api.replay(scans["fragile"], predict_any_case, out=tmp_path / "a", fail_above=0)
    assert (fixed.by_kind["uppercase"].fixed, fixed.gate_failure) == (30, None)
    same = api.replay(
        scans["fragile"], predict_lower_case, out=tmp_path / "b", fail_above={"uppercase": 0.9}
    )
    assert same.counts.still_wrong == 30
    assert "100.0%" in same.gate_failure

    def predict_positive(texts):
        return [{"negative": 0.1, "positive": 0.9} for _ in texts]

    constant = api.replay(scans["fragile"], predict_positive, out=tmp_path / "c", fail_above=0)
    assert "does not separate" in constant.gate_failure


def test_replay_checks_every_label_of_a_multi_label_scan(tmp_path):
    scan_path = run_scan(predict_labels, tmp_path / "scan", data=UNLABELLED_ROWS).directory
    assert api.replay(scan_path, predict_labels, out=tmp_path / "a").counts.still_wrong == 30

    def predict_any_case_labels(texts):
        return predict_labels(map(str.lower, texts))

    fixed = api.replay(scan_path, predict_any_case_labels, out=tmp_path / "b", fail_above=0)
    assert (fixed.counts.fixed, fixed.gate_failure) == (30, None)
