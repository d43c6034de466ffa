"""Time our attacks and the baselines as whole processes, sequentially. Use an idle machine.

python benchmarks/speed.py --data sst2/validation.jsonl --out work/speed

The times of `standard` and `typo` include judging, and the others do not. A finished attack is not
rerun. For real faults per second, multiply the last column by the pass rate from reading.py.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from reading import select_eligible_records
from timing import load_or_measure, time_dala
from verify import find_false_successes

from textattack_dala.domain.defaults import DEMO_VICTIM
from textattack_dala.domain.files import pin_settings
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.storage.run_directory import RunDirectory

DALA_ARGUMENTS = {
    "standard": [],
    "typo": ["--edits", "typo"],
    "evade": ["--preset", "evade", "--no-judge"],
}
ATTACKS = ["evade", "bert_attack", "standard", "typo", "deepwordbug", "charmer_fast"]


def time_attack(name, options):
    arguments = ["--model", options.model, "--data", options.data, "-n", options.n, "--shuffle"]
    if (options.out / name / "results.jsonl").exists():
        raise SystemExit(f"{options.out / name} was interrupted. Delete it to time a full run.")
    if name in DALA_ARGUMENTS:
        return time_dala("attack", *arguments, *DALA_ARGUMENTS[name], "--out", options.out / name)
    return time_dala("benchmark", *arguments, "--no-judge", "--attacks", name, "--out", options.out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_VICTIM)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--attacks", nargs="+", default=ATTACKS)
    parser.add_argument("--precision", choices=["float32", "auto"], default="float32")
    parser.add_argument("-n", type=int, default=300)
    options = parser.parse_args()
    os.environ["DALA_PRECISION"] = options.precision
    options.out.mkdir(parents=True, exist_ok=True)
    settings = {name: getattr(options, name) for name in ("model", "data", "precision", "n")}
    pin_settings(options.out / "speed.json", settings, "Choose another --out.")
    timings = {
        name: load_or_measure(options.out / f"{name}.time", partial(time_attack, name, options))
        for name in options.attacks
    }
    print("attack       seconds    GB  queries  NASR-both  not flips  eligible  per second")
    for name, timing in timings.items():
        run = RunDirectory.open_existing(options.out / name)
        summary = summarise_run(run)
        # `evade` is not judged, so it has no valid successes to select.
        eligible_count = (
            summary.counts.undetected if name == "evade" else len(select_eligible_records(run))
        )
        print(
            f"{name:12}{timing['wall']:8.1f}{timing['gb']:6.1f}{summary.queries:9.1f}"
            f"{summary.nasr['both']:11.1%}{len(find_false_successes(options.out / name)):11}"
            f"{eligible_count:10}{eligible_count / timing['wall']:12.2f}"
        )


if __name__ == "__main__":
    main()
