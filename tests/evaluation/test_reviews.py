import json
from itertools import permutations

import numpy as np
import pytest
from helpers import read_summary, run_dala
from synthetic_runs import build_record, write_synthetic_run

from textattack_dala import DalaError, api
from textattack_dala.domain.files import lock_directory
from textattack_dala.evaluation.export import export_findings
from textattack_dala.evaluation.review_statistics import compute_corrected_rate, summarise_reviews
from textattack_dala.evaluation.reviews import Reviews, compute_finding_id, merge_review_file
from textattack_dala.report.headline import select_smallest_successes
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import RUN_FORMAT_VERSION


def write_format_1_file(path, run, verdicts, sampled=False):
    """Write a format 1 file. `verdicts` is keyed by row index."""
    run_directory = RunDirectory(run)
    ids = {record.index: compute_finding_id(record) for record in run_directory.read_records()}
    common_fields = {"run": Reviews.load_from_run(run_directory).run_id, "sampled": sampled}
    reviews = [
        common_fields | {"finding": ids[index], "row": index, "verdict": verdict}
        for index, verdict in verdicts.items()
    ]
    path.write_text(json.dumps({"format": 1, "reviews": reviews}))
    return path


def store_reviews(run, file):
    merge_review_file([RunDirectory(run)], file)[0].save_to_run(RunDirectory(run))
    return summarise_reviews(RunDirectory(run))


def export_row_indexes(run, file=None):
    export_findings(RunDirectory(run), run / "out.jsonl", True, file)
    lines = (run / "out.jsonl").read_text().splitlines()
    return [int(json.loads(line)["text"].split()[-1]) for line in lines]


def test_a_review_overrides_the_verdict_and_a_later_file_the_earlier(tmp_path):
    rows = [
        "typo",
        "typo",
        build_record(2, "synonym", valid=False),
        build_record(3, "typo", detected=True),
        "typo",
    ]
    run, file = write_synthetic_run(tmp_path / "run", rows), tmp_path / "reviews.json"
    write_format_1_file(file, run, {0: "reject", 2: "accept", 3: "accept"})
    assert (export_row_indexes(run, file), export_row_indexes(run)) == ([1, 2, 3, 4], [0, 1, 3, 4])
    store_reviews(run, file)
    store_reviews(run, write_format_1_file(file, run, {0: None, 1: "reject", 3: "reject"}))
    assert export_row_indexes(run) == [0, 2, 4]


def write_choices(path, run, *choices):
    """Write a format 2 file. Each of `choices` is a dict with `row`, `id` and `verdict`."""
    ids = {record.index: compute_finding_id(record) for record in RunDirectory(run).read_records()}
    common_fields = {"run": Reviews.load_from_run(RunDirectory(run)).run_id}
    reviews = [common_fields | {"finding": ids[choice["row"]]} | choice for choice in choices]
    path.write_text(json.dumps({"format": 2, "reviews": reviews}))
    return path


def get_stored_verdicts(run):
    reviews = Reviews.load_from_run(RunDirectory(run))
    return [
        reviews.get_verdict(compute_finding_id(record))
        for record in RunDirectory(run).read_records()
    ]


def test_files_merge_to_the_same_verdicts_in_any_order_and_repeatedly(tmp_path):
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 4)
    first = [
        {"row": index, "id": f"a{index}", "verdict": "accept", "time": 50} for index in range(3)
    ]
    second = [
        # A replacement wins even if its reviewer's clock is behind.
        {"row": 0, "id": "b0", "verdict": "reject", "time": 10, "replaces": ["a0"]},
        {"row": 1, "id": "b1", "verdict": None, "time": 60, "replaces": ["a1"]},
        {"row": 2, "id": "b2", "verdict": "reject", "time": 60, "replaces": ["a2"]},
        {"row": 3, "id": "b3", "verdict": "reject", "time": 60},
    ]
    third = [second[2] | {"undone": True}, {"row": 3, "id": "c3", "verdict": "accept", "time": 70}]
    paths = [
        write_choices(tmp_path / f"{index}.json", run, *choices)
        for index, choices in enumerate([first, second, third])
    ]
    for order in permutations(paths):
        (run / "reviews.json").unlink(missing_ok=True)
        for path in [*order, order[0]]:
            store_reviews(run, path)
        assert get_stored_verdicts(run) == ["reject", None, "accept", "accept"]

    changed = write_choices(tmp_path / "changed.json", run, first[0] | {"verdict": "reject"})
    with pytest.raises(DalaError, match="needs a new `id`"):
        store_reviews(run, changed)


@pytest.mark.parametrize("migrated_file_count", [0, 1, 2])
def test_a_format_1_files_stale_copies_do_not_erase_rejections(tmp_path, migrated_file_count):
    """`migrated_file_count` of the three files were scored by the version that stored format 1."""
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 6)
    accepted, rejected = dict.fromkeys(range(5), "accept"), dict.fromkeys(range(5), "reject")
    files = [accepted, rejected, accepted | {5: "accept"}]
    for index, verdicts in enumerate(files):
        if index < migrated_file_count:
            write_format_1_file(run / "reviews.json", run, verdicts)
        else:
            store_reviews(run, write_format_1_file(tmp_path / "file.json", run, verdicts))
    assert get_stored_verdicts(run) == ["reject"] * 5 + ["accept"]


def test_a_format_1_file_cannot_change_a_format_2_choice(tmp_path):
    run, path = write_synthetic_run(tmp_path / "run", ["typo"] * 3), tmp_path / "file.json"
    choices = [
        {"row": index, "id": f"a{index}", "verdict": "accept", "time": 1} for index in range(2)
    ]
    store_reviews(run, write_choices(path, run, *choices))
    write_format_1_file(path, run, {0: None, 1: "reject", 2: "reject"})
    assert "yield to another choice in the run: 2." in run_dala("score", run, "--reviews", path)
    assert get_stored_verdicts(run) == ["accept", "accept", "reject"]


def test_reviews_are_read_under_the_lock(tmp_path, monkeypatch):
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 2)
    first = write_format_1_file(tmp_path / "first.json", run, {0: "reject"})
    second = write_format_1_file(tmp_path / "second.json", run, {1: "accept"})

    def lock_after_another_writer(directory):
        store_reviews(run, first)
        return lock_directory(directory)

    monkeypatch.setattr("textattack_dala.api.reviews.lock_directory", lock_after_another_writer)
    api.review(run, second)
    assert get_stored_verdicts(run) == ["reject", "accept"]


def test_ids_equal_those_of_the_released_version(stored):
    """Stored reviews and localStorage keys refer to these IDs."""
    run = RunDirectory(stored / "run")
    success = next(record for record in run.read_records() if record.adversarial)
    assert (Reviews.load_from_run(run).run_id, compute_finding_id(success)) == (
        "5038929b905f776e",
        "b33ddaf95c9e38b8",
    )


def test_an_accepted_success_is_exported_from_a_run_with_no_judge(tmp_path):
    rows = [build_record(0, "synonym", valid=None), build_record(1, "synonym", valid=None), "typo"]
    run = write_synthetic_run(tmp_path / "run", rows, judge=None)
    with pytest.raises(DalaError, match="no judge"):
        export_row_indexes(run)
    assert export_row_indexes(
        run, write_format_1_file(tmp_path / "reviews.json", run, {1: "accept"})
    ) == [1, 2]


def test_a_foreign_stale_or_damaged_file_is_refused_and_nothing_is_lost(tmp_path):
    run, file = write_synthetic_run(tmp_path / "run", ["typo", "typo"]), tmp_path / "reviews.json"
    store_reviews(run, write_format_1_file(file, run, {0: "reject"}))
    before = (run / "reviews.json").read_bytes()
    retrained = write_synthetic_run(tmp_path / "b", ["typo", "typo"], model="run")
    other_edit = write_synthetic_run(tmp_path / "c" / "run", ["typo", "phrase"])
    for source, cause in (retrained, "another run"), (other_edit, "out of date.*row 1"):
        with pytest.raises(DalaError, match=cause):
            store_reviews(run, write_format_1_file(file, source, {0: "accept", 1: "accept"}))
    misspelt = write_format_1_file(file, run, {0: "acept"}).read_text()
    for text, cause in {
        misspelt: "reviews.0.verdict",
        misspelt[:30]: "damaged",
        '{"format": 3, "reviews": []}': "format",
        '{"format": 1, "reviews": []}': "no reviews",
    }.items():
        file.write_text(text)
        with pytest.raises(DalaError, match=cause):
            store_reviews(run, file)
    assert (run / "reviews.json").read_bytes() == before


def test_reviews_outside_the_sample_do_not_change_the_corrected_rate(tmp_path):
    run, file = (
        write_synthetic_run(tmp_path / "run", ["typo"] * 40 + ["held"] * 10),
        tmp_path / "r.json",
    )
    order = sorted(range(40), key=Reviews.load_from_run(RunDirectory(run)).compute_sort_key)
    assert (
        store_reviews(run, write_format_1_file(file, run, dict.fromkeys(order, "reject"))).corrected
        is None
    )
    answers = dict.fromkeys(order[:6], "accept") | dict.fromkeys(order[6:8] + order[9:], "reject")
    actual = store_reviews(run, write_format_1_file(file, run, answers, sampled=True))
    assert (actual.sample, actual.rejected) == (8, 34)
    assert actual.corrected == pytest.approx(0.8 * 6 / 8)


@pytest.mark.parametrize(
    ("rows", "population_rate", "acceptance_rate", "max_sample_size"),
    [(100, 0.9, 0.95, 20), (2000, 0.97, 0.8, 30), (60, 0.4, 0.9, 60), (300, 0.5, 0.5, 100)],
)
def test_the_corrected_interval_covers_the_true_rate(
    rows, population_rate, acceptance_rate, max_sample_size
):
    generator, covered = np.random.default_rng(0), []
    for undetected in generator.binomial(rows, population_rate, 3000):
        sample = min(max_sample_size, undetected)
        _, (low, high) = compute_corrected_rate(
            undetected, rows, generator.binomial(sample, acceptance_rate), sample
        )
        covered.append(low <= population_rate * acceptance_rate <= high)
    assert 0.93 < np.mean(covered) < 0.98


def test_the_terminal_shows_the_smallest_findings_of_each_kind():
    outcomes = ["typo+phrase", "typo", "typo", "held", "phrase", "typo"]
    rows = [build_record(index, outcome) for index, outcome in enumerate(outcomes)] + [
        build_record(6, "synonym", valid=False)
    ]
    assert [record.index for record in select_smallest_successes(rows, 3)] == [1, 4, 2]
    assert [record.index for record in select_smallest_successes(rows[6:], 3)] == [6]


@pytest.mark.slow
def test_reviews_persist_through_regrading_even_from_format_1(stored):
    run = stored / "run"
    first = next(record.index for record in RunDirectory(run).read_records() if record.adversarial)
    file = write_format_1_file(stored / "reviews.json", run, {first: "accept"})
    assert "1 accepted" in run_dala("score", run, "--reviews", file)
    assert (read_summary(run)["settings"]["format"], read_summary(run)["reviewed"]["accepted"]) == (
        1,
        1,
    )
    assert "1 accepted" in run_dala("score", run, "--no-judge", "--kit", "kit")
    assert read_summary(run)["settings"]["format"] == RUN_FORMAT_VERSION
    assert "Wrote 1 rows" in run_dala("export", run, "--out", "a.csv", "--accepted-only")
    run_dala("score", run, "--reviews", file)
