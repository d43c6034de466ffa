"""Precedence of `dala fit` options over a --config file."""

from types import SimpleNamespace

import pytest
from helpers import run_dala

from textattack_dala import DalaError, api


@pytest.fixture
def run_fit(tmp_path, monkeypatch):
    """Run the command with a config, and return the keyword arguments passed to `api.fit`."""
    captured = {}

    def capture_arguments(model, train, **arguments):
        captured.update(arguments)
        return SimpleNamespace(manifest=SimpleNamespace(paper_collapse_step=None), directory="kit")

    def run_command(config, *options, code=0):
        (path := tmp_path / "fit.toml").write_text(config)
        output = run_dala(
            "fit", "--model", "m", "--train", "t", "--config", path, *options, code=code
        )
        return SimpleNamespace(output=output, **captured)

    monkeypatch.setattr(api, "fit", capture_arguments)
    return run_command


@pytest.mark.parametrize(("options", "expected"), [((), 7), (("--seed", 0), 0), (("--seed", 3), 3)])
def test_seed_overrides_config(run_fit, options, expected):
    call = run_fit("seed = 7", *options)
    assert call.settings.seed == call.rows.seed == expected


@pytest.mark.parametrize("name", ["msp_term", "md_term", "victim_encoder"])
@pytest.mark.parametrize("configured", [True, False])
def test_flag_overrides_config_in_both_directions(run_fit, name, configured):
    config = f"{name} = {str(configured).lower()}"
    flag = ("--no-" if configured else "--") + name.replace("_", "-")
    assert getattr(run_fit(config).settings, name) is configured
    assert getattr(run_fit(config, flag).settings, name) is not configured


def test_empty_task_overrides_config(run_fit):
    assert not run_fit('task = "Is it spam?"', "--task", "").settings.task


@pytest.mark.parametrize("name", ["steps", "epochs", "effort", "batch_size", "learning_rate"])
def test_zero_is_rejected_instead_of_falling_back_to_config(run_fit, name):
    assert name in run_fit(f"{name} = 2", f"--{name.replace('_', '-')}", 0, code=2).output


@pytest.mark.parametrize("config", ["seed = -1", 'seed = "0"', 'md_term = "false"'])
def test_invalid_config_value_is_rejected(run_fit, config):
    assert f"{config.split()[0]} must be" in run_fit(config, code=2).output


def test_zero_row_count_is_rejected():
    with pytest.raises(DalaError, match="count must be >= 1"):
        api.DataOptions(count=0)
