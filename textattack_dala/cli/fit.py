"""`dala fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from textattack_dala.cli import options as o
from textattack_dala.cli.options import define_option
from textattack_dala.cli.terminal import print_lines, show_notes
from textattack_dala.training.settings import FitSettings
lazy from textattack_dala import api

TRAINING_PANEL, PAPER_PANEL = "Training", "The paper's adapter"


def fit(
    model: o.Model,
    train: Annotated[str, define_option(f"Training rows. {o.DATA_HELP}")],
    out: Annotated[Path | None, define_option("The kit directory. Default: your cache.")] = None,
    loss: Annotated[
        str | None,
        define_option("Adapters to train: aligned (default), paper or both.", panel=TRAINING_PANEL),
    ] = None,
    msp_term: Annotated[
        bool | None, define_option("Include L_MSP. Default: on.", panel=TRAINING_PANEL)
    ] = None,
    md_term: Annotated[
        bool | None, define_option("Include L_MD. Default: on.", panel=TRAINING_PANEL)
    ] = None,
    effort: Annotated[
        float | None, define_option("Multiplier for the amount of training.", panel=TRAINING_PANEL)
    ] = None,
    masked_lm: Annotated[
        str | None,
        define_option("The masked LM. Default: chosen for the victim.", panel=TRAINING_PANEL),
    ] = None,
    guard_model: Annotated[
        str | None,
        define_option("The entailment or instruction model used as guard.", panel=TRAINING_PANEL),
    ] = None,
    config: Annotated[
        Path | None, define_option("A TOML file of these settings.", panel=TRAINING_PANEL)
    ] = None,
    steps: Annotated[int | None, define_option("Default: 200.", panel=PAPER_PANEL)] = None,
    epochs: Annotated[int | None, define_option("Instead of --steps.", panel=PAPER_PANEL)] = None,
    batch_size: Annotated[
        int | None, define_option("Default: up to 16.", panel=PAPER_PANEL)
    ] = None,
    learning_rate: Annotated[
        float | None, define_option("Default: 1e-4.", panel=PAPER_PANEL)
    ] = None,
    victim_encoder: Annotated[
        bool | None, define_option("Start from the victim's encoder.", panel=PAPER_PANEL)
    ] = None,
    task: o.Task = None,
    label_names: o.LabelNames = None,
    false_alarm_rate: o.FalseAlarmRate = None,
    language: o.Language = None,
    trust_labels: o.TrustLabels = False,
    *,
    context: typer.Context,
    victim: o.Victim,
    rows: o.Rows,
    overwrite: o.Overwrite = False,
    trust_remote_code: o.TrustCode = False,
) -> None:
    """Fit a kit (detectors and adapters) to a model. Run it again to resume."""
    seed_source = context.get_parameter_source("seed")
    has_explicit_seed = seed_source is not None and seed_source.name != "DEFAULT"
    settings = FitSettings.from_toml(
        config,
        default_loss=(context.obj or {}).get("loss"),
        loss=loss,
        msp_term=msp_term,
        md_term=md_term,
        effort=effort,
        masked_lm=masked_lm,
        guard_model=guard_model,
        steps=steps,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        victim_encoder=victim_encoder,
        task=task,
        false_alarm_rate=false_alarm_rate,
        language=language,
        seed=rows.seed if has_explicit_seed else None,
    )

    kit = api.fit(
        model,
        train,
        out=out,
        settings=settings,
        rows=replace(rows, seed=settings.seed),
        victim=victim,
        label_names=o.parse_list_option(label_names),
        trust_labels=trust_labels,
        overwrite=overwrite,
        trust_remote_code=trust_remote_code,
    )
    if step := kit.manifest.paper_collapse_step:
        show_notes([f"The paper's adapter collapsed at step {step}: two tokens fill most masks."])
    print_lines(f"The kit is in {kit.directory}")
