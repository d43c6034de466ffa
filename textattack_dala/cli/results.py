"""The commands that work on results: `score`, `transfer`, `report` and `export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from textattack_dala.cli import options as o
from textattack_dala.cli.groups import OptionGroup
from textattack_dala.cli.options import define_option
from textattack_dala.cli.terminal import apply_gate, build_table, print_lines, show_notes, show_run
lazy from textattack_dala import api
lazy from textattack_dala.report import formatting

ROW_SELECTION_OPTIONS = ("count", "shuffle", "text_columns", "label_column", "seed")
Run = Annotated[Path, typer.Argument(help="A run directory.", exists=True)]
Reviews = Annotated[
    Path | None, define_option("A reviews file saved by the report.", exists=True, dir_okay=False)
]


def score(
    results: Annotated[
        Path,
        typer.Argument(help="A run, a benchmark, TextAttack's CSV log, or a table.", exists=True),
    ],
    model: Annotated[str | None, define_option("The victim. Default: the run's.")] = None,
    out: Annotated[Path | None, define_option("For a file: the run directory to create.")] = None,
    kit: o.Kit = None,
    reviews: Reviews = None,
    *,
    victim: o.Victim,
    rows: Annotated[Any, OptionGroup(o.build_data_options, excluded_options=ROW_SELECTION_OPTIONS)],
    grading: o.Grading,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Compute every metric for any tool's results. A dala run is regraded in place.

    With --reviews and no other grading option, it only stores the reviews in the run.
    """

    runs = api.score(
        results,
        model=model,
        out=out,
        kit=kit,
        reviews=reviews,
        rows=rows,
        victim=victim,
        grading=grading,
        trust_remote_code=trust_remote_code,
    )
    for run in runs:
        show_run(run)
    for run in runs:
        apply_gate(run.gate_failure)


def transfer(
    run: Run,
    target: Annotated[
        str, define_option("A causal or seq2seq hub model, or the endpoint's model.")
    ],
    endpoint: o.Endpoint = None,
    prompt: o.Prompt = None,
    label_names: o.LabelNames = None,
    out: Annotated[Path | None, define_option("Default: RUN/transfer/TARGET.")] = None,
    *,
    server: Annotated[
        Any, OptionGroup(o.build_server_options, excluded_options=("texts_per_request",))
    ],
) -> None:
    """Replay a run, or each run of a benchmark, against a zero-shot language model."""

    summaries = api.transfer(
        run,
        target,
        endpoint=endpoint,
        prompt=prompt,
        label_names=o.parse_list_option(label_names),
        out=out,
        server=server,
    )
    metric_names = (
        "Clean accuracy",
        "Accuracy after attack",
        "ASR",
        "NASR-MSP",
        "NASR-MD",
        "NASR-both",
    )
    rows = [["Attack", *metric_names, "Unparseable, clean / attacked"]]
    for summary in summaries:
        unparseable = "{clean} / {attacked}".format(**summary.unparseable)
        cells = [formatting.RUN_FORMATTERS[name](summary) for name in metric_names]
        rows.append([formatting.format_attack_title(summary), *cells, unparseable])
    print_lines(f"Transfer to {target}, with the source victim's detectors", build_table(rows))
    show_notes(dict.fromkeys(note for summary in summaries for note in summary.notes))


def report(run: Run) -> None:
    """Rebuild the report.html of a run or a benchmark."""

    print_lines(f"Report: {api.report(run)}")


def export(
    run: Run,
    out: Annotated[Path, define_option("A .jsonl, .json, .parquet, .csv, .tsv or .xlsx file.")],
    overwrite: o.Overwrite = False,
    reviews: Reviews = None,
    accepted_only: Annotated[
        bool, define_option("Only accepted findings.", "--accepted-only")
    ] = False,
) -> None:
    """Write a run's findings, with their true labels as the data spells them, as training data."""

    row_count = api.export(
        run, out, overwrite=overwrite, reviews=reviews, accepted_only=accepted_only
    )
    print_lines(f"Wrote {row_count} rows to {out}")
