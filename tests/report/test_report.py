import json
import random
import re

import pytest
from helpers import run_dala
from stubs import stub_charts
from synthetic_runs import build_record, write_synthetic_run

from textattack_dala import api
from textattack_dala.evaluation.reviews import Reviews, compute_finding_id
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.report import headline, page
from textattack_dala.storage.run_directory import RunDirectory

pytestmark = pytest.mark.slow
MARKUP = '</script><img src=x onerror="window.ran=1"> {{7*7}}'
OUTCOMES = ["typo", "phrase", "typo+phrase", "synonym", "held"]


@pytest.fixture
def no_charts(monkeypatch):
    stub_charts(monkeypatch)


def open_report(tab, run):
    tab.goto(api.report(run).as_uri())
    tab.click("nav a[href='#findings']")


def get_card(tab, index):
    return tab.locator("#examples li").nth(index)


def score_reviews(run, path):
    return run_dala("score", run, "--reviews", path)


def get_stored_verdicts(run):
    reviews = Reviews.load_from_run(RunDirectory(run))
    return [
        reviews.get_verdict(compute_finding_id(record)) or ""
        for record in RunDirectory(run).read_records()
    ]


def press_keys(tab, keys):
    for key in keys:
        tab.keyboard.press(key)


def get_visible_rows(tab):
    return [int(index) for index in re.findall(r"· row (\d+)", tab.inner_text("#examples"))]


def get_listed_count(tab):
    return int(tab.inner_text("#count").split()[-1].replace(",", ""))


def get_card_verdicts(tab):
    return tab.locator("#examples li").evaluate_all("all => all.map(li => li.dataset.verdict)")


def save_reviews(tab, path):
    with tab.expect_download() as download:
        press_keys(tab, "s")
    download.value.save_as(path)
    return path


def is_within_viewport(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_20000_findings_are_searched_filtered_and_kept_as_text(tab, tmp_path):
    rows = [
        build_record(index, OUTCOMES[index % 4], label=int(index % 5 > 0))
        for index in range(1, 20_000)
    ]
    rows += [build_record(20_000, "typo", valid=False), build_record(20_001, "typo", detected=True)]
    rows += [
        build_record(20_002, "held"),
        build_record(0, "typo", suffix=MARKUP + "w" * 300 + "\x1b"),
    ]
    names = ["bad", MARKUP]
    open_report(
        tab,
        write_synthetic_run(
            tmp_path, rows, model=MARKUP, attack="$\\x$" + MARKUP, label_names=names
        ),
    )

    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert tab.evaluate("window.ran") is None
    assert f"{MARKUP}{'w' * 300}U+001B" in tab.locator("#examples li p").first.inner_text()
    assert is_within_viewport(tab)
    assert tab.locator("h2").all_inner_texts() == [
        "Bugs",
        "Rates",
        "Findings",
        "Which rows were attacked",
        "Detectors",
    ]
    assert (get_listed_count(tab), len(get_visible_rows(tab))) == (20_001, 10)
    tab.select_option("#kind", "synonym")
    assert get_listed_count(tab) == 5000
    tab.select_option("#class", label="bad")
    tab.click("#next")
    assert (get_listed_count(tab), get_visible_rows(tab)) == (1000, list(range(215, 415, 20)))
    press_keys(tab, "/")
    tab.keyboard.type("A Fine Movie number 1995")  # Holds the keys that accept and reject.
    assert get_visible_rows(tab) == [1995, 19955]
    assert tab.inner_text("#tally") == "0 accepted, 0 rejected"
    tab.click(".kinds button[value=phrase]")
    assert get_listed_count(tab) == 10_000
    tab.select_option("#kind", "")
    tab.select_option("#validity", "meaning changed")
    assert get_visible_rows(tab) == [20_000]
    tab.select_option("#validity", "")
    tab.select_option("#detection", "detected")
    assert get_visible_rows(tab) == [20_001]


def test_the_page_opens_with_one_sentence_and_accounts_for_every_row(tab, no_charts, tmp_path):
    outcomes = [*OUTCOMES, "phrase", "wrong", "wrong", "error"]
    rows = [build_record(index, outcome) for index, outcome in enumerate(outcomes)]
    rows += [build_record(9, "typo", valid=False), build_record(10, "typo", detected=True)]
    open_report(tab, write_synthetic_run(tmp_path, rows))
    assert tab.inner_text("#verdict") == (
        "Edits that keep the meaning changed the model's answer on 6 of the 8 rows attacked "
        "(75%), and a single edit did so on 5 (62%); 1 more could not be attacked."
    )
    assert [line.split()[:2] for line in tab.locator(".kinds tbody tr").all_inner_texts()] == [
        ["typo", "37.5%"],
        ["phrase", "37.5%"],
        ["synonym", "12.5%"],
    ]
    attacked, wrong, error = tab.locator(".row-counts tr").all_inner_texts()
    assert re.match(r"8\sThese were attacked", attacked)
    assert re.match(r"2\sThe model gets these wrong", wrong)
    assert re.match(r"1\sThese ended in an error", error)
    assert all(tab.locator("#figures dd.quiet").all_inner_texts())
    assert all(tab.locator("figcaption h3, figcaption p").all_inner_texts())
    assert tab.locator("figcaption").count() == tab.locator("img, .bars").count() == 8


@pytest.mark.parametrize("stores_source", [True, False], ids=["stored", "earlier_format"])
def test_the_judge_is_named_only_for_its_own_verdicts(tab, no_charts, tmp_path, stores_source):
    verdicts = [
        (True, "every edit has a certificate", "certificate"),
        (False, "it changes a number", "rule"),
        (True, "the judge finds the meaning kept", "a-judge"),
    ]
    rows = [build_record(index, "typo") for index in range(3)]
    for row, (valid, reason, source) in zip(rows, verdicts, strict=True):
        row.valid, row.valid_reason = valid, reason
        row.verdict_source = source if stores_source else None
    assert "a-judge" not in api.report(write_synthetic_run(tmp_path / "two", rows[:2])).read_text()
    open_report(tab, write_synthetic_run(tmp_path / "three", rows))
    assert tab.inner_text("#sources") == (
        "Flips found: 3. Fixed rules accepted 1 and rejected 1. The judge a-judge accepted 1."
    )
    tab.select_option("#validity", "")
    cards = tab.locator("#examples li").all_inner_texts()
    assert ["a-judge" in card for card in cards] == [False, False, True]


def test_search_ignores_tokenisation_but_not_word_boundaries(tab, no_charts, tmp_path):
    suffixes = [
        " : i did n't like it , it 's ( very ) dull .",
        ": I didn\u2019t like it, it's",
        " in other",
    ]
    rows = [build_record(index, "typo", suffix=suffix) for index, suffix in enumerate(suffixes)]
    open_report(tab, write_synthetic_run(tmp_path, rows))
    for query, expected_rows in {
        "didn't like it, it's": [0, 1],
        "did n't like it , it 's": [0, 1],
        "(very)  dull.": [0],
        "not": [],
        "fien": [0, 1, 2],
    }.items():
        tab.fill("#search", query)
        assert get_visible_rows(tab) == expected_rows, query


def test_choices_survive_a_reload_stay_with_their_run_and_reach_export(tab, no_charts, tmp_path):
    run, other = (write_synthetic_run(tmp_path / name, ["typo"] * 12) for name in ("run", "other"))
    open_report(tab, run)
    press_keys(tab, "arjaru")
    tab.keyboard.press("Control+a")
    tab.reload()
    assert get_card_verdicts(tab)[:6] == ["accept", "reject", "", "accept", "", ""]
    tab.locator("#examples li").nth(3).locator(".reject").click()
    press_keys(tab, "jjjjjjja")
    assert get_visible_rows(tab) == [10, 11]
    file = save_reviews(tab, tmp_path / "reviews.json")
    tab.select_option("#review", "rejected")
    assert get_visible_rows(tab) == [1, 3]
    open_report(tab, other)
    assert set(get_card_verdicts(tab)) == {""}

    output_path = tmp_path / "found.jsonl"
    for flags, expected in ([], [0, 2, *range(4, 12)]), (["--accepted-only"], [0, 10]):
        run_dala("export", run, "--reviews", file, "--out", output_path, "--overwrite", *flags)
        texts = [json.loads(line)["text"] for line in output_path.read_text().splitlines()]
        assert texts == [f"A fien film number {index}" for index in expected]


@pytest.mark.parametrize(
    ("settings", "title"),
    [({}, "Valid ASR"), ({"must_evade": True}, "Valid NASR"), ({"format": 2}, "Valid NASR")],
    ids=["default", "aim", "format_2"],
)
def test_the_page_and_score_correct_the_headline_alike(
    tab, no_charts, tmp_path, monkeypatch, settings, title
):
    monkeypatch.setattr(page, "MAX_EXAMPLE_COUNT", 30)
    rows = [
        build_record(index, OUTCOMES[index % 5], valid=index % 7 > 0, detected=index % 11 == 0)
        for index in range(200)
    ]
    run = write_synthetic_run(tmp_path / "run", rows, **settings)
    open_report(tab, run)
    press_keys(tab, "r" * 25)  # Selected manually, and most of them early in the random order.
    assert tab.is_hidden("#corrected")
    tab.click("#sample")
    assert get_visible_rows(tab) != sorted(get_visible_rows(tab))
    assert "meaning" not in tab.inner_text("#examples")
    press_keys(tab, "aaaraaaraaaa" + "jrr")
    assert "No. 13 has no answer" in tab.inner_text("#estimate")
    population = sum(
        index % 5 != 4 and (index % 11 != 0 or title == "Valid ASR") for index in range(200)
    )
    corrected_text = tab.inner_text("#corrected")
    assert corrected_text.startswith(f"{title} corrected")
    assert f"sample of 12, with 10 accepted: {population / 200 * 10 / 12:.1%} [" in corrected_text

    assert corrected_text in run_dala(
        "score", run, "--reviews", save_reviews(tab, tmp_path / "reviews.json")
    )
    tab.evaluate("localStorage.clear()")
    tab.reload()
    assert tab.inner_text("#corrected") == corrected_text


@pytest.mark.parametrize("order", ["ab", "bab"])
def test_two_reviewers_do_not_overwrite_each_other(open_tab, no_charts, tmp_path, order):
    run, tabs = (
        write_synthetic_run(tmp_path / "run", ["typo"] * 8),
        {"a": open_tab(), "b": open_tab()},
    )
    open_report(tabs["b"], run)
    press_keys(tabs["b"], "aaaaaa")
    initial_file = save_reviews(tabs["b"], tmp_path / "initial.json")
    score_reviews(run, initial_file)
    for tab in tabs.values():
        open_report(tab, run)
    press_keys(tabs["a"], "rrrrr")
    get_card(tabs["a"], 5).locator(".clear").click()
    press_keys(tabs["b"], "ru")  # An undone choice must not compete with A's rejection.
    get_card(tabs["b"], 6).locator(".accept").click()
    files = {name: save_reviews(tab, tmp_path / f"{name}.json") for name, tab in tabs.items()}
    get_card(tabs["b"], 7).locator(".reject").click()  # Never saved.
    for name in order:
        assert "conflicting verdicts" not in score_reviews(run, files[name])
    assert "yield to another choice in the run: 6." in score_reviews(run, initial_file)

    expected = ["reject"] * 5 + ["", "accept"]
    assert get_stored_verdicts(run) == [*expected, ""]
    for tab, unsaved in zip(tabs.values(), ["", "reject"], strict=True):
        tab.reload()
        assert get_card_verdicts(tab) == [*expected, unsaved]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_conflicting_verdicts_are_reported_and_resolved(open_tab, no_charts, tmp_path, order):
    run, tabs = (
        write_synthetic_run(tmp_path / "run", ["typo"] * 3),
        {"a": open_tab(), "b": open_tab()},
    )
    for tab, keys in zip(tabs.values(), ["rrr", "ara"], strict=True):
        open_report(tab, run)
        press_keys(tab, keys)
    get_card(tabs["b"], 2).locator(".clear").click()  # Clears B's verdict, not A's.
    for name in order:
        output = score_reviews(run, save_reviews(tabs[name], tmp_path / f"{name}.json"))
    assert "conflicting verdicts: 1." in output
    assert get_stored_verdicts(run) == ["accept", "reject", "reject"]

    tab = tabs["a"]
    tab.reload()
    tab.select_option("#validity", "meaning changed")
    tab.select_option("#review", "conflicting")
    assert get_visible_rows(tab) == [0]
    assert tab.inner_text("#tally") == "1 accepted, 2 rejected, 1 conflicting"
    assert tab.is_visible(".conflict")
    tab.click("#examples .reject")
    assert tab.is_hidden(".conflict")
    assert "conflicting verdicts" not in score_reviews(
        run, save_reviews(tab, tmp_path / "settled.json")
    )
    score_reviews(run, tmp_path / "b.json")
    assert get_stored_verdicts(run) == ["reject"] * 3


def test_format_1_storage_is_kept_and_hides_no_verdict_of_the_run(tab, no_charts, tmp_path):
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 5)
    run_id = Reviews.load_from_run(RunDirectory(run)).run_id
    ids = [compute_finding_id(record) for record in RunDirectory(run).read_records()]
    entries = [
        {"run": run_id, "finding": ids[index], "row": index, "verdict": verdict, "sampled": False}
        for index, verdict in enumerate(["reject", "accept", "reject", "accept"])
    ]
    (run / "reviews.json").write_text(json.dumps({"format": 1, "reviews": entries}))
    open_report(tab, run)
    for finding, verdict in zip(ids, ["accept", "reject", None, "accept", "reject"], strict=True):
        item = [f"dala-review {run_id} {finding}", json.dumps([verdict, False])]
        tab.evaluate("item => localStorage.setItem(...item)", item)
    tab.reload()
    expected = ["reject", "accept", "reject", "accept", "reject"]
    assert get_card_verdicts(tab) == expected
    assert "conflicting verdicts: 2." in score_reviews(
        run, save_reviews(tab, tmp_path / "file.json")
    )
    assert get_stored_verdicts(run) == expected

    get_card(tab, 3).locator(".clear").click()
    score_reviews(run, save_reviews(tab, tmp_path / "file.json"))
    tab.reload()
    assert get_card_verdicts(tab) == get_stored_verdicts(run) == [*expected[:3], "", "reject"]


def test_two_tabs_of_one_browser_share_their_choices(tab, no_charts, tmp_path):
    run, other_tab = write_synthetic_run(tmp_path / "run", ["typo"] * 3), tab.context.new_page()
    open_report(tab, run)
    open_report(other_tab, run)
    press_keys(tab, "a")
    press_keys(other_tab, "jr")
    tab.wait_for_selector("li[data-verdict=reject]")
    score_reviews(run, save_reviews(tab, tmp_path / "file.json"))
    assert get_stored_verdicts(run) == ["accept", "reject", ""]


def test_a_sampled_answer_given_again_under_browse_leaves_the_sample(tab, no_charts, tmp_path):
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 10)
    open_report(tab, run)
    tab.click("#sample")
    press_keys(tab, "aaar")
    score_reviews(run, save_reviews(tab, tmp_path / "file.json"))
    tab.reload()
    get_card(tab, 3).locator("p").click()
    press_keys(tab, "u")
    row_index = get_visible_rows(tab)[3]
    tab.click("#browse")
    get_card(tab, row_index).locator(".reject").click()
    figure = tab.inner_text("#corrected")
    assert "sample of 3, with 3 accepted: 100.0%" in figure
    assert figure in score_reviews(run, save_reviews(tab, tmp_path / "file.json"))


def test_the_page_and_score_round_a_tie_alike(tab, no_charts, tmp_path):
    run = write_synthetic_run(tmp_path / "run", ["typo"] * 16)
    open_report(tab, run)
    tab.click("#sample")
    press_keys(tab, "a" + "r" * 15)
    assert " 6.2% " in tab.inner_text("#corrected")
    assert tab.inner_text("#corrected") in score_reviews(
        run, save_reviews(tab, tmp_path / "file.json")
    )


def test_the_page_and_score_agree_after_random_actions(open_tab, no_charts, tmp_path):
    rows = [
        build_record(index, OUTCOMES[index % 5], valid=index % 3 > 0, detected=index == 2)
        for index in range(8)
    ]
    run, generator = write_synthetic_run(tmp_path / "run", rows), random.Random(0)
    tabs, files, figures = [open_tab(900, 1300), open_tab(900, 1300)], [], set()
    for tab in tabs:
        open_report(tab, run)
        tab.click("#sample")
        press_keys(tab, "a")

    def read_page(tab):
        return tab.text_content("#corrected"), tab.inner_text("#tally").split(", ")[:2]

    def read_run():
        summary = summarise_run(RunDirectory(run))
        counts = summary.reviewed
        if counts is None:
            return "", ["0 accepted", "0 rejected"]
        figure = headline.describe_reviews(summary, counts).partition("rejected. ")[2]
        tally = [f"{counts.accepted} accepted", f"{counts.rejected} rejected"]
        return figure if counts.sample else "", tally

    for step in range(6):
        for tab in tabs:
            for action in generator.choices([*"aarrjkkuu", "mode", "click"], k=8):
                if action == "mode":
                    tab.click(generator.choice(["#browse", "#sample", "#sample"]))
                elif action == "click":
                    generator.choice(tab.locator(".choices button:enabled").all()).click()
                else:
                    press_keys(tab, action)
        tab = generator.choice(tabs)
        tab.reload()  # The page now embeds all that the run stores.
        files.append(save_reviews(tab, tmp_path / f"{step}.json"))
        api.review(run, files[-1])
        api.review(run, generator.choice(files))
        assert read_page(tab) == read_run()
        figures.add(read_run()[0])
    assert len(figures) > 3


def test_the_filter_menus_take_tab_arrows_and_space(tab, no_charts, tmp_path):
    open_report(tab, write_synthetic_run(tmp_path, ["typo", "phrase"]))
    press_keys(tab, "/")
    for name in ("kind", "class", "validity", "detection", "review"):
        press_keys(tab, ["Tab"])
        menu = tab.locator(f"#{name}:focus")
        press_keys(tab, ["Home", "ArrowDown"])
        assert menu.evaluate("menu => menu.selectedIndex") == 1
        press_keys(tab, ["ArrowUp", "Space"])
        tab.wait_for_selector(f"#{name}:open")
        press_keys(tab, ["Escape"])
        assert menu.input_value() == ""
    press_keys(tab, ["Shift+Tab"] * 4 + ["ArrowDown"])
    assert get_visible_rows(tab) == [1]
    assert get_card_verdicts(tab) == [""]


def test_a_reload_keeps_the_random_sample_and_the_attack(tab, no_charts, tmp_path):
    for attack, outcomes in ("weak", ["typo"] * 5 + ["held"] * 5), ("strong", ["typo"] * 10):
        write_synthetic_run(tmp_path / attack, outcomes, attack=attack)
    (tmp_path / "benchmark.json").write_text("{}")
    open_report(tab, tmp_path)
    tab.select_option("#attack", label="weak")
    tab.click("#sample")
    press_keys(tab, "a")
    tab.reload()
    press_keys(tab, "ar")
    figure = tab.inner_text("#corrected").removeprefix("weak: ")
    assert "sample of 3, with 2 accepted: 33.3%" in figure
    assert figure in score_reviews(tmp_path, save_reviews(tab, tmp_path / "file.json"))


@pytest.mark.parametrize("viewport", [(360, 740), (1200, 1400)])
def test_answers_do_not_move_the_list(open_tab, no_charts, tmp_path, viewport):
    tab = open_tab(*viewport)
    tab.goto(api.report(write_synthetic_run(tmp_path, ["typo"] * 20)).as_uri())
    tab.click("#sample")
    get_card(tab, 1).scroll_into_view_if_needed()
    buttons = [(0, ".accept"), (0, ".clear"), (1, ".reject"), (0, ".accept")]
    boxes = [get_card(tab, index).locator(name).bounding_box() for index, name in buttons]
    list_top = tab.locator("#examples").bounding_box()["y"]
    for box in boxes:
        tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert tab.locator("#examples").bounding_box()["y"] == pytest.approx(list_top, abs=1)
    assert "sample of 2, with 1 accepted" in tab.inner_text("#corrected")


def test_undo_changes_only_the_last_choice_or_the_selected_finding(tab, no_charts, tmp_path):
    open_report(tab, write_synthetic_run(tmp_path, ["typo"] * 4))
    press_keys(tab, "ara")
    press_keys(tab, "kju")  # Selects the fourth finding, which has no verdict.
    assert get_card_verdicts(tab) == ["accept", "reject", "accept", ""]
    press_keys(tab, "kkkr")  # Overwrites the first verdict, and advances to the second.
    press_keys(tab, "uu")
    assert get_card_verdicts(tab) == ["accept", "reject", "accept", ""]
    tab.reload()
    press_keys(tab, "u")
    assert get_card_verdicts(tab) == ["accept", "reject", "accept", ""]
    press_keys(tab, "juu")
    assert get_card_verdicts(tab) == ["accept", "", "accept", ""]


def test_a_double_click_equals_a_single_click(tab, no_charts, tmp_path):
    open_report(tab, write_synthetic_run(tmp_path, ["typo"] * 2))
    get_card(tab, 0).locator(".accept").dblclick()
    get_card(tab, 1).locator(".reject").dblclick()
    assert get_card_verdicts(tab) == ["accept", "reject"]
    press_keys(tab, "u")
    assert get_card_verdicts(tab) == ["accept", ""]
    get_card(tab, 0).locator(".clear").dblclick()
    assert get_card_verdicts(tab) == ["", ""]


@pytest.mark.parametrize("tail", ["", "\n" * 80], ids=["short", "taller_than_the_viewport"])
def test_a_key_only_scrolls_to_a_finding_that_is_off_screen(tab, no_charts, tmp_path, tail):
    rows = [build_record(index, "typo", suffix=tail) for index in range(10)]
    tab.goto(api.report(write_synthetic_run(tmp_path, rows)).as_uri())
    assert get_card(tab, 0).bounding_box()["y"] > tab.viewport_size["height"]
    press_keys(tab, "r")
    assert set(get_card_verdicts(tab)) == {""}
    press_keys(tab, "r")
    tab.click("nav a[href='#detectors']")
    press_keys(tab, "a")
    assert get_card_verdicts(tab)[:3] == ["reject", "", ""]
    press_keys(tab, "a")
    assert get_card_verdicts(tab)[:3] == ["reject", "accept", ""]


@pytest.mark.parametrize(
    ("settings", "title", "expected_rows"),
    [
        ({}, "Valid ASR", [0, 1]),
        ({"must_evade": True}, "Valid NASR", [0]),
        ({"preset": {"name": "evade"}}, "NASR-both", [0, 2]),
    ],
    ids=["default", "aim", "evade"],
)
def test_the_list_and_the_kinds_follow_the_headline(
    tab, no_charts, tmp_path, settings, title, expected_rows
):
    rows = [
        build_record(index, "typo", valid=index < 2, detected=index % 2 == 1) for index in range(4)
    ]
    open_report(tab, write_synthetic_run(tmp_path, rows, **settings))
    share = f"{len(expected_rows) / 4:.1%}"
    assert tab.locator("#figures div").first.inner_text().startswith(f"{title}\n{share}")
    assert get_visible_rows(tab) == expected_rows
    assert tab.inner_text(".kinds tbody tr").split()[:2] == ["typo", share]
    tab.click(".kinds button[value=typo]")
    assert get_visible_rows(tab) == expected_rows


def test_the_page_shows_coverage_and_each_rows_error(tab, no_charts, tmp_path):
    rows = [
        build_record(index, outcome)
        for index, outcome in enumerate(["typo", "held", "held", "error", "error"])
    ]
    rows[2].set_gap("foreign_language")
    rows[3].error, rows[4].error = MARKUP, "HTTP 413 " + "x" * 5000
    control_rows = [{"index": 9, "label": 0, "error": "HTTP 400"}]
    open_report(tab, write_synthetic_run(tmp_path, rows, control_rows=control_rows))
    assert "Coverage\n40.0%" in tab.inner_text("#figures")
    tab.click("#coverage summary:has-text('another language')")
    assert tab.inner_text("#coverage details[open] p") == "2"
    cells = tab.locator(".errors td").all_inner_texts()
    assert cells == ["3", MARKUP, "4", f"HTTP 413 {'x' * 491} [...]", "9", "HTTP 400"]
    assert tab.evaluate("window.ran") is None
    assert is_within_viewport(tab)


def test_a_benchmark_with_no_detector_many_classes_and_no_storage(tab, tmp_path):
    names = [
        f"an_intent_with_a_very_long_name_that_has_no_space_in_it_{index}" for index in range(77)
    ]
    for attack, outcome in ("weak", "held"), ("strong", "typo"):
        rows = [build_record(index, outcome, label=index, detectors={}) for index in range(77)]
        write_synthetic_run(tmp_path / attack, rows, attack=attack, detectors={}, label_names=names)
    (tmp_path / "benchmark.json").write_text("{}")
    tab.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    open_report(tab, tmp_path)
    assert "The strongest attack is strong" in tab.inner_text("#verdict")
    assert is_within_viewport(tab)
    assert tab.locator(".classes tbody tr:visible").count() == 12
    tab.click(".classes .expander:visible")
    assert tab.locator(".classes tbody tr:visible").count() == 77
    assert "NASR-both" not in tab.inner_text("#comparison")
    tab.click("nav a[href='#findings']")
    press_keys(tab, "j")
    press_keys(tab, "a")
    assert tab.is_visible("#no-storage")
    tab.once("dialog", lambda dialog: dialog.dismiss())
    with tab.expect_event("dialog"):  # Leaving would lose the choice, so the browser asks first.
        tab.evaluate("location.reload()")
    assert len(json.loads(save_reviews(tab, tmp_path / "r.json").read_text())["reviews"]) == 1
    tab.select_option("#attack", label="weak")
    tab.click("#sample")
    press_keys(tab, "arujk")
    assert tab.inner_text("#count") == "No edit fooled the model."


def test_a_real_run_ends_with_its_loss_curves(tab, stored):
    run = stored / "run"
    run_dala("report", run)
    tab.goto((run / "report.html").as_uri())
    assert tab.locator("h2").all_inner_texts()[-2:] == ["Detectors", "Loss curves of the kit"]
    assert get_listed_count(tab) == 8  # The undetected successes of this `evade` run.
