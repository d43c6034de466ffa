"""Write the reproduction's Markdown tables, with each value next to the published one.

published.csv holds Tables 3, 5 and 6 of Wang, Dong, Caverlee and Yu (arXiv 2311.08598).
"""

import csv
from functools import cache
from pathlib import Path

from scipy.stats import binomtest

from textattack_dala.domain.defaults import BASELINES
from textattack_dala.domain.files import read_json
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.report.formatting import RUN_FORMATTERS
from textattack_dala.storage.run_directory import SUMMARY_FILENAME, RunDirectory
from textattack_dala.storage.transfer import TransferSummary

TASK_TITLES = {"sst2": "SST-2", "cola": "CoLA", "rte": "RTE", "mrpc": "MRPC"}
ATTACK_TITLES = {
    "textfooler": "TextFooler",
    "textbugger": "TextBugger",
    "deepwordbug": "DeepWordBug",
    "bert_attack": "BERT-Attack",
    "charmer_fast": "Charmer-Fast",
    "paper": "DALA (`paper`)",
    "no-msp": "without L_MSP",
    "no-md": "without L_MD",
    "no-adapter": "without the adapter",
    "evade": "`evade`",
    "standard": "`standard`",
}
COMPARED_ATTACKS = (*BASELINES, "paper", "evade", "standard")
ABLATIONS = ("no-msp", "no-md", "no-adapter")
PUBLISHED_COLUMNS = {
    "Accuracy after attack": "accuracy",
    "ASR": "asr",
    "NASR-MSP": "nasr_msp",
    "NASR-MD": "nasr_md",
    "DR-MSP": "dr_msp",
    "DR-MD": "dr_md",
}
TABLE_3_COLUMNS = ("Accuracy after attack", "ASR", "NASR-MSP", "NASR-MD")
TRANSFER = "llm"


def get_run_directory(task_directory, attack):
    return task_directory / ("baselines" if attack in BASELINES else "") / attack


@cache
def load_published_rows():
    with (Path(__file__).parent / "published.csv").open(encoding="utf-8") as table:
        return {(row["task"], row["attack"], row["model"]): row for row in csv.DictReader(table)}


def iterate_summaries(output_directory, attacks, model="victim"):
    """Yield (task, attack, summary) for each finished run of `attacks`."""
    for task in TASK_TITLES:
        for attack in attacks:
            run = get_run_directory(output_directory / task, attack)
            if model == "victim" and (run / SUMMARY_FILENAME).exists():
                yield task, attack, summarise_run(RunDirectory(run))
            elif (summary_path := run / model / SUMMARY_FILENAME).exists():
                yield task, attack, TransferSummary(**read_json(summary_path))


def format_cell(summary, column, published_value):
    value = RUN_FORMATTERS[column](summary).replace("%", "")
    return f"{value} *{float(published_value):.1f}*" if published_value else value


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_metric_table(output_directory, attacks, columns, model="victim"):
    rows = []
    for task, attack, summary in iterate_summaries(output_directory, attacks, model):
        published_row = load_published_rows().get((task, attack, model), {})
        cells = [
            format_cell(summary, name, published_row.get(PUBLISHED_COLUMNS.get(name)))
            for name in columns
        ]
        rows.append([TASK_TITLES[task], ATTACK_TITLES[attack], *cells])
    return format_table(["Task", "Attack", *columns], rows)


def format_clean_table(output_directory):
    rows = []
    targets = {
        task: summary
        for task, _, summary in iterate_summaries(output_directory, ["paper"], TRANSFER)
    }
    for task, _, summary in iterate_summaries(output_directory, ["paper"]):
        if task in targets:
            accuracies = [
                format_cell(
                    model_summary,
                    "Clean accuracy",
                    load_published_rows()[task, "clean", model]["accuracy"],
                )
                for model, model_summary in (("victim", summary), (TRANSFER, targets[task]))
            ]
            alarms = [format_cell(summary, f"False alarms, {name}", None) for name in ("MSP", "MD")]
            rows.append([TASK_TITLES[task], str(summary.rows), *accuracies, *alarms])
    header = ["Task", "Rows", "Victim", "Transfer target"]
    return format_table([*header, "False alarms, MSP", "False alarms, MD"], rows)


@cache
def read_evasive_indexes(run, detector):
    return {
        record.index
        for record in RunDirectory(run).read_records()
        if record.status == "succeeded" and detector not in record.flagged["adversarial"]
    }


def format_sign_test(indexes, other_indexes):
    """Two runs have the same rows, so a paired test has more power than their intervals."""
    win_count, loss_count = len(indexes - other_indexes), len(other_indexes - indexes)
    p_value = binomtest(win_count, win_count + loss_count).pvalue if win_count + loss_count else 1.0
    return f"{win_count} : {loss_count}" + (" \\*" if p_value < 0.05 else "")


def format_paired_table(output_directory):
    def format_difference(task, other, detector):
        runs = (get_run_directory(output_directory / task, attack) for attack in ("paper", other))
        return format_sign_test(*(read_evasive_indexes(run, detector) for run in runs))

    others = (*ABLATIONS, *BASELINES)
    finished_runs = {
        (task, attack)
        for task, attack, _ in iterate_summaries(output_directory, ["paper", *others])
    }
    tasks = [task for task in TASK_TITLES if (task, "paper") in finished_runs]
    rows = [
        [ATTACK_TITLES[other], detector.upper()]
        + [
            format_difference(task, other, detector) if (task, other) in finished_runs else ""
            for task in tasks
        ]
        for other in others
        for detector in ("msp", "md")
    ]
    return format_table(["DALA against", "Detector", *(TASK_TITLES[task] for task in tasks)], rows)


def write_tables(output_directory):
    sections = {
        "Accuracy on the clean rows": format_clean_table(output_directory),
        "Table 3: the victim": format_metric_table(
            output_directory, COMPARED_ATTACKS, (*TABLE_3_COLUMNS, "NASR-both", "Valid NASR")
        ),
        "Table 3: transfer": format_metric_table(
            output_directory, COMPARED_ATTACKS, TABLE_3_COLUMNS, TRANSFER
        ),
        "Tables 5 and 6: ablations": format_metric_table(
            output_directory, ("paper", *ABLATIONS), tuple(PUBLISHED_COLUMNS)
        ),
        "Row by row": (
            "Rows on which only DALA succeeds undetected : rows on which only the other does. "
            "A star marks p < 0.05 in a two-sided sign test, with no correction for the number "
            f"of tests.\n\n{format_paired_table(output_directory)}"
        ),
    }
    heading = (
        "# Our tables beside the paper's\n\n"
        "Written by `benchmarks/paper/reproduce.py`. Rates are percentages with 95% intervals, and "
        "the published figure follows in *italics*."
    )
    parts = [heading, *(f"## {title}\n\n{body}" for title, body in sections.items())]
    (output_directory / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
