"""Learning across rows, overlapped chunks, and the second search after a rejected success."""

import threading
import zlib
from statistics import mean

import pytest
from fakes import BagOfWords, Swaps, generate_messages
from helpers import read_results, read_untimed_results

from textattack_dala import api
from textattack_dala.pipeline import runner
from textattack_dala.validity.verdict import ValidityChecker, Verdict

ROW_COUNT, FIRST_STAGE_ROW_COUNT = 28, 16
ROWS = [{"text": f"{row['text']} story", "label": 1} for row in generate_messages(ROW_COUNT)]
DECOYS = [f"{first}{second}ish" for first in "abcdef" for second in "aeiou"]


class BatchSensitiveVictim(BagOfWords):
    """Its last digits depend on the other texts of the batch, as a GPU's do."""

    def __init__(self, max_query_count=None):
        super().__init__({"story": 2.0, "tale": -2.0})
        self.max_query_count, self.thread_ids = max_query_count, set()

    def read(self, texts):
        self.thread_ids.add(threading.get_ident())
        if self.max_query_count and self.query_count > self.max_query_count:
            raise KeyboardInterrupt
        readings = super().read(texts)
        readings.logits[:, 1] += zlib.crc32(repr(texts).encode()) % 100 * 1e-6
        return readings


def run_attack(victim, out, **options):
    """Every replacement but "tale" keeps the weight of "story"."""
    victim.weights |= dict.fromkeys(DECOYS, 2.0)
    options = {"edits": [Swaps(story=[*DECOYS, "tale"])], "chunk_rows": 3} | options
    grading = api.Grading(no_judge=True, trust_labels=True)
    api.attack(victim, ROWS, out=out, preset="evade", aim=(), grading=grading, **options)
    return read_untimed_results(out)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    victim = BatchSensitiveVictim()
    return victim, run_attack(victim, tmp_path_factory.mktemp("reference"))


def test_later_rows_first_try_the_edit_that_flipped_earlier_ones(reference):
    _, results = reference
    query_counts = [row["queries"] for row in results]
    assert {row["status"] for row in results} == {"succeeded"}
    assert mean(query_counts[:FIRST_STAGE_ROW_COUNT]) > 8
    assert set(query_counts[FIRST_STAGE_ROW_COUNT:]) == {2}  # The original, and one edit.


def test_overlapped_chunks_give_the_records_of_sequential_ones(reference, tmp_path, monkeypatch):
    victim, expected = reference
    assert victim.thread_ids == {threading.get_ident()}
    monkeypatch.setattr(runner, "OVERLAPPED_CHUNK_COUNT", 1)
    assert run_attack(BatchSensitiveVictim(), tmp_path) == expected


@pytest.mark.slow
def test_a_resumed_run_has_learnt_the_same(reference, tmp_path):
    victim, expected = reference
    with pytest.raises(KeyboardInterrupt):
        run_attack(BatchSensitiveVictim(victim.query_count // 2), tmp_path)
    assert len(read_results(tmp_path)) < FIRST_STAGE_ROW_COUNT
    assert run_attack(BatchSensitiveVictim(), tmp_path) == expected
    lines = (tmp_path / "results.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "results.jsonl").write_text("".join(lines[: FIRST_STAGE_ROW_COUNT + 4]))
    assert run_attack(BatchSensitiveVictim(), tmp_path) == expected


class OrderedSwaps(Swaps):
    """The search evaluates the candidates in the order given."""

    def candidates(self, request):
        candidates = enumerate(super().candidates(request))
        return [candidate._replace(prior=-9.0 * index) for index, candidate in candidates]


class Doubling(Swaps):
    """A certified kind that the search evaluates after `Swaps`."""

    name = "doubling"

    def candidates(self, request):
        return [candidate._replace(prior=-9.0) for candidate in super().candidates(request)]

    def certifies(self, text, edit):
        return True


@pytest.mark.parametrize(("budget", "expected_kinds"), [(50, ["doubling"]), (3, ["swaps"])])
def test_a_rejected_success_is_replaced_by_a_certified_one(monkeypatch, budget, expected_kinds):
    compute_verdicts = ValidityChecker.compute_verdicts

    def reject_swaps(self, cases):
        return [
            verdict._replace(valid=edits[0].kind != "swaps")
            for verdict, (_, edits) in zip(compute_verdicts(self, cases), cases, strict=True)
        ]

    monkeypatch.setattr(ValidityChecker, "compute_verdicts", reject_swaps)
    run = api.attack(
        BagOfWords({"story": 2.0}),
        [{"text": "A long story.", "label": 1}],
        preset="evade",
        edits=[Swaps(story=["tale"]), Doubling(story=["storyy"])],
        aim=(),
        query_budget=budget,
        grading=api.Grading(no_judge=True, trust_labels=True),
    )
    (record,) = run.records()
    assert (record.kinds, record.is_finding) == (expected_kinds, budget == 50)
    assert record.queries == (4 if record.is_finding else 2)


@pytest.mark.parametrize(
    ("refused_words", "expected_text"),
    [({"tale"}, "A long yarn."), ({"tale", "yarn"}, None)],
)
def test_a_row_is_searched_once_more_without_its_refused_edits(
    monkeypatch, refused_words, expected_text
):
    judged_words = []

    def refuse_words(self, cases):
        judged_words.extend(edits[0].replacement for _, edits in cases)
        return [Verdict(edits[0].replacement not in refused_words, "", edits) for _, edits in cases]

    monkeypatch.setattr(ValidityChecker, "compute_verdicts", refuse_words)
    run = api.attack(
        BagOfWords({"story": 2.0}),
        [{"text": "A long story.", "label": 1}],
        preset="evade",
        edits=[OrderedSwaps(story=["tale", "yarn", "plot"])],
        aim=(),
        grading=api.Grading(no_judge=True, trust_labels=True),
    )
    (record,) = run.records()
    assert judged_words == ["tale", "yarn"]
    assert (record.adversarial["text"] if record.is_finding else None) == expected_text
