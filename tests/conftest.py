import gc
import os
import shutil

import huggingface_hub
import pytest
import torch
from helpers import (
    ROOT,
    VICTIM,
    load_demo_reviews,
    load_victim,
    run_dala,
    save_tiny_victim,
    write_rows,
)
from hub import cache_hub_requests

from textattack_dala.domain.extras import has_textattack
from textattack_dala.kit import SHIPPED_KIT
from textattack_dala.training import distil

collect_ignore = [] if has_textattack() else ["plugin"]
HUB_MODEL_FIXTURES = {"victim_and_kit", "evade_run", "standard_run", "tiny"}
"""The fixtures that load a pretrained model. `tiny` loads GPT-2 for the perplexity detector."""


def pytest_addoption(parser):
    parser.addoption(
        "--plugin-only",
        action="store_true",
        help="Run only the tests marked `textattack` or `both_environments`.",
    )


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the markers.
def pytest_collection_modifyitems(config, items):
    """Mark the users of `HUB_MODEL_FIXTURES` slow, and deselect other environments' tests.

    A test runs in the environments that its markers name, and by default in the core one.
    """
    for item in items:
        if not HUB_MODEL_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)

    def is_selected(item):
        markers = {marker.name for marker in item.iter_markers()}
        if config.getoption("--plugin-only"):
            return not markers.isdisjoint({"textattack", "both_environments"})
        return has_textattack() or "textattack" not in markers

    config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
    items[:] = filter(is_selected, items)


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection traverses every object of torch and transformers.


def pytest_sessionfinish():
    gc.unfreeze()  # Otherwise native extensions report the frozen objects as leaks at exit.


def pytest_configure():
    if not huggingface_hub.constants.HF_HUB_OFFLINE:
        cache_hub_requests()
    # Workers share the cores. A subprocess needs its worker's thread count to round identically.
    if worker_count := int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
        thread_count = max(torch.get_num_threads() // worker_count, 1)
        os.environ["OMP_NUM_THREADS"] = str(thread_count)
        torch.set_num_threads(thread_count)


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    os.environ["DALA_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    for name in ("DALA_KIT", "DALA_JUDGE"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def short_distillation():
    """Reduce the step count for speed. Tests of adapter quality override it."""
    distil.STEPS = 30


@pytest.fixture(scope="module", autouse=True)
def garbage_collection(request):
    """Free the models in reference cycles, such as TextAttack's, after a module with slow tests."""
    yield
    items = (item for item in request.session.items if item.path == request.path)
    if any(item.get_closest_marker("slow") for item in items):
        gc.collect()


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working directory: a copy of a tiny victim, with a kit and a run of format 1."""
    directory = shutil.copytree(ROOT / "tests/format_1", tmp_path / "stored")
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture(scope="session")
def victim_and_kit():
    return load_victim(VICTIM, SHIPPED_KIT)


@pytest.fixture(scope="session")
def victim(victim_and_kit):
    return victim_and_kit[0]


@pytest.fixture(scope="session")
def eight_rows(tmp_path_factory):
    """Eight reviews. Row 3 is mislabelled, so that an attack skips it."""
    rows = load_demo_reviews()[:8]
    rows[3]["label"] = 1 - rows[3]["label"]
    return write_rows(tmp_path_factory.mktemp("data") / "eight.jsonl", rows)


@pytest.fixture(scope="session")
def evade_run(eight_rows, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("runs") / "evade"
    paths = ["--model", VICTIM, "--data", eight_rows, "--out", output_directory]
    run_dala("attack", *paths, "--preset", "evade", "--no-judge")
    return output_directory


@pytest.fixture(scope="session")
def standard_run(eight_rows, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("runs") / "standard"
    paths = ["--model", VICTIM, "--data", eight_rows, "--out", output_directory]
    run_dala("attack", *paths, "--query-budget", 60)
    return output_directory


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A tiny BERT victim, with its masked LM, its rows and a kit in the cache."""
    files = save_tiny_victim(tmp_path_factory.mktemp("tiny"), "bert")
    run_dala(*files.fit_arguments)
    return files
