"""`dala attack`."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.options import SEARCH_PANEL, define_option
from textattack_dala.cli.terminal import apply_gate, show_edits, show_run, show_verdict
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.search.settings import DEFAULT_PRESET, AimAt
lazy from textattack_dala import api
lazy from textattack_dala.storage.run_directory import SUMMARY_FILENAME

DEFAULT_RUNS_DIRECTORY = Path("dala-runs")


def attack(
    model: o.Model,
    data: Annotated[str | None, define_option(f"The rows to attack. {o.DATA_HELP}")] = None,
    text: Annotated[
        o.StringList, define_option("One text to attack. Give it twice for a pair.")
    ] = None,
    out: Annotated[
        Path | None,
        define_option(f"The run directory. Default: a new one in {DEFAULT_RUNS_DIRECTORY}/."),
    ] = None,
    kit: o.Kit = None,
    train: o.Train = None,
    preset: Annotated[
        str, define_option("standard, evade or paper.", panel=SEARCH_PANEL)
    ] = DEFAULT_PRESET,
    edits: o.Edits = None,
    paraphrases: o.ParaphrasesFile = None,
    findings_per_row: Annotated[
        int,
        define_option(
            "The maximum number of distinct findings per text.",
            panel=SEARCH_PANEL,
            min=1,
            max=100,
        ),
    ] = 1,
    query_budget: o.QueryBudget = None,
    no_adapter: Annotated[
        bool,
        define_option("Search with the LoRA adapter disabled.", "--no-adapter", panel=SEARCH_PANEL),
    ] = False,
    aim: o.Aim = None,
    aim_at: Annotated[
        AimAt,
        define_option(
            "The target detector score: just within the threshold, or mid-range of clean rows.",
            panel=SEARCH_PANEL,
        ),
    ] = "edge",
    target: o.Target = None,
    protect: o.Protect = None,
    edit_columns: o.EditColumns = None,
    unmasked: Annotated[
        bool,
        define_option(
            "Generate candidates from the unmasked text only.", "--unmasked", panel=SEARCH_PANEL
        ),
    ] = False,
    score_only: Annotated[
        bool,
        define_option(
            "Use no gradients. The kit may be a stand-in's.", "--score-only", panel=SEARCH_PANEL
        ),
    ] = False,
    *,
    victim: o.Victim,
    rows: o.Rows,
    grading: o.Grading,
    chunk_rows: o.ChunkRows = None,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Attack a model on a data set or one text. Run it again to resume."""
    if (data is None) == (text is None):
        raise DalaError("Give either --data or --text.")
    if data and not out:
        # The server limits are reset, so that a higher --max-queries or --timeout resumes the run.
        arguments = dict(locals()) | {"victim": replace(victim, server=type(victim.server)())}
        out = _select_output_directory(data, repr(sorted(arguments.items())))

    run = api.attack(
        model,
        data,
        text=text,
        out=out,
        kit=kit,
        train=train,
        preset=preset,
        edits=None if edits is None else o.parse_list_option(edits),
        paraphrases=paraphrases,
        findings_per_row=findings_per_row,
        query_budget=query_budget,
        adapter=not no_adapter,
        aim=o.parse_list_option(aim) or None,
        aim_at=aim_at,
        target=target,
        protect=o.parse_list_option(protect),
        edit_columns=o.parse_list_option(edit_columns),
        unmasked=unmasked,
        score_only=score_only,
        rows=rows,
        victim=victim,
        grading=grading,
        chunk_rows=chunk_rows,
        trust_remote_code=trust_remote_code,
    )
    if text:
        show_edits(run.records(), run.summary.settings.label_names)
    if out:
        show_run(run, with_edits=not text)
    else:
        show_verdict(run.summary)
    apply_gate(run.gate_failure)


def _select_output_directory(data: str, command: str) -> Path:
    """Return the directory of an unfinished run of the same `command`, or else a new one."""

    name = re.sub(r"\W+", "-", Path(data).stem) + f"-{compute_digest(command)[:6]}"
    directories = (DEFAULT_RUNS_DIRECTORY / f"{name}-{suffix}" for suffix in itertools.count(1))
    return next(
        directory for directory in directories if not (directory / SUMMARY_FILENAME).exists()
    )
