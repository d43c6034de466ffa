"""Write the training curve as a table and a plot."""

from matplotlib.figure import Figure
from tables import (
    TASK_TITLES,
    format_cell,
    format_sign_test,
    format_table,
    load_published_rows,
    read_evasive_indexes,
)

from textattack_dala.domain.files import write_atomically, write_text
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.report.formatting import format_percent
from textattack_dala.storage.run_directory import SUMMARY_FILENAME, RunDirectory

KIT, RUN = "kit", "run"
COLUMNS = ("ASR", "NASR-MSP", "NASR-MD", "DR-MSP", "DR-MD")
LINES = {
    "ASR": ("asr", "#333333", lambda rates: rates.asr),
    "NASR-MD": ("nasr_md", "#2f6fb3", lambda rates: rates.nasr["md"]),
    "NASR-MSP": ("nasr_msp", "#d1495b", lambda rates: rates.nasr["msp"]),
}


def find_finished_runs(output_directory):
    """Return the directories of the finished runs, by task and then by step."""
    curves = {}
    for task in TASK_TITLES:
        runs = [
            path.parent
            for path in (output_directory / task).glob(f"[0-9]*/{RUN}/{SUMMARY_FILENAME}")
        ]
        if runs:
            curves[task] = dict(sorted((int(run.parent.name), run) for run in runs))
    return curves


def format_curve_table(curves):
    rows = []
    for task, runs in curves.items():
        for step, run in runs.items():
            summary = summarise_run(RunDirectory(run))
            cells = [format_cell(summary, name, None) for name in COLUMNS]
            sign_tests = [
                format_sign_test(
                    read_evasive_indexes(run, name), read_evasive_indexes(runs[0], name)
                )
                if step and 0 in runs
                else ""
                for name in ("msp", "md")
            ]
            classes = ", ".join(
                f"{label.name} {format_percent(label.asr)}" for label in summary.by_class
            )
            rows.append(
                [TASK_TITLES[task], str(step), *cells, classes.replace("%", ""), *sign_tests]
            )
    extra_columns = ["ASR by true class", "Against step 0, MSP", "Against step 0, MD"]
    return format_table(["Task", "Step", *COLUMNS, *extra_columns], rows)


def plot_curves(curves):
    figure = Figure(figsize=(4.4 * max(len(curves), 2), 3.6), layout="constrained")
    axes = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axis, (task, runs) in zip(axes, curves.items(), strict=True):
        summaries = [summarise_run(RunDirectory(run)) for run in runs.values()]
        for name, (key, colour, get_rate) in LINES.items():
            lower_bounds, upper_bounds = zip(
                *(get_rate(summary.intervals) for summary in summaries), strict=True
            )
            axis.plot(list(runs), list(map(get_rate, summaries)), "o-", color=colour, label=name)
            axis.fill_between(
                list(runs), lower_bounds, upper_bounds, color=colour, alpha=0.13, linewidth=0
            )
            published_rate = float(load_published_rows()[task, "paper", "victim"][key]) / 100
            axis.axhline(published_rate, color=colour, linestyle=":", linewidth=1)
        title = f"{TASK_TITLES[task]}, {summaries[0].counts.attacked} rows attacked"
        axis.set(title=title, xlabel="Training steps", ylim=(0, 1.03))
        axis.yaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].plot([], [], ":", color="grey", label="Published, after 20 epochs")
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return figure


def write_curve(output_directory):
    curves = find_finished_runs(output_directory)
    write_text(output_directory / "curve.md", format_curve_table(curves) + "\n")
    with write_atomically(output_directory / "curve.png") as temporary_path:
        plot_curves(curves).savefig(temporary_path, format="png", dpi=100)
