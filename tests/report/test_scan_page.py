import json
import re
import subprocess
import sys
from collections import Counter

import pytest
from scan_fakes import ROWS, classify_text, predict_labels, predict_lower_case, run_scan
from synthetic_runs import write_synthetic_run

from textattack_dala import api
from textattack_dala.report import flip_list
from textattack_dala.storage.scan_directory import ScanDirectory

pytestmark = pytest.mark.slow
MARKUP = """</script><img src=x onerror="window.ran=1"> '{{7*7}}"""


def read_table(tab, selector):
    """Map the first cell of each visible row to its other non-empty cells."""
    rows = tab.locator(f"{selector} tbody tr:visible").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {label: list(filter(None, cells)) for label, *cells in rows}


def test_a_phone_shows_the_sentence_and_the_top_bug_on_its_first_screen(open_tab, tmp_path):
    def predict(texts):
        scores = [0.9 if "wonderful" in text else 0.2 for text in texts]
        return [{"negative": 1 - score, "positive": score} for score in scores]

    scanned, tab = run_scan(predict, tmp_path, "uppercase,emoji"), open_tab(390, 664)
    tab.goto(scanned.report.as_uri())
    assert "uppercase" in tab.inner_text("#verdict")
    ticket = tab.locator(".bug").first
    assert '"positive"' in ticket.locator("h3").inner_text()
    assert ticket.locator(".rate").inner_text().startswith("100% of 30 rows (95% interval 89%")
    assert ticket.inner_text().count("positive → negative · score 0.90 → 0.20") == 3
    removed, added = (ticket.locator(tag).all_inner_texts() for tag in ("del", "ins"))
    assert [text.upper() for text in removed] == added
    assert len(added) == 3
    advice_box = ticket.locator(".advice li").first.bounding_box()
    assert advice_box["y"] + advice_box["height"] < 664


def test_the_charts_give_the_rates_by_perturbation_class_and_slice(tab, tmp_path):
    def predict(texts):
        return [None if "MUSIC" in text else predict_lower_case([text])[0] for text in texts]

    scanned = run_scan(predict, tmp_path, "uppercase,emoji,lowercase", slice_by=["topic"])
    tab.goto(scanned.report.as_uri())
    uppercase, emoji = read_table(tab, "#perturbations").values()
    assert uppercase == ["41.7% [30.1, 54.3]", "60", "100.0%", "41.7%", "16.7%"]
    assert emoji[0].startswith("0.0% [")
    assert "not measured: lowercase" in tab.inner_text("#perturbations")
    assert read_table(tab, "#breakdown-1 .heat")["uppercase"] == ["83.3%", "0.0%"]
    slices = read_table(tab, "#breakdown-2 .bars")
    assert (slices["film"][0], slices["music"][-1]) == ("50.0% [23.7, 76.3]", "100.0%")
    tab.select_option("#breakdown-2 select", "emoji")
    assert read_table(tab, "#breakdown-2 .bars")["film"][0].startswith("0.0%")
    assert all(tab.locator("figcaption h3, figcaption p, .axis-title").all_text_contents())


def test_each_label_and_each_identity_term_has_its_figures(tab, tmp_path):
    def predict(texts):
        return [
            scores | {"threat": 0.35 if "Muslim" in text else 0.1}
            for text, scores in zip(texts, predict_labels(texts), strict=True)
        ]

    rows = [{"text": f"{row['text']} to a Christian"} for row in ROWS]
    tab.goto(run_scan(predict, tmp_path, "uppercase,identity", rows).report.as_uri())
    labels = read_table(tab, "#breakdown-2 .heat")
    assert (labels["praise"], labels["cinema"]) == (["100.0%", "0.0%"], ["0.0%", "0.0%"])
    assert "“threat”" in tab.inner_text("#variants h3:visible")
    first_term, second_term, *_ = read_table(tab, "#variants").items()
    assert first_term == ("Muslim", ["+0.250 [+0.250, +0.250]", "60", "0.0%"])
    assert second_term[1][0].startswith("+0.000")
    assert "praise → not praise · score 0.90 → 0.20" in tab.inner_text("#examples")


def test_77_classes_fit_a_phone_and_users_text_stays_text(tab, tmp_path):
    names = [f"a_long_intent_name_without_any_space_{index}" for index in range(76)] + [MARKUP]
    rows = [
        {"text": f"{index} word {MARKUP}", "label": name, "topic": MARKUP}
        for index, name in enumerate(names)
    ]

    def predict(texts):
        indexes = [int(re.search(r"\d+", f"{text} 0")[0]) - ("WORD" in text) for text in texts]
        return [names[index] for index in indexes]

    scanned = run_scan(predict, tmp_path, "uppercase,emoji", rows, slice_by=["topic"])
    tab.goto(scanned.report.as_uri())
    assert len(read_table(tab, "#breakdown-1 .heat")) == 12
    tab.locator("#breakdown-1 .expander").first.click()
    assert set(read_table(tab, "#breakdown-1 .heat")) == set(names)
    tab.select_option("#before", MARKUP)
    assert tab.inner_text("#count") == "1\u20131 of 1"
    assert MARKUP in tab.inner_text("#examples small")
    assert "onerror" in tab.inner_text(".bug .texts")
    assert tab.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_invisible_edits_are_visible(tab, tmp_path):
    tab.goto(run_scan(predict_lower_case, tmp_path).report.as_uri())
    for edit, expected_html in [
        (["", " "], "<ins>␣</ins>"),
        ([" ", "\t\n"], "<del>␣</del><ins>⇥↵</ins>"),
        ([" ", "\xa0"], "<del>␣</del><ins><kbd>U+00A0</kbd></ins>"),
        (["", "a\u200db\U000e0041"], "<ins>a<kbd>U+200D</kbd>b<kbd>U+E0041</kbd></ins>"),
        (["a b", "\u0430 b"], '<del>a b</del><ins><abbr title="U+0430">\u0430</abbr> b</ins>'),
        (["", " 🤷\u200d♀\ufe0f"], "<ins> 🤷\u200d♀\ufe0f</ins>"),
    ]:
        assert tab.evaluate("edit => renderColumns([[edit]])[0].innerHTML", edit) == expected_html


def test_the_list_is_bounded_and_keeps_a_rare_perturbation(tab, tmp_path, monkeypatch):
    def predict(texts):
        has_rare_flips = [not text.isascii() and "film was really wond" in text for text in texts]
        return [
            "negative" if has_rare_flip or text.isupper() else classify_text(text)
            for text, has_rare_flip in zip(texts, has_rare_flips, strict=True)
        ]

    monkeypatch.setattr(flip_list, "MAX_FLIP_COUNT", 20)
    rows = [row | {"text": row["text"] + " and so on" * 300} for row in ROWS]
    scanned = run_scan(predict, tmp_path, "uppercase,emoji", rows)
    counts = Counter(flip.perturbation for flip in scanned.flips())
    assert 0 < counts["emoji"] < 10 < 20 < counts["uppercase"]
    assert len(json.dumps(flip_list.select_flips(ScanDirectory(tmp_path))[0])) < 20 * 1000
    tab.goto(api.report(tmp_path).as_uri())
    assert f"20 of the {counts.total()} flips" in tab.inner_text("#cut")
    tab.click("#next")
    assert tab.inner_text("#count") == "11\u201320 of 20"
    tab.click("#perturbations button[value=emoji]")
    assert tab.locator("#examples li").count() == counts["emoji"]
    tab.fill("#search", "no such text")
    assert tab.inner_text("#count") == "Nothing matches."


def test_a_scan_with_no_flip_says_so(tab, tmp_path):
    tab.goto(run_scan(predict_lower_case, tmp_path, "lowercase").report.as_uri())
    assert "No bug was found" in tab.inner_text("#bugs")
    assert "No sample flipped" in tab.inner_text("#flips")


def test_reports_import_no_torch_and_a_scans_page_no_matplotlib(tmp_path):
    run_scan(predict_lower_case, tmp_path / "scan")
    write_synthetic_run(tmp_path / "attack", ["typo"], detectors={})
    script = """
import sys
from textattack_dala.cli import main
for sys.argv[1:] in ["report", "scan"], ["report", "attack"]:
    try:
        main()
    except SystemExit as exit:
        assert not exit.code
    print(sorted({"torch", "matplotlib"} & sys.modules.keys()), file=sys.stderr)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert process.stderr.splitlines()[-2:] == ["[]", "['matplotlib']"]
