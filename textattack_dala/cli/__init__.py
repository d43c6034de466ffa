"""The `dala` command. Heavy modules are imported lazily, so that `--help` is fast."""

import gc
import io
import logging
import sys
import traceback
from collections.abc import Sequence

import typer

from textattack_dala.cli import (
    attack,
    augment,
    benchmark,
    defences,
    demo,
    fit,
    harden,
    paraphrase,
    recipe,
    regression,
    results,
    scan,
)
from textattack_dala.cli.groups import expand_option_groups
from textattack_dala.cli.streams import escape_standard_streams
from textattack_dala.cli.terminal import GateFailedError, print_error
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.escaping import escape_message

EXIT_GATE_FAILED, EXIT_BAD_INPUT, EXIT_CRASHED, EXIT_INTERRUPTED = 1, 2, 3, 130
GC_THRESHOLD = 100_000
"""At the default threshold, garbage collection takes a quarter of the time to import torch."""
LIST_OPTIONS = {
    *("--label-names", "--label-map", "--text-columns", "--edit-columns"),
    *("--protect", "--aim", "--attacks", "--edits", "--detector"),
    *("--perturbations", "--slice-by"),
}
COMMANDS_WITHOUT_POSITIONALS = {"scan", "fit", "paraphrase", "attack", "benchmark", "harden"}

app = typer.Typer(
    help="Find where your text classifier breaks, how often, and how to fix it. Start with `scan`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(demo.demo, scan.scan, fit.fit, paraphrase.paraphrase),
    *(attack.attack, benchmark.benchmark, harden.harden, augment.augment),
    *(regression.replay, regression.compare),
    *(results.score, results.transfer, results.report, results.export),
    recipe.recipe,
    defences.normaliser,
):
    app.command()(expand_option_groups(command))


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_message(super().format(record))


def main(arguments: Sequence[str] | None = None, **defaults: str) -> None:
    """Run the command line. `arguments` and a --config file override `defaults`."""
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("textattack_dala"), logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter())
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    logging.getLogger("jieba").disabled = True  # It logs at DEBUG level when it loads.
    arguments = _expand_list_options(list(sys.argv[1:] if arguments is None else arguments))
    with escape_standard_streams():
        sys.exit(_run_command(arguments, defaults))


def _run_command(arguments: list[str], defaults: dict[str, str]) -> int:
    """Python and many libraries exit with 1 when they fail, but here that is the gate's code."""
    try:
        app(arguments, prog_name="dala", obj=defaults)
    except GateFailedError as failure:
        print_error(f"Gate failed: {failure}")
        return EXIT_GATE_FAILED
    except (DalaError, OSError) as error:
        print_error(f"Error: {error}")
        return EXIT_BAD_INPUT
    except SystemExit as exit_request:
        if exit_request.code == EXIT_INTERRUPTED:
            print_error("Interrupted. Completed work is saved; rerun the command to resume.")
        if exit_request.code in (None, 0, EXIT_BAD_INPUT, EXIT_INTERRUPTED):
            return int(exit_request.code or 0)
        print_error(f"Error: stopped early ({exit_request.code}).")
        return EXIT_CRASHED
    except BaseException:
        print_error(traceback.format_exc())
        return EXIT_CRASHED
    return 0


def _expand_list_options(arguments: list[str]) -> list[str]:
    """Expand `--attacks a b` to `--attacks a --attacks b`, in commands with no positionals."""
    if COMMANDS_WITHOUT_POSITIONALS.isdisjoint(arguments[:1]):
        return arguments
    expanded: list[str] = []
    for argument in arguments:
        if len(expanded) > 1 and expanded[-2] in LIST_OPTIONS and not argument.startswith("-"):
            expanded.append(expanded[-2])
        expanded.append(argument)
    return expanded
