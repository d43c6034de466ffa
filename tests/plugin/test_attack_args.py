"""TextAttack's flags, with both recipe files."""

import csv
import json
import os
import pickle
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT

from textattack_dala import DALA, load_dataset

# isort: split
import textattack
from textattack import AttackArgs, Attacker
from textattack.commands import textattack_cli

pytestmark = [pytest.mark.textattack, pytest.mark.slow]
# The stored victim misclassifies only the second row.
ROWS = 'text,label\n"A warm, patient film.",positive\nA lovely film.,positive\n10/10,negative\n'
ROWS += "The plot is weak.,negative\nNo label here.,\n"
RECIPES = {"dala": "evade", "baselines": "charmer_fast"}


@pytest.fixture(params=RECIPES)
def attack(request, wrapper):
    return runpy.run_path(ROOT / f"recipes/{request.param}.py")[RECIPES[request.param]](wrapper)


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(ROWS)
    return load_dataset("rows.csv", ["negative", "positive"])


def get_perturbed_texts(results):
    return [result.perturbed_text() for result in results]


@pytest.mark.parametrize("colouring_style", ["file", "html", "plain"])
def test_every_log_is_written(attack, rows, tmp_path, monkeypatch, colouring_style):
    import wandb

    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    logs = {"log_to_txt": "a.txt", "log_to_csv": "a.csv", "log_summary_to_json": "a.json"}
    arguments = AttackArgs(
        num_examples=-1,
        query_budget=120,
        csv_coloring_style=colouring_style,
        log_to_wandb={"mode": "disabled", "project": "test"},  # Otherwise it queries git.
        enable_advance_metrics=True,
        disable_stdout=colouring_style == "html",
        silent=colouring_style == "plain",
        **logs,
    )
    results = Attacker(attack, rows, arguments).attack_dataset()
    assert max(result.num_queries for result in results) <= 120
    metrics = json.loads((tmp_path / "a.json").read_text())["Attack Results"]
    # TextAttack counts "10/10" as a failure, but it is unmeasured if no edit applies to it.
    overall_rate = metrics["ASR:"] * metrics["Coverage:"] / 100
    assert overall_rate == pytest.approx(metrics["Attack success rate:"], abs=0.1)
    assert wandb.run.summary["ASR:"] == metrics["ASR:"] > 0
    wandb.finish()
    assert f"{metrics['ASR:']}% [" in (tmp_path / "a.txt").read_text()
    with (tmp_path / "a.csv").open() as log:
        assert len(list(csv.DictReader(log))) == len(results) == 4


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"num_examples": 1, "num_examples_offset": 1, "attack_n": True}, 2),
        ({"num_successful_examples": 1}, 1),
        ({"num_examples": 4, "shuffle": True, "random_seed": 3, "query_budget": 9}, 4),
    ],
)
def test_row_selection_flags_are_applied(attack, rows, options, count):
    assert len(Attacker(attack, rows, AttackArgs(**options)).attack_dataset()) == count


def test_the_random_seed_reaches_the_search(wrapper, rows):
    attack = runpy.run_path(ROOT / "recipes/dala.py")["evade"](wrapper)
    Attacker(attack, rows, AttackArgs(num_examples=1, random_seed=3)).attack_dataset()
    assert pickle.loads(pickle.dumps(attack)).search_method.seed == attack.search_method.seed == 3


def test_a_checkpoint_is_small_and_resumes(attack, rows, tmp_path):
    arguments = AttackArgs(num_examples=4, checkpoint_interval=3, checkpoint_dir="saved")
    expected = Attacker(attack, rows, arguments).attack_dataset()
    (checkpoint_path,) = (tmp_path / "saved").iterdir()
    assert checkpoint_path.stat().st_size < 200_000
    assert get_perturbed_texts(
        Attacker.from_checkpoint(attack, rows, str(checkpoint_path)).attack_dataset()
    ) == get_perturbed_texts(expected)


def test_an_unpickled_attack_gives_the_same_result(attack, rows):
    """Real workers need a GPU, so this round-trips the pickles that they receive and return."""
    attack.goal_function.query_budget = 150
    expected = attack.attack(*rows[0])
    worker = pickle.loads(pickle.dumps(attack))
    assert isinstance(worker, textattack.Attack)
    assert worker.goal_function.query_budget == 150
    assert get_perturbed_texts(
        [pickle.loads(pickle.dumps(worker.attack(*rows[0])))]
    ) == get_perturbed_texts([expected])


def test_interactive_mode_prints_a_result(attack, monkeypatch, capsys):
    monkeypatch.setattr("builtins.input", iter(["A lovely film.", "q"]).__next__)
    Attacker.attack_interactive(attack)
    assert "-->" in capsys.readouterr().out


def test_one_protected_word_needs_no_list(wrapper):
    attack = DALA.build(wrapper, "evade", protect="patient", query_budget=20)
    result = attack.attack("A warm, patient film.", 1)
    assert result.num_queries > 1
    assert "patient" in result.perturbed_text()


def test_the_command_line_takes_a_csv(wrapper, rows, tmp_path, monkeypatch):
    command = ["textattack", "attack", "--model-from-huggingface", wrapper.model.name_or_path]
    command += ["--attack-from-file", f"{ROOT}/recipes/baselines.py^deepwordbug", "-n", "-1"]
    command += ["--dataset-from-file", f"{ROOT}/recipes/dataset.py^rows.csv"]
    monkeypatch.setattr(sys, "argv", [*command, "--log-summary-to-json", "a.json"])
    textattack_cli.main()
    metrics = json.loads((tmp_path / "a.json").read_text())["Attack Results"]
    assert metrics["Original accuracy:"] == metrics["Clean accuracy:"] == 75


def test_importing_the_plugin_downloads_nothing_and_leaves_no_marker(tmp_path):
    script = "import nltk; nltk.download = print; from textattack_dala import DALA, api"
    environment = os.environ | {"TA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b""
    assert not (tmp_path / "post_install_check_3").exists()
