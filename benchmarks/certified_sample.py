"""Draw random certified `style` and `phrase` edits for a blind reading.

    python benchmarks/certified_sample.py --out sample.jsonl news=ag_news.jsonl sms=sms.tsv:0.5:1

A data set is NAME=PATH, or NAME=PATH:FROM:TO for the rows between two fractions of the file.
PATH is .jsonl or .csv with a `text` column, or else lines of a label, a tab and a text.
Each edit comes from a different row, and is sampled uniformly from that row's candidates.
Half are phrases, or fewer if too few rows have a phrase candidate.
"""

import argparse
import csv
import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document
from textattack_dala.edits import build_certified_kinds
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.proposer import ProposalRequest, Proposer

MAX_EXCERPT_LENGTH = 600
"""In characters. A longer text is reduced to the edited sentence and its neighbours."""


def read_texts(source: str) -> list[str]:
    path_name, *bounds = source.split(":")
    path = Path(path_name)
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            texts = [json.loads(line)["text"] for line in file]
        elif path.suffix == ".csv":
            texts = [row["text"] for row in csv.DictReader(file)]
        else:
            texts = [line.rstrip("\r\n").split("\t", 1)[1] for line in file]
    start, end = (int(float(bound) * len(texts)) for bound in bounds or (0, 1))
    return texts[start:end]


def sample_edits(
    texts: list[str], kind_name: str, rng: random.Random
) -> Iterator[tuple[Document, Edit]]:
    """Yield one edit for each row that has a candidate, in random row order."""
    kind = build_certified_kinds()[kind_name]
    proposer = Proposer([kind])
    for text in rng.sample(texts, len(texts)):
        spans = EditPolicy().find_editable_spans(Document((text,)))
        (proposal,) = proposer.propose_edits(
            [ProposalRequest(spans, proposer.find_replaceable_indexes(spans), 0)]
        )
        if proposal.candidates:
            edit = rng.choice(proposal.candidates).edit
            if not kind.certifies((text,), edit):
                raise RuntimeError(f"The candidate {edit} has no certificate in {text!r}.")
            yield spans.document, edit


def build_excerpts(document: Document, edit: Edit) -> dict[str, str]:
    (text,), (edited_text,) = document.text, apply_edits(document.text, [edit])
    start, end = 0, len(text)
    if len(text) > MAX_EXCERPT_LENGTH:
        index = document.find_sentence_index(0, edit.start)
        sentences = document.sentences[max(index - 1, 0) : index + 2]
        start, end = sentences[0].start, sentences[-1].end
    return {
        "original": text[start:end],
        "edited": edited_text[start : end + len(edited_text) - len(text)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("datasets", nargs="+", metavar="NAME=PATH[:FROM:TO]")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int, default=50, help="Edits per data set.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, rows = random.Random(options.seed), []
    for dataset in options.datasets:
        name, _, source = dataset.partition("=")
        texts = read_texts(source)
        phrases = list(islice(sample_edits(texts, "phrase", rng), options.count // 2))
        styles = list(islice(sample_edits(texts, "style", rng), options.count - len(phrases)))
        if len(phrases) + len(styles) < options.count:
            parser.error(f"Fewer than {options.count} rows of {name} have a candidate.")
        for kind, cases in (("phrase", phrases), ("style", styles)):
            rows += [{"dataset": name, "kind": kind, **build_excerpts(*case)} for case in cases]
    rng.shuffle(rows)
    lines = (json.dumps({"id": index, **row}) + "\n" for index, row in enumerate(rows))
    options.out.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
