"""Interruptions, corrupt files and exit codes, on the tiny victim of format 1."""

import json
import random
import shutil
from contextlib import chdir, suppress

import pytest
from helpers import ROOT, read_results, read_summary, read_untimed_results, run_dala, write_rows
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification

from textattack_dala import api
from textattack_dala.cli import main
from textattack_dala.data import DataRow
from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.pipeline.attackers import BatchedAttacker
from textattack_dala.pipeline.chunks import split_into_chunks
from textattack_dala.search.scheduler import request_batch, run_searches
from textattack_dala.storage.run_directory import RunDirectory

pytestmark = pytest.mark.usefixtures("stored")
MODEL = ["--model", "victim", "--kit", "kit", "--no-judge"]
SEARCH = ["--edits", "typo", "--no-adapter", "--query-budget", 20]
ATTACK = ["attack", *MODEL, *SEARCH, "--data", "rows.jsonl", "-n", 10, "--chunk-rows", 3, "--out"]


def inject_row_error(monkeypatch, should_fail, error):
    attack_row = BatchedAttacker._attack_row

    def attack_or_fail(self, row):
        if should_fail(row.source_index):
            raise error
        return (yield from attack_row(self, row))

    monkeypatch.setattr(BatchedAttacker, "_attack_row", attack_or_fail)


@pytest.fixture(scope="module")
def reference_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    with chdir(ROOT / "tests/format_1"):
        run_dala(*ATTACK, directory)
    return read_untimed_results(directory)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_interruptions_and_lost_lines_do_not_change_the_results(
    stored, reference_results, monkeypatch, seed
):
    generator, lines = random.Random(seed), stored / "resumed/results.jsonl"
    for _ in range(4):
        with monkeypatch.context() as patched, suppress(SystemExit):
            inject_row_error(patched, generator.randrange(10).__eq__, KeyboardInterrupt)
            main([*map(str, ATTACK), "resumed"])
        kept_lines = [
            line for line in lines.read_bytes().splitlines(True) if generator.random() < 0.85
        ]
        content = b"".join(kept_lines + kept_lines[: generator.randrange(2)])
        lines.write_bytes(content[: len(content) - generator.choice([0, 0, 1, 40])])
    run_dala(*ATTACK, "resumed")
    assert read_untimed_results(stored / "resumed") == reference_results


@pytest.mark.slow
def test_ctrl_c_keeps_the_finished_chunks_and_explains_resuming(stored, monkeypatch):
    inject_row_error(monkeypatch, lambda index: index == 7, KeyboardInterrupt)
    assert "rerun the command to resume" in run_dala(*ATTACK, "new", code=130)
    assert len(read_results(stored / "new")) == 6
    assert "unfinished (6 of 10" in run_dala("score", "new", *MODEL, "--fail-above", 1, code=1)


@pytest.mark.slow
def test_rows_in_error_fail_the_gate_and_are_tried_again(stored, monkeypatch):
    with monkeypatch.context() as patched:
        inject_row_error(patched, bool, DalaError("unreadable text"))
        output = run_dala(*ATTACK, "new", "--fail-above", 1, code=1)
    assert "9 of 10 rows ended in an error" in output
    assert "index 1: unreadable text" in output
    run_dala(*ATTACK, "new", "--fail-above", 1)
    assert [row["index"] for row in read_results(stored / "new") if not row["error"]] == [
        *range(10)
    ]


def test_a_bug_in_the_search_exits_3_and_is_no_row_error(stored, monkeypatch):
    inject_row_error(monkeypatch, lambda index: index == 4, KeyError("a bug"))
    assert "KeyError: 'a bug'" in run_dala(*ATTACK, "new", code=3)
    assert [row["error"] for row in read_results(stored / "new")] == [None] * 3


def test_empty_texts_are_skipped_and_fail_the_gate(stored):
    write_rows(stored / "rows.jsonl", [{"text": text, "label": 1} for text in ("", " ", None)])
    assert "skipped as empty" in run_dala(*ATTACK, "new", "--fail-above", 1, code=1)
    assert {row["status"] for row in read_results(stored / "new")} == {"skipped"}


@pytest.mark.parametrize(
    "error", [RuntimeError("ours"), SystemExit(1), SystemExit("no"), EOFError()]
)
def test_no_crash_exits_with_the_gates_code(monkeypatch, error):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(api, "attack", raise_error)
    run_dala(*ATTACK, "new", code=3)


def test_chunk_size_falls_with_text_length_queries_and_model_size():
    def compute_sizes(word_count, query_count, parameter_count=0):
        rows = [DataRow(index, ("word " * word_count,), 0) for index in range(16)]
        return [len(chunk) for chunk in split_into_chunks(rows, query_count, parameter_count)]

    assert compute_sizes(19, 360) == [8, 8]
    assert (
        compute_sizes(400, 180)
        == compute_sizes(19, 360, 10**9)
        == compute_sizes(19, float("inf"))
        == [1] * 16
    )


def test_each_search_is_counted_as_it_ends():
    events = []

    def run_search(round_count):
        for _ in range(round_count):
            yield from request_batch(process_batch, [0])

    def process_batch(items):
        events.append(len(items))
        return items

    run_searches([run_search(0), run_search(1), run_search(2)], lambda: events.append("end"))
    assert events == ["end", 2, "end", 1, "end"]


@pytest.mark.slow
def test_a_refusal_to_resume_names_the_setting_first(stored):
    run_dala(*ATTACK, "new")
    refusal = run_dala(*ATTACK, "new", "--query-budget", 21, code=2).splitlines()[-1]
    assert refusal.startswith("Error: Cannot resume: `query_budget` was 20 and is now 21.")
    assert "`protected` was [] and is now ['film']" in run_dala(
        *ATTACK, "new", "--protect", "film", code=2
    )


@pytest.mark.slow
def test_a_retrained_score_only_victim_does_not_get_the_old_results(stored):
    def retrain_model():
        model = AutoModelForSequenceClassification.from_pretrained(stored / "other")
        model.classifier.bias.data += 0.01
        model.save_pretrained(stored / "other")

    shutil.copytree(stored / "victim", stored / "other")
    command = [*ATTACK, "new", "--score-only", "--model", "other"]
    retrain_model()
    run_dala(*command)
    retrain_model()
    assert "the model's weights have changed" in run_dala(*command, code=2)


def test_a_kit_whose_weights_were_zeroed_is_refused(stored):
    (weights,) = (stored / "kit").glob("*.safetensors")
    save_file({name: tensor * 0 for name, tensor in load_file(weights).items()}, weights)
    assert "do not match the hash" in run_dala(*ATTACK, "new", code=2)


@pytest.mark.parametrize(
    "change", [{"parts": []}, {"format": "1"}, {"columns": 3}, {"weights": 1}, []]
)
def test_a_malformed_manifest_is_named(stored, change):
    manifest = stored / "kit/manifest.json"
    manifest.write_text(json.dumps(change and json.loads(manifest.read_text()) | change))
    assert "is damaged" in run_dala(*ATTACK, "new", code=2)


@pytest.mark.parametrize("change", [{"flagged": {}}, {"adversarial": None}, {"status": 7}, [1]])
def test_a_malformed_line_of_results_is_named(stored, change):
    rows = read_results(stored / "run")
    line = next(index for index, row in enumerate(rows) if row["adversarial"])
    rows[line] = rows[line] | change if isinstance(change, dict) else change
    write_rows(stored / "run/results.jsonl", rows)
    assert f"line {line + 1} is damaged" in run_dala("report", "run", code=2)


@pytest.mark.slow
def test_an_escape_code_in_a_files_name_stays_text(stored):
    name = "\x1b]0;title\x07.jsonl"
    write_rows(stored / name, [{"original": "A warm film.", "adversarial": "A film.", "label": 1}])
    output = run_dala("score", name, *MODEL, "--out", "new\x1b[2J")
    output += run_dala(
        "attack", *MODEL, "--data", name, "--out", "x", "--text-columns", "original", *SEARCH
    )
    output += run_dala("report", f"no{name}", code=2)
    assert "\\x1b]0;title" in output
    assert "\x1b]" not in output
    assert "\x1b[2" not in output


@pytest.mark.slow
def test_a_small_sample_and_training_overlap_are_reported(stored):
    fit = ["fit", "--model", "victim", "--masked-lm", "mlm", "--train", "rows.jsonl"]
    assert "rest on only 36" in run_dala(*fit, "--out", "small", "--loss", "paper", "--steps", 1)
    output = run_dala(*ATTACK, "new", "--kit", "small")
    assert "rest on only 36" in output
    assert "the kit's training rows" in output
    assert "Running on the " in output
    write_rows(stored / "rows.jsonl", [{"text": "A quite different film.", "label": 1}])
    run_dala(*ATTACK, "unseen", "--kit", "small")
    assert not any(
        "the kit's training rows" in note for note in read_summary(stored / "unseen")["notes"]
    )


def test_a_line_that_an_old_run_holds_twice_counts_once(stored):
    rows = read_results(stored / "run")
    write_rows(stored / "run/results.jsonl", [*rows[1:], rows[-1]])
    assert summarise_run(RunDirectory(stored / "run")).notes[0].startswith("Unfinished")
