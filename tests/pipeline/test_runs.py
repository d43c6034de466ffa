import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import datasets
import pytest
import torch
from helpers import (
    ROOT,
    VICTIM,
    find_free_port,
    load_demo_reviews,
    read_results,
    read_summary,
    read_untimed_results,
    run_dala,
)
from rapidfuzz import fuzz, process

from textattack_dala.domain.files import lock_directory
from textattack_dala.inference.classifier import Classifier
from textattack_dala.kit import Kit
from textattack_dala.storage.run_directory import RunDirectory

pytestmark = pytest.mark.slow
CHUNKS = ["--chunk-rows", 4]


@pytest.fixture(scope="module")
def reference_run(tiny, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_run")
    run_dala(*tiny.build_attack_arguments(directory), *CHUNKS)
    return directory


def build_module_command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def test_a_killed_run_resumes_to_the_same_results(tiny, reference_run, tmp_path):
    arguments, lines = [*tiny.build_attack_arguments(tmp_path), *CHUNKS], tmp_path / "results.jsonl"
    with subprocess.Popen(build_module_command("textattack_dala", *arguments)) as process:
        while process.poll() is None and not (lines.exists() and lines.stat().st_size):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    content = lines.read_bytes()
    assert 0 < content.count(b"\n") < 36
    run_dala(*arguments)
    assert lines.read_bytes().startswith(content[: content.rindex(b"\n")])
    assert read_untimed_results(tmp_path) == read_untimed_results(reference_run)


@pytest.mark.parametrize(
    ("error", "code"), [(OSError(28, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_half_a_line_is_dropped_on_resume(tiny, reference_run, tmp_path, monkeypatch, error, code):
    append = RunDirectory.append_records

    def append_truncated_records(self, records):
        append(self, records)
        if records[0].index == 4:
            os.truncate(
                self.path / "results.jsonl", (self.path / "results.jsonl").stat().st_size - 9
            )
            raise error

    with monkeypatch.context() as patched:
        patched.setattr(RunDirectory, "append_records", append_truncated_records)
        run_dala(*tiny.build_attack_arguments(tmp_path), *CHUNKS, code=code)
    run_dala(*tiny.build_attack_arguments(tmp_path), *CHUNKS)
    assert read_untimed_results(tmp_path) == read_untimed_results(reference_run)


def test_other_settings_other_writers_and_other_files_are_refused(tiny, reference_run, tmp_path):
    before = (reference_run / "results.jsonl").read_bytes()
    assert "`attack` was 'evade'" in run_dala(
        *tiny.build_attack_arguments(reference_run), *CHUNKS, "--no-adapter", code=2
    )
    with lock_directory(reference_run):
        assert "Another process" in run_dala(
            *tiny.build_attack_arguments(reference_run), *CHUNKS, code=2
        )
        assert "Another process" in run_dala(*tiny.fit_arguments, "--out", reference_run, code=2)
    assert (reference_run / "results.jsonl").read_bytes() == before
    (tmp_path / "results.jsonl").write_text("mine")
    assert "already holds" in run_dala(*tiny.build_attack_arguments(tmp_path), code=2)
    assert (tmp_path / "results.jsonl").read_text() == "mine"


def test_a_row_error_is_recorded_and_affects_no_other_row(
    tiny, reference_run, tmp_path, monkeypatch
):
    read, clean = Classifier.classify_texts, [row["sentence"] for row in load_demo_reviews()]

    def classify_or_fail(self, texts):
        changed = (text[0] for text in texts if text[0] not in clean)
        if any(process.extractOne(text, clean, scorer=fuzz.ratio)[2] == 1 for text in changed):
            raise RuntimeError("bad row")
        return read(self, texts)

    monkeypatch.setattr(Classifier, "classify_texts", classify_or_fail)
    run_dala(*tiny.build_attack_arguments(tmp_path), *CHUNKS)
    statuses, expected = (
        [row["status"] for row in read_results(run)] for run in (tmp_path, reference_run)
    )
    assert statuses == [expected[0], "error", *expected[2:]]
    assert read_results(tmp_path)[1]["error"].endswith("raised RuntimeError: bad row")
    assert read_summary(tmp_path)["counts"]["error"] == 1


# Runs the commands of argv[1] in one launch, because starting a process takes most of the time.
COMMAND_SCRIPT = """
import json, sys
from textattack_dala import cli
from textattack_dala.training import distil

distil.STEPS = 10
for arguments in json.loads(sys.argv[1]):
    try:
        cli.main(arguments)
    except SystemExit as error:
        if error.code:
            raise
"""


@pytest.fixture(scope="module")
def two_process_directory(tiny, tmp_path_factory):
    """The `run` and the `kit` that two processes wrote, and their `stdout`."""
    directory, fixtures = tmp_path_factory.mktemp("two_processes"), ROOT / "tests/format_1"
    fit = ["fit", "--model", fixtures / "victim", "--masked-lm", fixtures / "mlm"]
    fit += ["--train", fixtures / "rows.jsonl", "--effort", 0.005, "--steps", 4]
    commands = [
        [*tiny.build_attack_arguments(directory / "run"), *CHUNKS],
        [*fit, "--out", directory / "kit"],
    ]
    (script := directory / "commands.py").write_text(COMMAND_SCRIPT)
    options = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1"]
    options += ["--main_process_port", find_free_port()]
    encoded = json.dumps([list(map(str, command)) for command in commands])
    result = subprocess.run(
        build_module_command("accelerate.commands.launch", *options, script, encoded),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    (directory / "stdout").write_text(result.stdout)
    return directory


@pytest.mark.skipif(torch.cuda.is_available(), reason="compares CPU runs")
def test_two_processes_attack_as_one_does(two_process_directory, reference_run):
    assert (two_process_directory / "stdout").read_text().count("Report:") == 1
    results = map(read_untimed_results, (two_process_directory / "run", reference_run))
    for actual, expected in zip(*results, strict=True):
        expected_scores = expected.pop("scores")
        for side, scores in actual.pop("scores").items():
            assert scores == pytest.approx(expected_scores[side], rel=1e-3, abs=1e-3)
        assert actual == expected


def test_two_processes_fit_a_kit(two_process_directory):
    assert {"aligned", "paper"} <= Kit.from_directory(two_process_directory / "kit").parts.keys()


def test_the_gate_sets_the_exit_code(tiny, reference_run):
    command = [*tiny.build_attack_arguments(reference_run), *CHUNKS, "--fail-above"]
    assert "valid_nasr is undefined" in run_dala(*command, 1, "--fail-metric", "valid_nasr", code=1)
    assert "above the limit" in run_dala(*command, 0, "--fail-metric", "asr", code=1)
    assert "Gate" not in run_dala(*command, 1, "--fail-metric", "asr")


def test_score_adds_the_judge_to_a_run(evade_run, tmp_path):
    run = shutil.copytree(evade_run, tmp_path / "run")
    assert "no judge" in run_dala("export", run, "--out", tmp_path / "a.csv", code=2)
    run_dala("score", run, "--judge", "google/flan-t5-base")
    run_dala("score", run)
    assert read_summary(run)["settings"]["judge"] == "google/flan-t5-base"
    assert read_summary(evade_run)["valid_nasr"] is None
    assert read_summary(run)["valid_nasr"] is not None
    assert read_summary(run)["nasr"]["both"] == read_summary(evade_run)["nasr"]["both"]
    assert "would drop" in run_dala("score", run, "--no-judge", code=2)


def test_score_verifies_the_successes_of_a_file(tmp_path):
    (tmp_path / "theirs.csv").write_text(
        "Original;Adversarial;Label\nA lovely film.;A dreadful film.;positive\n"
        "A lovely film.;A lovely movie.;positive\nA lovely film.;;positive\n"
        "A lovely film.;Bad.;negative\n"
    )
    run_dala(
        "score", tmp_path / "theirs.csv", "--model", VICTIM, "--out", tmp_path / "run", "--no-judge"
    )
    assert [row["status"] for row in read_results(tmp_path / "run")] == [
        "succeeded",
        "failed",
        "failed",
        "skipped",
    ]
    (edit,) = read_results(tmp_path / "run")[0]["edits"]
    assert (edit["start"], edit["end"], edit["replacement"]) == (2, 8, "dreadful")


def test_export_writes_the_valid_findings_with_true_labels(standard_run, tmp_path):
    run = shutil.copytree(standard_run, tmp_path / "run")
    rows = read_results(run)
    valid = [
        row
        for row in rows
        if row["valid"] and not {"msp", "md"} & set(row["flagged"]["adversarial"])
    ]
    valid[0]["adversarial"]["sentence"] = '=HYPERLINK("x")'
    (run / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    expected = [row["adversarial"] | {"label": row["label"]} for row in valid]
    for extension in ("jsonl", "parquet", "csv"):
        run_dala("export", run, "--out", tmp_path / f"found.{extension}")
    assert list(map(json.loads, (tmp_path / "found.jsonl").read_text().splitlines())) == expected
    assert datasets.Dataset.from_parquet(str(tmp_path / "found.parquet")).to_list() == expected
    with (tmp_path / "found.csv").open(encoding="utf-8-sig") as file:
        cells = [row["sentence"] for row in csv.DictReader(file)]
    assert cells == ['\'=HYPERLINK("x")', *(row["sentence"] for row in expected[1:])]
    assert "--overwrite" in run_dala("export", run, "--out", tmp_path / "found.csv", code=2)


def test_help_loads_no_model_library():
    script = "import sys, textattack_dala.cli; "
    script += "print(sorted({'torch', 'textattack', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_demo():
    output = run_dala("demo")
    findings, table = output.split("[95% interval]")
    assert findings.count("meaning kept") >= 15
    valid, spelled = map(float, re.findall(r"Valid ASR(?:, spelled)? +([\d.]+)%", table))
    assert valid >= 90
    assert spelled >= 10


@pytest.mark.textattack
def test_a_benchmark_that_was_scored_resumes_with_its_judge(eight_rows, tmp_path):
    command = ["benchmark", "--model", VICTIM, "--data", eight_rows, "--out", tmp_path, "-n", 1]
    run_dala(*command, "--attacks", "evade", "--no-judge")
    run_dala("score", tmp_path)
    assert "undefined" not in run_dala(*command, "--attacks", "evade")


def test_a_run_of_format_1_is_judged_for_meaning_and_keeps_its_old_metric(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/format_1", tmp_path / "stored"))
    run_dala("score", "run")
    summary = read_summary(tmp_path / "stored/run")
    assert (summary["settings"]["format"], summary["label_kept_nasr"]) == (3, 0.7)
    assert summary["valid_nasr"] < 0.7
