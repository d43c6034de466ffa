"""Measure how busy the scheduler keeps a simulated device, whose latency is fixed for any batch.

python benchmarks/scheduler.py sst2/train.jsonl [--rows 2000] [--latency 0.05] [--sequential]

The victim is a TF-IDF model that is trained on the file and sleeps until the latency has passed.
The default of 50 ms is about one round trip to a hosted model. It is also the time of one full GPU
batch of BERT-base: 32,768 tokens take 5.6 TFLOP, at an assumed 110 TFLOP a second.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from textattack_dala import api
from textattack_dala.inference.readings import Readings
from textattack_dala.pipeline import attack, runner
from textattack_dala.victims import Victim

MIN_WORD_COUNT = 8


class SimulatedDevice(Victim):
    name = fingerprint = "simulated device"
    label_names = ("negative", "positive")

    def __init__(self, model, latency):
        self.model, self.latency = model, latency
        self.start_times, self.batch_sizes = [], []

    def read(self, texts):
        self.start_times.append(start_time := time.perf_counter())
        self.batch_sizes.append(len(texts))
        logits = self.model.predict_log_proba([text for (text,) in texts])
        time.sleep(max(start_time + self.latency - time.perf_counter(), 0))
        return Readings.from_logits(texts, logits)


def disable_overlap():
    """Run one chunk at a time, with narrow rounds, as for a model on the CPU."""
    attack.is_latency_bound = runner.is_latency_bound = lambda victim: False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "data", type=Path, help="JSON lines with `sentence` and a `label` of 0 or 1."
    )
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--latency", type=float, default=0.05, help="In seconds.")
    parser.add_argument("--edits", nargs="+", help="By default, those of `standard`.")
    parser.add_argument("--sequential", action="store_true", help=disable_overlap.__doc__)
    options = parser.parse_args()
    if options.sequential:
        disable_overlap()
    rows = [json.loads(line) for line in options.data.read_text().splitlines()]
    rows = [row for row in rows if len(row["sentence"].split()) >= MIN_WORD_COUNT]
    test_rows, training_rows = rows[: options.rows], rows[options.rows :]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.1, max_iter=300))
    model.fit([row["sentence"] for row in training_rows], [row["label"] for row in training_rows])
    device = SimulatedDevice(model, options.latency)
    with tempfile.TemporaryDirectory() as directory:
        run = api.attack(
            device,
            [{"text": row["sentence"], "label": row["label"]} for row in test_rows],
            out=Path(directory, "run"),
            edits=options.edits,
            rows=api.DataOptions(count=None),
            grading=api.Grading(no_judge=True),
        )
        summary = run.summary
    # From the first call to the end of the last. The TF-IDF model's own time never counts as busy.
    sizes = device.batch_sizes
    seconds = device.start_times[-1] + options.latency - device.start_times[0]
    batch_sizes = [size for size in sizes if size > 1]
    print(f"{len(test_rows)} rows in {seconds:.1f} s, with {time.process_time():.1f} s of CPU time")
    print(f"Busy: {len(sizes) * options.latency / seconds:.1%}")
    print(f"Texts a second: {sum(sizes) / seconds:.0f}")
    print(f"Calls with one text, mostly confirmations: {sizes.count(1)}")
    print(f"Other calls: {len(batch_sizes)}, of {sum(batch_sizes) / len(batch_sizes):.0f} texts")
    print(f"Queries a row: {summary.queries:.1f}; ASR: {summary.asr:.1%}")


if __name__ == "__main__":
    main()
