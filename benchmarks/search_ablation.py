"""Compare variants of the search's settings on the same tuning rows and seeds, in one process.

    python benchmarks/search_ablation.py DATA white-box --rows 200 \
        no-adapter:thompson.adapter_weight=0 wide:thompson.trials_per_round=4

DATA holds sst2/train.jsonl and imdb/train.jsonl. A variant is NAME:PATH=VALUE[,PATH=VALUE...], with
attribute paths of `SearchSettings`. Each is compared with the preset, row by row. Candidates and
every model's outputs are cached across variants; a cached output still counts as a query.
"""

import argparse
import json
import random
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import sem
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from textattack_dala.data.preview import Preview
from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.domain.text import Document
from textattack_dala.pipeline.attack import Attack
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.search.row import search_row
from textattack_dala.search.scheduler import run_searches
from textattack_dala.search.settings import SearchSettings, build_search_settings
from textattack_dala.validity.verdict import ValidityChecker
from textattack_dala.victims.factory import open_victim
from textattack_dala.victims.options import VictimOptions

VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CERTIFIED_KINDS = ["style", "phrase", "typo"]
LABEL_NAMES = ["negative", "positive"]
type Row = tuple[str, int]


class Scenario(NamedTuple):
    access: str
    is_long: bool = False
    preset: str = "standard"


SCENARIOS = {
    "white-box": Scenario("gradients"),
    "white-box-long": Scenario("gradients", is_long=True),
    "evade": Scenario("gradients", preset="evade"),
    "scores": Scenario("scores"),
    "scores-long": Scenario("scores", is_long=True),
    "labels": Scenario("labels"),
    "labels-long": Scenario("labels", is_long=True),
}


def read_rows(path: Path, column: str) -> list[Row]:
    rows = [(row[column].strip(), row["label"]) for row in map(json.loads, path.open())]
    random.Random(0).shuffle(rows)
    return rows


def select_tuning_rows(data: Path, is_long: bool, row_count: int) -> list[str]:
    """Return IMDb reviews of 100 to 300 words, or SST-2 and IMDb sentences in alternation."""
    reviews = [text for text, _ in read_rows(data / "imdb/train.jsonl", "text")]
    reviews = [review.replace("<br />", " ") for review in reviews]
    if is_long:
        return [review for review in reviews if 100 <= len(review.split()) <= 300][:row_count]
    # SST-2's training rows include every subtree. A full sentence is part of no longer row.
    phrases = [text for text, _ in read_rows(data / "sst2/train.jsonl", "sentence")]
    corpus = "\n".join(text for text in phrases if text.endswith("."))
    sst2 = (text for text in corpus.splitlines() if corpus.count(text) == 1)
    imdb = (re.split(r"(?<=[.!?])\s+", review)[-1] for review in reviews)
    sources = [(text for text in texts if 8 <= len(text.split()) <= 45) for texts in (sst2, imdb)]
    return [next(sources[index % 2]) for index in range(row_count)]


def build_attack(data: Path, scenario: Scenario) -> Attack:
    if scenario.access == "gradients":
        return build_pipeline(PipelineConfig(model=VICTIM, preset=scenario.preset)).attack
    preview = Preview(["text"], [("a good film",), ("a bad film",)], LABEL_NAMES)
    victim = open_victim(fit_linear_victim(data, scenario.access), VictimOptions(), lambda: preview)
    settings = build_search_settings(scenario.preset, aim=())
    config = PipelineConfig(
        model=victim, preset=settings, edits=CERTIFIED_KINDS, default_detectors=False
    )
    return build_pipeline(config).attack


def fit_linear_victim(data: Path, access: str) -> Callable[[list[str]], Any]:
    model = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(alpha=0.1, max_iter=300))
    model.fit(*zip(*read_rows(data / "sst2/train.jsonl", "sentence")[:20_000], strict=True))
    if access == "scores":
        return lambda texts: model.predict_proba(texts).tolist()
    return lambda texts: [LABEL_NAMES[label] for label in model.predict(texts)]


def cache_batches(function: Any, get_key: Callable[[Any], Hashable] = lambda item: item) -> Any:
    """Memoise a batched `function` by item."""
    results: dict[Hashable, Any] = {}

    def call_with_cache(items: Sequence[Any]) -> list[Any]:
        keys = [get_key(item) for item in items]
        if misses := {k: item for k, item in zip(keys, items, strict=True) if k not in results}:
            results.update(zip(misses, function(list(misses.values())), strict=True))
        return [results[key] for key in keys]

    return function and call_with_cache


class Ablation:
    """Each row's label is the victim's prediction, so every row is attacked."""

    def __init__(self, attack: Attack, texts: Sequence[str]) -> None:
        self.settings: SearchSettings = attack.settings
        tools, self.proposer = attack.tools, attack.proposer
        self.proposer.propose_edits = cache_batches(
            self.proposer.propose_edits, lambda request: request.editable_spans.document.text
        )
        self.tools = replace(
            tools,
            assess=cache_batches(tools.assess),
            screen=cache_batches(tools.screen),
            gradients=cache_batches(tools.gradients, lambda r: (*r[:2], *map(tuple, r[2:]))),
            guard=cache_batches(tools.guard, lambda case: (case[0].text, case[1])),
        )
        checker = ValidityChecker(DEFAULT_JUDGE, tools.certificates)
        self.compute_verdicts = cache_batches(checker.compute_verdicts)
        self.spans = [attack.editable.find_editable_spans(Document((text,))) for text in texts]
        self.labels = attack.victim.read([(text,) for text in texts]).predictions

    def measure_variant(self, settings: SearchSettings, seeds: range) -> NDArray[np.float64]:
        """Return [rows, 3]: success in percent, queries and edits, each averaged over `seeds`."""
        runs = [self._measure_run(replace(settings, seed=seed)) for seed in seeds]
        return np.array(runs, dtype=float).mean(axis=0)

    def _measure_run(self, settings: SearchSettings) -> list[tuple[float, int, int]]:
        """A success is valid and undetected. `evade` ignores meaning, so it needs no verdict."""
        items = [(s.document.text, label) for s, label in zip(self.spans, self.labels, strict=True)]
        rows = zip(self.spans, self.labels, self.tools.assess(items), strict=True)
        arguments = self.proposer, self.tools, settings
        jobs = run_searches([search_row(*row, *arguments, find_fallback=True) for row in rows])
        measurements = []
        for (text, _), job in zip(items, jobs, strict=True):
            if not job.result:
                raise RuntimeError(f"The search failed on {text}.") from job.error
            flips = filter(None, [*job.result.successes, job.result.fallback])
            edit_counts = [
                len(flip.edits)
                for flip in flips
                if flip.assessment.undetected
                and (not settings.guarded or self.compute_verdicts([(text, flip.edits)])[0].valid)
            ]
            success = 100 * bool(edit_counts)
            measurements.append((success, job.result.query_count, sum(edit_counts[:1])))
        return measurements


def replace_path(config: Any, path: str, value: object) -> Any:
    name, _, rest = path.partition(".")
    new_value = replace_path(getattr(config, name), rest, value) if rest else value
    return replace(config, **{name: new_value})


def apply_assignments(settings: SearchSettings, assignments: str) -> SearchSettings:
    for assignment in assignments.split(","):
        path, value = assignment.split("=")
        if path.startswith("objective."):
            raise SystemExit(f"Cannot vary {path}: the cached assessments depend on it.")
        settings = replace_path(settings, path, json.loads(value))
    return settings


def format_result(name: str, result: NDArray[np.float64], baseline: NDArray[np.float64]) -> str:
    """Return a table row with each mean, and its paired difference ± standard error."""
    means, differences = result.mean(axis=0), result - baseline
    cells = [
        f"{means[column]:.1f} ({differences[:, column].mean():+.1f} ± {error:.1f})"
        for column, error in enumerate(sem(differences[:, :2]))
    ]
    return f"| {name} | {' | '.join(cells)} | {100 * means[2] / means[0]:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("variants", nargs="*")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    scenario, seeds = SCENARIOS[arguments.scenario], range(arguments.seeds)
    texts = select_tuning_rows(arguments.data, scenario.is_long, arguments.rows)
    ablation = Ablation(build_attack(arguments.data, scenario), texts)
    variants = {
        name: apply_assignments(ablation.settings, assignments)
        for name, assignments in (variant.split(":", 1) for variant in arguments.variants)
    }
    baseline = ablation.measure_variant(ablation.settings, seeds)
    print("| Variant | Success, % | Queries | Edits in a success |\n|---|---|---|---|")
    print(format_result(scenario.preset, baseline, baseline), flush=True)
    for name, settings in variants.items():
        print(format_result(name, ablation.measure_variant(settings, seeds), baseline), flush=True)


if __name__ == "__main__":
    main()
