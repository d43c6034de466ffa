"""Evaluate candidate sources, guards and the verdict on two sets that people labelled.

python benchmarks/meaning.py --swords swords-v1.1_dev.json.gz --counterfactual dev_paired.tsv

Swords (Lee et al., 2021) rates substitutes for words in context: one is good if at least half of
its raters accept it, and bad if at most a fifth do. Each counterfactual pair (Kaushik et al., 2020)
is a review and a person's small edit that reverses it, so it has no good cases.
"""

import argparse
import csv
import gzip
import json
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import lemminflect
import torch

from textattack_dala.domain.defaults import DEFAULT_GUARD, DEFAULT_JUDGE, DEFAULT_MASKED_LM
from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document, match_case
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.grammar import get_lemmas, get_penn_tags
from textattack_dala.edits.kinds.synonym import Synonym
from textattack_dala.edits.kinds.word import WordSwap
from textattack_dala.edits.proposer import ProposalRequest, Proposer
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.validity.guard import Guard
from textattack_dala.validity.meaning import check_same_meaning
from textattack_dala.validity.passages import extract_changed_passages
from textattack_dala.validity.verdict import ValidityChecker

MIN_GOOD_RATING, MAX_BAD_RATING = 0.5, 0.2
OTHER_GUARDS = ("cross-encoder/nli-deberta-v3-small", "cross-encoder/nli-MiniLM2-L6-H768")
type Case = tuple[Document, list[Edit]]


class Target(NamedTuple):
    document: Document
    word_index: int
    ratings: dict[str, float]

    def get_rating(self, word):
        """Return the fraction of raters who accept `word`, or 0 if Swords does not list it."""
        return max(self.ratings.get(lemma, 0.0) for lemma in get_lemmas(word.lower()))


def read_swords_targets(path):
    with gzip.open(path) as file:
        swords = json.load(file)
    ratings = defaultdict[str, dict[str, float]](dict)
    for key, substitute in swords["substitutes"].items():
        if votes := [
            vote == "TRUE" for vote in swords["substitute_labels"][key] if vote != "UNSURE"
        ]:
            ratings[substitute["target_id"]][substitute["substitute"]] = sum(votes) / len(votes)
    for key, target in swords["targets"].items():
        context = re.sub(r"\s", " ", swords["contexts"][target["context_id"]]["context"])
        context_document = Document((context,))
        _, start, end = context_document.sentences[
            context_document.find_sentence_index(0, target["offset"])
        ]
        prefix = " ".join(f"{context[start : target['offset']]}|".split())[:-1]
        document = Document((prefix + " ".join(context[target["offset"] : end].split()),))
        index = document.find_word_index(0, len(prefix))
        if document.words[index].text == target["target"]:
            yield Target(document, index, ratings[key])


def compare_sources(targets):
    model = MaskedLM.from_pretrained(DEFAULT_MASKED_LM)
    sources = {
        "Masked LM, masked, top 3": WordSwap(model, 3, 1.0),
        "Masked LM, masked and unmasked, top 3": WordSwap(model, 3, 0.5),
        "synonym": Synonym(model),
    }
    requests = [
        ProposalRequest(EditPolicy().find_editable_spans(target.document), [target.word_index], 0)
        for target in targets
    ]
    for name, kind in sources.items():
        proposals = Proposer([kind], model).propose_edits(requests)
        is_good = [
            [
                target.get_rating(candidate.edit.replacement.split()[-1]) >= MIN_GOOD_RATING
                for candidate in proposal.candidates
            ]
            for target, proposal in zip(targets, proposals, strict=True)
        ]
        candidate_count, good_count = sum(map(len, is_good)), sum(map(sum, is_good))
        coverage = sum(map(any, is_good)) / len(is_good)
        print(
            f"{name:40}{candidate_count / len(is_good):4.1f} per word, "
            f"{good_count / candidate_count:4.0%} good, "
            f"a good one for {coverage:.0%} of {len(is_good)} words"
        )


def sample_swords_cases(targets, count):
    """Sample `count` good and `count` bad substitutes, inflected like the replaced word."""
    good, bad = list[Case](), list[Case]()
    for document, index, ratings in targets:
        word = document.words[index]
        for lemma, rating in ratings.items():
            tags = get_penn_tags(word.text.lower())
            forms = {
                form for tag in tags for form in lemminflect.getInflection(lemma, tag, False)[:1]
            }
            if len(forms) == 1 and not MAX_BAD_RATING < rating < MIN_GOOD_RATING:
                replacement = match_case(forms.pop(), word.text)
                edit = Edit(word.column, word.start, word.end, replacement, "word")
                (good if rating >= MIN_GOOD_RATING else bad).append((document, [edit]))
    return [random.Random(0).sample(cases, count) for cases in (good, bad)]


def sample_counterfactual_cases(path, count):
    """Sample `count` sentences with a one-word edit, and `count // 2` whole reviews."""
    with path.open(encoding="utf-8", newline="") as file:
        texts = [(row["Text"],) for row in csv.DictReader(file, delimiter="\t")]
    reviews = [
        (Document(original), diff_texts(original, edited))
        for original, edited in zip(texts[::2], texts[1::2], strict=True)
    ]
    pairs = [pair for case in reviews for pair in extract_changed_passages(*case)]
    sentences = [
        (Document((original,)), diff_texts((original,), (edited,))) for original, edited in pairs
    ]
    one_word_cases = [
        (document, edits)
        for document, edits in sentences
        if len(edits) == 1
        and edits[0].replacement.isalpha()
        and edits[0].removed(document.text).isalpha()
    ]
    return random.Random(0).sample(one_word_cases, count), random.Random(0).sample(
        reviews, count // 2
    )


def extract_passage_pairs(cases):
    return [next(extract_changed_passages(*case)) for case in cases]


def check_validity(cases):
    verdicts = ValidityChecker(DEFAULT_JUDGE).compute_verdicts(
        [(document.text, edits) for document, edits in cases]
    )
    return [bool(verdict.valid) for verdict in verdicts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swords", required=True)
    parser.add_argument("--counterfactual", type=Path, required=True)
    parser.add_argument("-n", type=int, default=100, help="The case count of each group.")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    targets = list(read_swords_targets(options.swords))
    compare_sources(targets)
    one_word_cases, reviews = sample_counterfactual_cases(options.counterfactual, options.n)
    groups = [*sample_swords_cases(targets, options.n), one_word_cases]

    results_by_checker = {
        name: [check_same_meaning(name, extract_passage_pairs(cases)) for cases in groups]
        for name in (*OTHER_GUARDS, DEFAULT_GUARD)
    }
    guard_results = [
        Guard().check_edits([(document, edits[0]) for document, edits in cases]) for cases in groups
    ]
    results_by_checker["The whole guard"] = guard_results
    results_by_checker["The verdict"] = verdict_results = [
        check_validity(cases) for cases in groups
    ]
    results_by_checker["Guard and verdict"] = [
        list(map(min, *results, strict=True))
        for results in zip(guard_results, verdict_results, strict=True)
    ]
    print(f"{'':46}recall  precision  bad pass  reversals pass")
    for name, results in results_by_checker.items():
        good, bad, reversals = (sum(group) / len(group) for group in results)
        precision = f"{good / (good + bad):.0%}" if good + bad else "n/a"
        print(f"{name:46}{good:6.0%}{precision:>11}{bad:10.0%}{reversals:16.0%}")
    print(f"The verdict passes {sum(check_validity(reviews))} of {len(reviews)} reversed reviews.")


if __name__ == "__main__":
    main()
