"""Evaluate adaptive and non-adaptive attacks against each defence. Rerun it to resume.

python benchmarks/defences.py --data sst2-validation.jsonl --out runs/defences -n 50
"""

import argparse
from pathlib import Path

from textattack_dala import api
from textattack_dala.data import Examples
from textattack_dala.defences.normalised import NormalisedVictim
from textattack_dala.domain.defaults import DEMO_VICTIM
from textattack_dala.domain.text import Text
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.inference.classifier import Classifier
from textattack_dala.victims import TransformersVictim, Victim

DETECTORS = ("rde", "masking", "misspellings")
ATTACKS = ("standard", "evade", "deepwordbug", "charmer_fast")
AIMED_ATTACKS = {"standard": "standard", "evade": "evade", "deepwordbug": "deepwordbug+goal"}
SPELLED_KINDS = ("synonym", "style", "phrase")
QUERY_BUDGET, SPELLED_QUERY_BUDGET = 400, 64


def compute_accuracy(victim: Victim, rows: list[tuple[Text, int | None]]) -> float:
    texts, labels = zip(*rows, strict=True)
    return sum(map(int.__eq__, victim.read(texts).predictions, labels, strict=True)) / len(rows)


def compute_transferred_asr(run: api.Run, victim: Victim) -> float:
    """Return the ASR of `run`, counting only the successes that also flip `victim`."""
    successes = [
        (record.get_text("adversarial"), record.label)
        for record in run.records()
        if record.adversarial
    ]
    return (1 - compute_accuracy(victim, successes)) * (run.summary.asr or 0) if successes else 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_VICTIM)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("-n", type=int, default=50)
    options = parser.parse_args()
    victim = TransformersVictim(Classifier.from_pretrained(options.model))
    normalised_victim = NormalisedVictim(victim, DEFAULT_LANGUAGE)

    def run_attacks(directory_name, attacks, detectors=(), **settings):
        return api.benchmark(
            victim,
            options.data,
            out=options.out / directory_name,
            attacks=list(attacks),
            rows=api.DataOptions(count=options.n, shuffle=True),
            grading=api.Grading(no_judge=True, detectors=detectors),
            **settings,
        )

    plain_runs = run_attacks("plain", ATTACKS, DETECTORS, query_budget=QUERY_BUDGET)
    normalise = api.VictimOptions(normalise=True)
    adaptive_runs = run_attacks("normalised", ATTACKS, victim=normalise, query_budget=QUERY_BUDGET)
    aimed_nasr = {}
    for detector in DETECTORS:
        aimed_runs = run_attacks(detector, AIMED_ATTACKS.values(), aim=[detector])
        for attack, run in zip(AIMED_ATTACKS, aimed_runs, strict=True):
            aimed_nasr[attack, detector] = run.summary.nasr[detector]
    print("Attack", "ASR", *DETECTORS, "normaliser", sep=" | ")
    for attack, run, adaptive_run in zip(ATTACKS, plain_runs, adaptive_runs, strict=True):
        cells = [
            f"{100 * run.summary.nasr[detector]:.0f}"
            + (f" / {100 * aimed_nasr[attack, detector]:.0f}" if attack in AIMED_ATTACKS else "")
            for detector in DETECTORS
        ]
        transferred_asr = compute_transferred_asr(run, normalised_victim)
        cells.append(f"{100 * transferred_asr:.0f} / {100 * adaptive_run.summary.asr:.0f}")
        print(attack, f"{100 * run.summary.asr:.0f}", *cells, sep=" | ")
    spelled = {"edits": SPELLED_KINDS, "query_budget": SPELLED_QUERY_BUDGET}
    (run,) = run_attacks("spelled", ["standard"], **spelled)
    (adaptive_run,) = run_attacks("spelled-normalised", ["standard"], victim=normalise, **spelled)
    print(
        f"Spelled edits: ASR {run.summary.asr:.0%}; with the normaliser "
        f"{compute_transferred_asr(run, normalised_victim):.0%} / {adaptive_run.summary.asr:.0%}"
    )
    print("False alarms:", plain_runs[ATTACKS.index("standard")].summary.false_alarm_rate)
    rows = [
        (row.text, row.label) for row in Examples.open_source(options.data, [victim.label_names])
    ]
    print(
        f"Clean accuracy on all {len(rows)} rows: {compute_accuracy(victim, rows):.1%}, "
        f"and {compute_accuracy(normalised_victim, rows):.1%} with the normaliser"
    )


if __name__ == "__main__":
    main()
