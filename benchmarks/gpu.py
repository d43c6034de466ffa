"""Check and time the CUDA path against the CPU, on random models. It downloads nothing.

python benchmarks/gpu.py [--only cpu|cuda] [--rows 64] [--victims small-float32 ...]
"""

# Not named cuda.py: that would shadow a package that torch imports, in every script here.
# This file and random_models.py must be valid Python 3.12, the version in GPU images.

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from random_models import VICTIMS, write_auxiliary_models, write_victim
from torch.nn.modules.module import register_module_forward_pre_hook
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel

from textattack_dala import api
from textattack_dala.domain.defaults import DEFAULT_MASKED_LM

PRESETS = ("standard", "evade", "paper")
EFFORT = 0.05
WARM_UP_ROW_COUNT = 2
PLAIN_BATCH_SIZE, PLAIN_SECONDS = 256, 2.0


@contextmanager
def record_devices(devices_by_model):
    """Record the device of each model that runs. Timed attacks omit this hook, which is slow."""

    def record_device(module, _):
        if isinstance(module, PreTrainedModel):
            devices_by_model[module.config.name_or_path].add(module.device.type)

    with register_module_forward_pre_hook(record_device):
        yield


@torch.no_grad()
def measure_plain_throughput(victim, device):
    """Classify full batches of the test rows with plain transformers, tokenisation included."""
    model = AutoModelForSequenceClassification.from_pretrained(victim).to(device)
    tokenizer = AutoTokenizer.from_pretrained(victim)
    texts = [json.loads(line)["text"] for line in (victim / "test.jsonl").read_text().splitlines()]
    batch = list(islice(cycle(texts), PLAIN_BATCH_SIZE))

    def classify_batch():
        return model(**tokenizer(batch, padding=True, return_tensors="pt").to(device)).logits.cpu()

    classify_batch()  # The first call initialises the kernels.
    start_time, query_count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start_time) < PLAIN_SECONDS:
        query_count += len(classify_batch())
    return {"step": "plain", "seconds": seconds, "queries": query_count}


def measure_steps(victim, device, devices_by_model):
    """Yield the measurements of plain inference, a fit and each preset. `victim` is a directory."""
    yield measure_plain_throughput(victim, device)
    output_directory = victim.with_name(f"{victim.name}-{device}")
    kit = output_directory / "kit"
    settings, start_time = api.FitSettings(loss="both", effort=EFFORT), time.perf_counter()
    with record_devices(devices_by_model):
        api.fit(victim, victim / "train.jsonl", out=kit, settings=settings)
    yield {"step": "fit", "seconds": time.perf_counter() - start_time}
    for preset in PRESETS:
        run_attack = partial(api.attack, victim, victim / "test.jsonl", kit=kit, preset=preset)
        with record_devices(devices_by_model):
            run_attack(rows=api.DataOptions(count=WARM_UP_ROW_COUNT))
        start_time = time.perf_counter()
        run = run_attack(out=output_directory / preset, rows=api.DataOptions(count=None))
        seconds, records = time.perf_counter() - start_time, list(run.records())
        yield {
            "step": preset,
            "seconds": seconds,
            "queries": sum(record.queries for record in records),
            "errors": [record.error for record in records if record.status == "error"],
            "successes": [
                (record.get_text("adversarial")[0], record.label)
                for record in records
                if record.status == "succeeded"
            ],
        }


def run_worker(device, victims, directory):
    """Write DEVICE.json. Runs in a subprocess, because a process selects its device only once."""
    steps, failures, devices_by_model = [], [], defaultdict[str, set[str]](set)
    for name in victims:
        try:
            for step in measure_steps(directory / name, device, devices_by_model):
                steps.append(step | {"victim": name, "device": device})
        except Exception as error:  # Continue, so that one run reports every failure.
            traceback.print_exc()
            failures.append(f"{name} on {device}: {error!r}")
    victim_paths = (str(directory / name) for name in victims)
    for model in {*devices_by_model, DEFAULT_MASKED_LM, *victim_paths}:
        if (actual := sorted(devices_by_model[model])) != [device]:
            failures.append(f"{model} must run on {device}; got {actual}.")
    (directory / f"{device}.json").write_text(json.dumps([steps, failures]))


def launch_worker(device, victims, directory):
    """Return the steps and the failures of `run_worker`."""
    environment = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(directory / "hub"),
        "DALA_CACHE": str(directory / "cache"),
        "NLTK_DATA": str(directory / "nltk"),
    }
    environment.pop("TRANSFORMERS_CACHE", None)  # It would override HF_HUB_CACHE.
    if device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    arguments = ["--only", device, "--worker", directory, "--victims", *victims]
    process = subprocess.run([sys.executable, __file__, *arguments], env=environment)
    if process.returncode:
        return [], [f"The worker for {device} exited with code {process.returncode}."]
    return json.loads((directory / f"{device}.json").read_text())


@torch.no_grad()
def find_failures(step, victim):
    """Reclassify each success unbatched, with plain transformers in float32 on the CPU."""
    if "successes" not in step:
        return
    model = AutoModelForSequenceClassification.from_pretrained(victim, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(victim)
    yield from set(step["errors"])
    if not step["successes"]:
        yield "there is no success to check."
    for text, label in step["successes"]:
        logits = model(**tokenizer(text, return_tensors="pt")).logits[0]
        if logits.argmax() == label:
            yield f"{text!r} does not flip the victim, whose logits are {logits.tolist()}."


def print_table(steps, devices):
    rows = defaultdict[tuple[str, str], dict[str, list[str]]](dict)
    plain_rates = {}
    for step in steps:
        cells = [f"{step['seconds']:.1f}", "", "", ""]
        if "queries" in step:
            rate = step["queries"] / step["seconds"]
            # The plain step is the first of each victim and device.
            plain_rate = plain_rates.setdefault((step["victim"], step["device"]), rate)
            cells[1:3] = f"{rate:.0f}", f"{rate / plain_rate:.1%}"
        if "successes" in step:
            cells[3] = str(len(step["successes"]))
        rows[step["victim"], step["step"]][step["device"]] = cells
    template = "{:<17}{:<9}" + "{:>15}{:>11}{:>10}{:>11}" * len(devices)
    titles = [
        title
        for device in devices
        for title in (f"{device}: seconds", "queries/s", "of plain", "successes")
    ]
    print(template.format("victim", "step", *titles))
    for key, cells_by_device in rows.items():
        cells = [cell for device in devices for cell in cells_by_device.get(device, "----")]
        print(template.format(*key, *cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["cpu", "cuda"], help="Run only on this device.")
    parser.add_argument("--rows", type=int, default=64, help="The row count for each preset.")
    parser.add_argument("--victims", nargs="+", choices=VICTIMS, default=list(VICTIMS))
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return run_worker(options.only, options.victims, options.worker)
    if options.rows < 1:
        parser.error(f"--rows must be >= 1; got {options.rows}.")
    devices = [options.only] if options.only else ["cuda", "cpu"]
    if "cuda" in devices and not torch.cuda.is_available():
        parser.error("torch.cuda.is_available() is False. Pass --only cpu to run without a GPU.")
    steps, failures = [], []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name).resolve()
        write_auxiliary_models(directory / "hub")
        # Without this file, NLTK would download its stop words.
        (directory / "nltk/corpora/stopwords").mkdir(parents=True)
        (directory / "nltk/corpora/stopwords/english").write_text("the\n")
        for victim in options.victims:
            write_victim(victim, directory / victim, options.rows)
        for device in devices:
            device_steps, device_failures = launch_worker(device, options.victims, directory)
            steps += device_steps
            failures += device_failures
        for step in steps:
            prefix = "{victim}, {step} on {device}".format(**step)
            for failure in find_failures(step, directory / step["victim"]):
                failures.append(f"{prefix}: {failure}")
    gpu_name = f"{torch.cuda.get_device_name()}, " if "cuda" in devices else ""
    print(f"\n{gpu_name}{torch.get_num_threads()} CPU threads, torch {torch.__version__}")
    print_table(steps, devices)
    print("\n".join(f"FAILED {failure}" for failure in failures) or "All checks passed.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
