"""Run several attacks with the same rows, detectors and judge."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import lock_directory, write_json
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.pipeline.attackers import Attacker
from textattack_dala.pipeline.runner import AttackRunner, run_attack
from textattack_dala.storage.run_directory import (
    BENCHMARK_FILENAME,
    REPORT_FILENAME,
    SETTINGS_FILENAME,
    RunDirectory,
    pin_run_settings,
)
from textattack_dala.storage.settings import SharedRunSettings
from textattack_dala.storage.summary import Summary


def run_benchmark(
    runner: AttackRunner,
    factories: Mapping[str, Callable[[], Attacker]],
    output_directory: Path,
) -> list[Summary]:
    """Run each attack into a subdirectory of `output_directory`. A later call may add attacks."""

    def initialise_directory() -> None:
        with lock_directory(output_directory):
            if not (output_directory / BENCHMARK_FILENAME).exists() and any(
                (output_directory / name).exists() for name in (SETTINGS_FILENAME, REPORT_FILENAME)
            ):
                raise DalaError(
                    f"{output_directory} already holds a run or a report. Choose another --out."
                )
            pin_run_settings(output_directory / BENCHMARK_FILENAME, runner.get_settings())

    run_on_main_process(initialise_directory)
    return [
        run_attack(runner, build_attacker(), output_directory / name)
        for name, build_attacker in factories.items()
    ]


def update_benchmark_settings(path: Path, runs: Sequence[RunDirectory]) -> None:
    """Rewrite the shared settings of the benchmark in `path` from those of its first run."""
    with lock_directory(path):
        write_json(
            path / BENCHMARK_FILENAME,
            SharedRunSettings(**runs[0].settings.model_dump()).model_dump(),
        )
