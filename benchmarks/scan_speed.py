"""Measure the time and the memory of `dala scan`, each case as a whole process.

python benchmarks/scan_speed.py SST2_DIRECTORY [sklearn] [distilbert] [large]

The directory holds train.jsonl, with `sentence` and `label`. The scikit-learn victim is trained on
its first rows inside the measured process. The scanned rows are distinct ones from its end.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import wraps
from itertools import count, islice
from pathlib import Path

from textattack_dala.domain.defaults import DEMO_VICTIM
lazy from textattack_dala import cli
lazy from textattack_dala.api import scanning

SKLEARN_VICTIM = f"{Path(__file__).parent / 'victims' / 'tfidf.py'}:model"
CASES = {
    "sklearn": (SKLEARN_VICTIM, 1_000),
    "distilbert": (DEMO_VICTIM, 200),
    "large": (SKLEARN_VICTIM, 100_000),
}
MIN_WORD_COUNT = 10
"""Most rows of SST-2's training set are short phrases, which would flatter the timings."""


def write_rows(source_path, path, row_count):
    """Write `row_count` distinct rows. Once the sentences run out, they repeat with a number."""
    with source_path.open(encoding="utf-8") as lines:
        labels = {row["sentence"].strip(): row["label"] for row in map(json.loads, lines)}
    sentences = [text for text in reversed(labels) if len(text.split()) >= MIN_WORD_COUNT]
    rows = (
        {"sentence": f"{text} ( {copy} )" if copy else text, "label": labels[text]}
        for copy in count()
        for text in sentences
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in islice(rows, row_count))


def measure_scan(result_path, *arguments):
    """Run `dala scan` in this process. Start-up ends when the victim and the rows are open."""
    result = {"victim_seconds": 0.0, "query_count": 0}
    build_scan = scanning.build_scan

    def build_timed_scan(config):
        pipeline = build_scan(config)
        predict = pipeline.victim.predict

        @wraps(predict)
        def predict_with_timing(texts, *options):
            start_time = time.process_time()
            try:
                return predict(texts, *options)
            finally:
                result["victim_seconds"] += time.process_time() - start_time
                result["query_count"] += len(texts)

        pipeline.victim.predict = predict_with_timing
        result["start_up_seconds"] = time.process_time()
        return pipeline

    scanning.build_scan = build_timed_scan
    try:
        cli.main(["scan", *arguments])
    finally:
        result["cpu_seconds"] = time.process_time()
        result["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        result["has_torch"] = "torch" in sys.modules
        Path(result_path).write_text(json.dumps(result))


def run_case(name, training_path, row_count, perturbations):
    model, default_row_count = CASES[name]
    row_count = row_count or default_row_count
    with tempfile.TemporaryDirectory() as directory:
        data_path, result_path, output = (
            Path(directory, name) for name in ("rows.jsonl", "result", "scan")
        )
        write_rows(training_path, data_path, row_count)
        options = ["--model", model, "--data", data_path, "--out", output]
        options += ["--perturbations", perturbations]
        start_time = time.perf_counter()
        subprocess.run(
            [sys.executable, __file__, "--measure", result_path, *options],
            env=os.environ | {"TRAINING_DATA": str(training_path)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        wall_seconds = time.perf_counter() - start_time
        result = json.loads(result_path.read_text())
        disk_megabytes = sum(path.stat().st_size for path in output.iterdir()) / 2**20
    victim_fraction = result["victim_seconds"] / (
        result["cpu_seconds"] - result["start_up_seconds"]
    )
    print(
        f"{name}: {row_count:,} rows, {result['query_count']:,} queries, {wall_seconds:.1f} s "
        f"({result['cpu_seconds']:.1f} s of CPU, {result['start_up_seconds']:.1f} s to start), "
        f"{victim_fraction:.1%} of the CPU time after start-up in the victim, "
        f"{result['megabytes']:.0f} MB of memory, {disk_megabytes:.0f} MB on disk, "
        f"torch {'imported' if result['has_torch'] else 'not imported'}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("-n", type=int, help="Overrides the row count of each case.")
    parser.add_argument("--perturbations", default="default")
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        run_case(name, arguments.directory / "train.jsonl", arguments.n, arguments.perturbations)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_scan(*sys.argv[2:])
    else:
        main()
