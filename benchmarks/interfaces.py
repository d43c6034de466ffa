"""Time one unjudged attack through `dala attack`, `textattack attack` and Python.

python benchmarks/interfaces.py --data sst2/validation.jsonl --preset evade -n 300

Each runs as a whole process on 1 row and on N. The difference gives the time per row without
start-up.
"""

import argparse
import json
import tempfile
from pathlib import Path

from timing import time_dala, time_python

from textattack_dala.data import DataOptions, Examples
from textattack_dala.domain.defaults import DEMO_VICTIM

RECIPE_PATH = Path(__file__).parents[1] / "recipes" / "dala.py"
DATASET_TEMPLATE = """import json, textattack
rows = json.load(open({rows!r}))
dataset = textattack.datasets.Dataset(rows, input_columns={columns!r})
"""
SCRIPT_TEMPLATE = """from textattack_dala import DALA
import textattack
from transformers import AutoModelForSequenceClassification as Model, AutoTokenizer
{dataset}
model, tokenizer = Model.from_pretrained({model!r}), AutoTokenizer.from_pretrained({model!r})
wrapper = textattack.models.wrappers.HuggingFaceModelWrapper(model, tokenizer)
attack = DALA.build(wrapper, {preset!r})
results = [attack.attack(*dataset[index]) for index in range(len(dataset))]
"""


def build_dataset_code(options, row_count, directory):
    examples = Examples.open_source(
        options.data, [options.label_names], DataOptions(count=row_count)
    )
    rows = [(row.text if len(row.text) > 1 else row.text[0], row.label) for row in examples]
    (directory / "rows.json").write_text(json.dumps(rows))
    return DATASET_TEMPLATE.format(
        rows=str(directory / "rows.json"), columns=list(examples.columns)
    )


def time_dala_command(options, row_count, directory):
    arguments = ["--model", options.model, "--data", options.data, "--out", directory / "run"]
    return time_dala(
        "attack", *arguments, "--preset", options.preset, "-n", row_count, "--no-judge"
    )


def time_textattack_command(options, row_count, directory):
    (directory / "rows.py").write_text(build_dataset_code(options, row_count, directory))
    recipe = options.recipe or f"{RECIPE_PATH}^{options.preset}"
    arguments = [
        "--model-from-huggingface",
        options.model,
        "--dataset-from-file",
        directory / "rows.py",
    ]
    command = [
        "-m",
        "textattack",
        "attack",
        "--attack-from-file",
        recipe,
        *arguments,
        "-n",
        row_count,
    ]
    return time_python(*command, environment={"DALA_JUDGE": "none"})


def time_python_api(options, row_count, directory):
    dataset = build_dataset_code(options, row_count, directory)
    return time_python(
        "-c", SCRIPT_TEMPLATE.format(dataset=dataset, model=options.model, preset=options.preset)
    )


INTERFACES = {
    "dala": time_dala_command,
    "textattack": time_textattack_command,
    "python": time_python_api,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_VICTIM)
    parser.add_argument("--data", required=True)
    parser.add_argument("--label-names", nargs="+", default=["negative", "positive"])
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--recipe", help="Another recipe file, for `textattack attack`.")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("-n", type=int, default=300)
    options = parser.parse_args()
    if options.n < 2:
        parser.error(f"-n must be >= 2; got {options.n}.")
    print("interface   1 row (s)  N rows (s)  s per row    GB")
    for name in options.through:
        timings = []
        for row_count in (1, options.n):
            with tempfile.TemporaryDirectory() as directory:
                timings.append(INTERFACES[name](options, row_count, Path(directory)))
        single, full = timings
        seconds_per_row = (full["wall"] - single["wall"]) / (options.n - 1)
        print(
            f"{name:12}{single['wall']:9.1f}{full['wall']:12.1f}"
            f"{seconds_per_row:11.3f}{full['gb']:6.1f}"
        )


if __name__ == "__main__":
    main()
