"""Run the guide's commands verbatim, with small substitutes for the models that they name."""

import csv
import re
import shlex
import shutil

import pytest
import transformers
import yaml
from fakes import generate_messages
from helpers import (
    ROOT,
    load_demo_reviews,
    predict_with_transformers,
    read_summary,
    run_dala,
    save_tiny_model,
    write_rows,
)
from servers import serve_handler

from textattack_dala.training import fit
from textattack_dala.victims import transformer

pytestmark = pytest.mark.slow
GUIDE = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
STORED = ROOT / "tests/format_1"
SENTENCES = [row["sentence"] for row in load_demo_reviews()]
FAST_OPTIONS = {
    "scan": ["--samples", 1],
    "attack": ["--query-budget", 20, "-n", 8],
    "harden": ["--query-budget", 12, "-n", 4, "--effort", 0.005, "--kit-effort", 0.001],
}
SENTIMENT = """
def scores(texts):
    return [[0.2, 0.8] if "story" in text else [0.8, 0.2] for text in texts]
"""


def parse_guide_commands():
    job = yaml.safe_load(GUIDE.split("```yaml")[1].split("```")[0])["jobs"]["dala"]
    scripts = [
        *re.findall(r"```sh(.*?)```", GUIDE, re.S),
        *(step.get("run", "") for step in job["steps"]),
    ]
    lines = re.findall(r"^dala (.*)", "\n".join(scripts).replace("\\\n", ""), re.MULTILINE)
    return list(map(shlex.split, lines))


def write_table(path, header, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([*[header] * bool(header), *rows])


@pytest.fixture
def guide_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DALA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(transformer, "select_masked_lm", lambda *_: str(STORED / "mlm"))
    monkeypatch.setattr(fit, "EXPLORED_WORDS", 100)
    for name in ("my-model", "model", "banking77", "nusax"):
        shutil.copytree(STORED / "victim", name)
    labels = predict_with_transformers("model", [(text,) for text in SENTENCES])
    rows = list(zip(SENTENCES, labels, strict=True))
    for name, part in {"train": rows[:26], "test": rows[26:], "banking77-test": rows}.items():
        write_table(tmp_path / f"{name}.csv", ["text", "label"], part)
    write_table(tmp_path / "nusax-test.csv", ["text"], [["Makanannya enak dan pelayanan ramah"]])
    spam = [(row["label"], row["text"]) for row in generate_messages(60)]
    write_table(tmp_path / "sms-train.tsv", None, spam[:40], "\t")
    write_table(tmp_path / "sms-test.tsv", None, spam[40:], "\t")
    shutil.copy(ROOT / "benchmarks/victims/spam_filter.py", tmp_path)
    (tmp_path / "sentiment.py").write_text(SENTIMENT)
    keyword_rows = [{"sentence": text, "label": int("story" in text)} for text in SENTENCES]
    write_rows(tmp_path / "sst2.jsonl", keyword_rows)
    cases = [(text, "hateful") for text in SENTENCES]
    write_table(tmp_path / "test_suite_cases.csv", ["test_case", "label_gold"], cases)
    heads = {"id2label": {0: "toxic", 1: "rude"}, "problem_type": "multi_label_classification"}
    save_tiny_model(tmp_path / "unitary/toxic-bert", "bert", **heads)
    save_tiny_model(tmp_path / "google/flan-t5-base", "t5", transformers.AutoModelForSeq2SeqLM)


def test_every_command_of_the_guide(guide_files, tmp_path):
    def labels(body, _):
        return ["positive" if "story" in text else "negative" for text in body["inputs"]]

    with serve_handler(labels) as url:
        for command, *options in parse_guide_commands():
            options = [url if option.startswith("http://") else option for option in options]
            is_search = command in ("attack", "harden")
            if is_search and not {"--edits", "--language"}.intersection(options):
                options += ["--edits", "phrase,typo"]
            # So little training does not harden the victim, so the guide's gate must fail.
            code = int(options[-4:-2] == ["--fail-above", "0.5"])
            # The exported run needs findings, and few of this victim's flips go undetected.
            fast_options = (
                ["--query-budget", 60] if "runs/train" in options else FAST_OPTIONS.get(command, [])
            )
            run_dala(command, *options, *fast_options * (command in FAST_OPTIONS), code=code)
    assert len(list(tmp_path.glob("dala-runs/*/report.html"))) == 7
    runs = {
        path.parent.name: read_summary(path.parent) for path in tmp_path.glob("*runs/*/report.html")
    }
    assert not any(summary["counts"].get("error") for summary in runs.values())
    assert runs["before"]["counts"]["valid"]
    assert runs["with-kit"]["settings"]["kit"] != runs["before"]["settings"]["kit"]
    assert (tmp_path / "findings.jsonl").read_text()
    assert (tmp_path / "extra.csv").read_text().startswith("text,label\n")
    assert [
        len(list(tmp_path.glob(f"out/*/{filename}"))) for filename in ("summary.md", "junit.xml")
    ] == [4, 4]
