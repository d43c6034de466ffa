"""`dala benchmark`."""

from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.options import SEARCH_PANEL, define_option
from textattack_dala.cli.terminal import build_table, print_lines, show_notes
from textattack_dala.search.settings import ATTACKS_HELP
lazy from textattack_dala import api
lazy from textattack_dala.report import formatting, sentences
lazy from textattack_dala.storage.run_directory import REPORT_FILENAME


def benchmark(
    model: o.Model,
    data: Annotated[str, define_option(f"The rows to attack. {o.DATA_HELP}")],
    out: Annotated[Path, define_option("The benchmark directory.")],
    kit: o.Kit = None,
    train: o.Train = None,
    attacks: Annotated[o.StringList, define_option(ATTACKS_HELP, panel=SEARCH_PANEL)] = None,
    edits: o.Edits = None,
    paraphrases: o.ParaphrasesFile = None,
    aim: o.Aim = None,
    target: o.Target = None,
    query_budget: o.QueryBudget = None,
    synonyms: Annotated[
        Path | None,
        define_option(
            "JSON word lists, for TextFooler and TextBugger.", panel=SEARCH_PANEL, exists=True
        ),
    ] = None,
    bert_attack_k: Annotated[
        int,
        define_option("BERT-Attack's candidates per word.", panel=SEARCH_PANEL, min=1, max=500),
    ] = 8,
    *,
    victim: o.Victim,
    rows: o.Rows,
    grading: o.UngatedGrading,
    chunk_rows: o.ChunkRows = None,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Compare our presets with the baselines on the same rows. Run it again to resume."""

    runs = api.benchmark(
        model,
        data,
        out=out,
        kit=kit,
        train=train,
        attacks=o.parse_list_option(attacks),
        edits=None if edits is None else o.parse_list_option(edits),
        paraphrases=paraphrases,
        aim=o.parse_list_option(aim) or None,
        target=target,
        query_budget=query_budget,
        synonyms=synonyms,
        bert_attack_k=bert_attack_k,
        rows=rows,
        victim=victim,
        grading=grading,
        chunk_rows=chunk_rows,
        trust_remote_code=trust_remote_code,
    )
    summaries = [run.summary for run in runs]
    shared_metrics = ("Clean accuracy", "False alarms, MSP", "False alarms, MD")
    print_lines(build_table(formatting.build_comparison_table(summaries)))
    print_lines(
        *(f"{name}: {formatting.RUN_FORMATTERS[name](summaries[0])}" for name in shared_metrics)
    )
    print_lines(
        sentences.describe_assumption(
            max(summaries, key=lambda summary: len(summary.settings.edits))
        )
    )
    show_notes(sentences.group_notes(summaries))
    print_lines(f"Report: {out / REPORT_FILENAME}")
