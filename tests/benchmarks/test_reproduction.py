import runpy
import sys

import pytest
import torch
import transformers
from helpers import ROOT, TinyVictimFiles, read_results, read_summary, run_dala, save_tiny_model
from stubs import fast_runs  # noqa: F401

from textattack_dala.cli import main
from textattack_dala.kit import Kit

pytestmark = pytest.mark.slow
SCRIPT_DIRECTORY = ROOT / "benchmarks/paper"
PATH_ARGUMENTS = ["--victims", "victims", "--data", "data", "--out", "out", "--tasks", "sst2"]
FILES = TinyVictimFiles(
    *(ROOT / "tests/format_1" / name for name in ("victim", "mlm", "rows.jsonl"))
)


def run_with_tiny_models(arguments):
    """Run `dala` with no judge, and with the stored masked LM as the default."""
    command, *options = arguments
    defaults = {"fit": ["--masked-lm", str(FILES.masked_lm)], "attack": ["--no-judge"]}
    main([command, *defaults.get(command, []), *options])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """The stored one-layer victim and its rows, as the SST-2 task."""
    for name in ("victims", "data/sst2"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "victims/sst2").symlink_to(FILES.model)
    for split in ("train", "validation"):
        (tmp_path / f"data/sst2/{split}.jsonl").symlink_to(FILES.data)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPT_DIRECTORY)
    monkeypatch.setattr("textattack_dala.cli.main", run_with_tiny_models)


@pytest.fixture
def run_script(monkeypatch):
    def run_as_main(name, *arguments):
        argv = [name, "--scale", "small", *PATH_ARGUMENTS, *map(str, arguments)]
        monkeypatch.setattr(sys, "argv", argv)
        runpy.run_path(str(SCRIPT_DIRECTORY / name), run_name="__main__")

    return run_as_main


def test_the_tables_list_our_values_next_to_the_published_ones(run_script, tmp_path):
    target = save_tiny_model(tmp_path / "target", "t5", transformers.AutoModelForSeq2SeqLM)
    options = ["-n", 3, "--steps", 2, "--effort", 0.005, "--target", target]
    run_script("reproduce.py", *options, "--attacks", "paper", "no-md")

    tables, runs = (tmp_path / "out/tables.md").read_text(), tmp_path / "out/sst2"
    row = next(line for line in tables.splitlines() if line.startswith("| SST-2 | without L_MD"))
    asr = row.split(" | ")[3]
    assert asr.startswith(f"{100 * read_summary(runs / 'no-md')['asr']:.1f} [")
    assert asr.endswith("*83.1*")
    is_evasive = [
        ["md" not in row["flagged"].get("adversarial", ["md"]) for row in read_results(runs / name)]
        for name in ("paper", "no-md")
    ]
    pairs = list(zip(*is_evasive, strict=True))
    assert f"| MD | {pairs.count((True, False))} : {pairs.count((False, True))} |" in tables


def test_a_point_of_the_curve_is_the_kit_of_an_uninterrupted_fit(run_script, tmp_path):
    for steps in ([1, 2], [0]):
        run_script("curve.py", "--masked-lm", FILES.masked_lm, "-n", 2, "--steps", *steps)
    config = ROOT / "training/paper/authors/sst2.toml"
    run_dala(*FILES.fit_arguments, "--config", config, "--steps", 2, "--out", "reference")
    kits = [
        Kit.from_directory(tmp_path / directory).parts["paper"]
        for directory in ("out/sst2/2/kit", "reference")
    ]
    torch.testing.assert_close(*kits)

    rows = [line.split(" | ") for line in (tmp_path / "out/curve.md").read_text().splitlines()[2:]]
    assert [row[1] for row in rows] == ["0", "1", "2"]
    assert rows[2][2].startswith(f"{100 * read_summary(tmp_path / 'out/sst2/2/run')['asr']:.1f} [")
    assert (tmp_path / "out/curve.png").read_bytes().startswith(b"\x89PNG")
