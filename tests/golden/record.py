"""Attack fixed rows with every preset and kind of victim, through the public API alone.

python tests/golden/record.py [CASE ...] --check   Print the cases that differ from results.json.
python tests/golden/record.py                      Rewrite results.json, after an intended change.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
RESULTS = Path(__file__).resolve().with_name("results.json")
sys.path.insert(0, str(TESTS))
os.environ["DALA_PRECISION"] = "float32"  # bfloat16 depends on the processor.

from servers import serve_handler  # noqa: E402

from textattack_dala import api  # noqa: E402

WEIGHTS = {"warm": 2.5, "precise": 2.0, "patient": 1.5, "funny": 1.5, "wanders": -2.5, "runs": -1.5}
CLASSES = ["negative", "positive"]
CERTIFIED = ["style", "phrase", "typo"]


def compute_score(text):
    """A bag of words, in which each unlisted word has a small fixed weight."""
    words = re.findall(r"\w+", text.lower())
    margin = sum(WEIGHTS.get(word, (zlib.crc32(word.encode()) % 21 - 10) / 25) for word in words)
    return 1 / (1 + 2.0**-margin)


def predict_scores(texts):
    scores = (compute_score(text if isinstance(text, str) else " ".join(text)) for text in texts)
    return [[1 - score, score] for score in scores]


def predict_labels(texts):
    return [CLASSES[compute_score(text) > 0.5] for text in texts]


def answer_request(body, _):
    if "messages" not in body:
        return predict_scores(body["inputs"])
    (label,) = predict_labels([body["messages"][0]["content"].removeprefix("Classify: ")])
    return {"choices": [{"message": {"content": label}, "finish_reason": "stop"}]}


def build_cases(url):
    """Return the arguments of `api.attack` for each case."""
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    sentences = [row["sentence"] for row in rows]
    texts = [{"text": sentence} for sentence in sentences]
    long_texts = [{"sentence": " ".join(sentences[start : start + 11])} for start in (0, 11)]
    pairs = [
        {"premise": a, "hypothesis": b} for a, b in zip(sentences[:4], sentences[4:8], strict=True)
    ]
    tiny = {"model": "victim", "data": rows, "kit": "kit_2"}
    function = {"model": predict_scores, "data": texts, "edits": CERTIFIED}
    prompt = "Classify: {text}"
    return {
        "transformers-standard": tiny,
        "transformers-evade": tiny | {"preset": "evade"},
        "transformers-paper": tiny | {"preset": "paper", "query_budget": 150},
        "transformers-no-adapter": tiny | {"edits": CERTIFIED, "adapter": False},
        "transformers-no-kit": tiny | {"edits": CERTIFIED, "kit": None},
        "transformers-kit-1": tiny | {"edits": CERTIFIED, "kit": "kit"},
        "transformers-score-only": tiny | {"edits": CERTIFIED, "score_only": True},
        "transformers-middle": tiny | {"preset": "evade", "aim_at": "middle"},
        "transformers-aim": tiny | {"edits": ["typo", "disguise"], "aim": ["md"]},
        "transformers-long": tiny | {"edits": CERTIFIED, "data": long_texts},
        "function-standard": function,
        "function-evade": function
        | {"edits": None, "preset": "evade", "kit": "kit_2", "data": rows},
        "function-labels": function | {"model": predict_labels, "query_budget": 120},
        "function-findings": function | {"findings_per_row": 3, "protect": ["warm"]},
        "function-target": function | {"target": "negative", "query_budget": 40},
        "function-long": function | {"data": long_texts, "query_budget": 300},
        "function-pairs": function | {"data": pairs, "edit_columns": ["hypothesis"]},
        "function-normalised": function
        | {"victim": api.VictimOptions(normalise=True), "query_budget": 60},
        "http": function | {"model": url, "query_budget": 60},
        "endpoint": function
        | {"model": "chat", "victim": api.VictimOptions(prompt=prompt, endpoint=url)}
        | {"query_budget": 40},
        "prompted": function
        | {"model": "google/flan-t5-small", "victim": api.VictimOptions(prompt="sst2")}
        | {"data": texts[:2], "edits": ["typo"], "query_budget": 24},
    }


def run_case(arguments):
    grading = api.Grading(no_judge=True, label_names=CLASSES, trust_labels=True)
    run = api.attack(**arguments, rows=api.DataOptions(count=6), grading=grading)
    return [
        {
            "status": row.status,
            "queries": row.queries,
            "edits": [
                [f"{edit.kind} {edit.start}:{edit.end} {edit.replacement}" for edit in item.edits]
                for item in row.all_records
            ],
            "valid": row.valid,
            "flagged": row.flagged.get("adversarial"),
        }
        for row in run.records()
    ]


def run_cases(names):
    with tempfile.TemporaryDirectory() as directory, serve_handler(answer_request) as url:
        for fixtures in ("format_1", "format_2"):
            shutil.copytree(TESTS / fixtures, directory, dirs_exist_ok=True)
        os.environ["DALA_CACHE"] = str(Path(directory, "cache"))
        with chdir(directory):
            cases = build_cases(url)
            return {name: run_case(cases[name]) for name in names or cases}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    actual = run_cases(arguments.cases)
    expected = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    if not arguments.check:
        blocks = (
            f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]"
            for name, rows in (expected | actual).items()
        )
        RESULTS.write_text("{\n" + ",\n".join(blocks) + "\n}\n")
        return 0
    changed = [name for name, rows in actual.items() if rows != expected[name]]
    for name in changed:
        print(f"{name}\n  expected {expected[name]}\n  actual   {actual[name]}")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
