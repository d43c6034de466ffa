"""Fine-tune a classifier to attack, or retrain one on exported findings."""

from pathlib import Path
from typing import Annotated

import typer

from textattack_dala.cli.options import parse_list_option
from textattack_dala.training.victims import fine_tune_victim


def main(
    encoder: Annotated[str, typer.Option(help="A pretrained encoder, or a classifier.")],
    train: Annotated[list[str], typer.Option(help="A file of labelled rows. May be repeated.")],
    label_names: Annotated[list[str], typer.Option(help="The classes, in the order of their ids.")],
    out: Annotated[Path, typer.Option()],
    epochs: int = 3,
    tokens: Annotated[float, typer.Option(help="Stop after this many tokens.")] = float("inf"),
    learning_rate: float = 5e-5,
    seed: int = 0,
) -> None:
    names = parse_list_option(label_names)
    fine_tune_victim(
        encoder,
        train,
        names,
        out,
        epochs=epochs,
        tokens=tokens,
        learning_rate=learning_rate,
        seed=seed,
    )


if __name__ == "__main__":
    typer.run(main)
