"""`dala harden`."""

from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.fit import TRAINING_PANEL
from textattack_dala.cli.groups import OptionGroup
from textattack_dala.cli.options import define_option
from textattack_dala.cli.terminal import build_table, print_lines
from textattack_dala.training.hardening.settings import (
    KIT_EFFORT,
    SCAN_ROWS,
    TEST_ROWS,
    HardenSettings,
)
from textattack_dala.training.settings import FitSettings
lazy from textattack_dala import api
lazy from textattack_dala.report.hardening import (
    CIRCULARITY_NOTE,
    build_hardening_table,
    format_old_bugs,
)

DEFAULT_SETTINGS, KITS_PANEL = HardenSettings(), "The three kits"


def build_harden_settings(
    effort: Annotated[
        float, define_option("Multiplier for the amount of training.", panel=TRAINING_PANEL)
    ] = DEFAULT_SETTINGS.effort,
    lora: Annotated[
        bool, define_option("Train LoRA or all weights.", "--lora/--full", panel=TRAINING_PANEL)
    ] = DEFAULT_SETTINGS.lora,
    learning_rate: Annotated[
        float | None,
        define_option("Default: 1e-4, or 5e-4 with LoRA.", panel=TRAINING_PANEL),
    ] = None,
    consistency: Annotated[
        float, define_option("The weight of the consistency loss.", panel=TRAINING_PANEL)
    ] = DEFAULT_SETTINGS.consistency,
    spelling: Annotated[
        bool, define_option("Pretrain the lowest layer on misspellings.", panel=TRAINING_PANEL)
    ] = DEFAULT_SETTINGS.spelling,
    correct_typos: Annotated[
        bool,
        define_option(
            "Save a tokenizer that maps typos to their words.",
            "--correct-typos",
            panel=TRAINING_PANEL,
        ),
    ] = DEFAULT_SETTINGS.correct_typos,
    withheld_share: Annotated[
        float,
        define_option(
            "The share of phrases and misspellings held out of training.", panel=TRAINING_PANEL
        ),
    ] = DEFAULT_SETTINGS.withheld_share,
    seed: o.Seed = DEFAULT_SETTINGS.seed,
) -> HardenSettings:
    return HardenSettings(**locals())


def harden(
    model: Annotated[str, define_option("A transformers classifier: a hub name or a directory.")],
    train: Annotated[str, define_option(f"Labelled training rows. {o.DATA_HELP}")],
    test: Annotated[
        str, define_option(f"Labelled test rows. Unless -n is given, {TEST_ROWS} are attacked.")
    ],
    out: Annotated[Path, define_option("The output directory. The new model is OUT/model.")],
    kit: Annotated[
        Path | None, define_option("A kit whose label names and --label-map to use.")
    ] = None,
    edits: o.Edits = None,
    paraphrases: o.ParaphrasesFile = None,
    perturbations: Annotated[
        str | None, define_option("The perturbations to scan with and to train on.")
    ] = None,
    scan_rows: Annotated[int, define_option("The maximum number of rows in a scan.")] = SCAN_ROWS,
    query_budget: o.QueryBudget = None,
    kit_effort: Annotated[
        float, define_option("`dala fit`'s --effort.", panel=KITS_PANEL)
    ] = KIT_EFFORT,
    masked_lm: Annotated[
        str | None, define_option("`dala fit`'s --masked-lm.", panel=KITS_PANEL)
    ] = None,
    *,
    settings: Annotated[HardenSettings, OptionGroup(build_harden_settings)],
    rows: o.Rows,
    grading: o.UngatedGrading,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Retrain a model against its bugs, and compare it with a control. Run it again to resume."""

    hardened = api.harden(
        model,
        train,
        test,
        out=out,
        kit=kit,
        settings=settings,
        kit_settings=FitSettings(effort=kit_effort, masked_lm=masked_lm, seed=settings.seed),
        edits=None if edits is None else o.parse_list_option(edits),
        paraphrases=paraphrases,
        perturbations=perturbations,
        scan_rows=scan_rows,
        query_budget=query_budget,
        rows=rows,
        grading=grading,
        trust_remote_code=trust_remote_code,
    )
    comparison = hardened.comparison
    print_lines(
        build_table(build_hardening_table(comparison)),
        *format_old_bugs(comparison),
        *([CIRCULARITY_NOTE] if settings.correct_typos else []),
        f"The scans are of {comparison.scanned_rows:,} test rows, clean accuracy is of "
        f"{comparison.accuracy_rows:,}, and the attacks are on {comparison.test_rows:,}. "
        "The control took the same "
        f"{comparison.training.steps:,} steps, with no edits.",
        f"{comparison.dropped_test_rows:,} training rows were also test rows, and were dropped.",
        f"What still fools it: {hardened.after.report}",
        f"The model is in {hardened.model}",
    )
