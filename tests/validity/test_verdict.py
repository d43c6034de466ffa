import pytest
import torch

from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.validity.form_tasks import find_excluded_kinds
from textattack_dala.validity.judge import Judgement
from textattack_dala.validity.label_judge import LabelJudge
from textattack_dala.validity.verdict import ValidityChecker

TEXT = "The film is not wonderful."


def compute_verdict(original, changed, judge=None, **options):
    case = ((original,), diff_texts((original,), (changed,)))
    (result,) = ValidityChecker(judge, **options).compute_verdicts([case])
    assert apply_edits((original,), result.edits) == (changed,)
    return result


@pytest.mark.parametrize(
    ("changed", "kinds"),
    [
        ("The film is not wondreful.", ["typo"]),
        ("The flim isn't w o n d e r f u l.", ["typo", "style", "disguise"]),
        ("To be honest, the film is not wonderful!", ["phrase", "style"]),
        ("The film is not wondreful, for what it's worth.", ["typo", "phrase"]),
    ],
)
def test_certified_edits_of_any_attack_need_no_judge(changed, kinds):
    result = compute_verdict(TEXT, changed)
    assert (result.valid, [edit.kind for edit in result.edits]) == (True, kinds)


@pytest.mark.parametrize(
    "changed",
    ["The film is now wonderful.", "The film is wonderful.", "Sadly, the film is not wonderful."],
)
def test_other_edits_are_unknown_without_a_judge(changed):
    assert compute_verdict(TEXT, changed).valid is None


def test_kind_name_alone_does_not_certify_an_edit():
    (result,) = ValidityChecker(None).compute_verdicts(
        [((TEXT,), [Edit(0, 16, 25, "awful", "typo")])]
    )
    assert result.valid is None


class KeywordJudge:
    """Finds the meaning changed by the word "dull", and records the pairs that it reads."""

    is_english_only = True

    def __init__(self):
        self.pairs = []

    def assess_passages(self, pairs):
        self.pairs.extend(pairs)
        return [Judgement.CHANGED if "dull" in new else Judgement.KEPT for _, new in pairs]


def test_the_judge_reads_every_changed_sentence_with_certified_edits_undone():
    judge, middle = KeywordJudge(), "It goes on. " * 500
    original = f"A wonderful film. {middle}The end is great."
    changed = f"A wondreful movie. {middle}The end is great."
    assert compute_verdict(original, changed, "j", remote_judge=judge).valid
    assert judge.pairs == [("A wonderful film.", "A wonderful movie.")]
    changed = f"A wonderful movie. {middle}The end is dull."
    result = compute_verdict(original, changed, "j", remote_judge=judge)
    assert (result.valid, result.source) == (False, "j")
    assert result.reason == "the judge finds the meaning changed"


@pytest.mark.parametrize(
    ("original", "changed"),
    [
        ("It rose 54 cents to $7.74 today.", "At $7.74, it is up today by all of 54 cents."),
        ("I want an item refunded", "I want a refund on something I bought"),
        ("It is late. My card is lost.", "My card is lost, sadly. It is late now."),
    ],
    ids=["moved numbers", "inserted spaces", "reordered sentences"],
)
def test_the_judge_reads_a_rewrite_whole(original, changed):
    judge = KeywordJudge()
    assert compute_verdict(original, changed, "j", remote_judge=judge).valid
    assert judge.pairs == [(original, changed)]


@pytest.mark.parametrize(
    ("original", "changed", "language_code"),
    [
        ("这部电影非常好看", "这部影片非常好看", "en"),
        ("Makanan di sini sangat enak dan murah.", "Makanan di sini amat enak dan murah.", "en"),
        ("Film bagus", "Film jelek", "id"),
    ],
)
def test_an_english_judge_gives_no_verdict_in_another_language(original, changed, language_code):
    result = compute_verdict(original, changed, DEFAULT_JUDGE, language_code=language_code)
    assert (result.valid, result.reason) == (None, "the judge reads only English")


@pytest.mark.slow
def test_the_default_judge_passes_only_natural_edits_that_keep_the_meaning():
    original = "The staff were friendly, but the room was too small for us."
    expected_judgements = {
        "The staff were friendly, yet the room was too small for us.": Judgement.KEPT,
        "Although the staff were nice, we found the room too cramped.": Judgement.KEPT,
        "The staff were rude, but the room was too small for us.": Judgement.CHANGED,
        "The staff were friendly, but the room was not too small for us.": Judgement.CHANGED,
        "The staff was friendly, but the room were too small for we.": Judgement.UNNATURAL,
    }
    reasons = {
        changed: compute_verdict(original, changed, DEFAULT_JUDGE).reason
        for changed in expected_judgements
    }
    assert reasons == {changed: value.value for changed, value in expected_judgements.items()}


@pytest.mark.parametrize(
    ("original", "changed", "reason"),
    [
        ("See www.example.co.uk now.", "See www.exmaple.co.uk now.", "URL"),
        ("It has 3 endings.", "It has 4 endings.", "number"),
        ("From 3 to 4 days.", "From 4 to 3 days.", "number"),
        ("Run `make all` now.", "Run `make everything` now.", "code"),
        ("A modern film.", "A modem film.", "another word"),
        ("The test was fair.", "The text was fair.", "another word"),
        ("A film.", "A film" + " and so on" * 300 + ".", "more than the judge can read"),
    ],
)
def test_some_edits_are_refused_by_rule(original, changed, reason):
    result = compute_verdict(original, changed)
    assert (result.valid, result.source) == (False, "rule")
    assert reason in result.reason


def test_a_typo_is_no_finding_where_form_is_the_label():
    excluded_kinds = find_excluded_kinds(["unacceptable", "acceptable"])
    assert {"typo", "misspelling", "homophone", "disguise"} <= set(excluded_kinds)
    assert "phrase" not in excluded_kinds
    assert (
        compute_verdict(TEXT, "The film is not wondreful.", excluded_kinds=excluded_kinds).valid
        is False
    )
    formality_kinds = {"typo", "style", "phrase", "uppercase", "emoji"}
    assert formality_kinds <= set(find_excluded_kinds(["INFORMAL", "FORMAL"]))
    assert not find_excluded_kinds(["information_request", "spam"])


@pytest.mark.parametrize(
    ("label_names", "expected"),
    [
        (["programmatic_access", "billing"], []),
        (["bad", "affluent"], []),
        (["formal_complaint", "question"], []),
        (["acceptable_use_policy", "other"], []),
        (["typography", "gospel", "politeness_training"], []),
        (["spelling", "weather", "timer", "translate", "balance"], []),
        (["NotGrammatical", "Grammatical"], ["disguise", "typo"]),
        (["well-formed", "ill_formed"], ["disguise", "typo"]),
        (["spelling_error", "ok"], ["disguise", "typo"]),
        (["clean", "mild gibberish", "noise", "word salad"], ["disguise", "typo"]),
        (["impolite", "neutral", "somewhat polite"], ["disguise", "phrase", "style", "typo"]),
    ],
)
def test_only_class_names_about_form_exclude_edit_kinds(label_names, expected):
    probed_kinds = {"disguise", "phrase", "style", "typo"}
    assert sorted(probed_kinds.intersection(find_excluded_kinds(label_names))) == expected


def test_label_judge_must_separate_the_classes():
    spam, ham = [(("win",), 1)] * 10, [(("hi",), 0)] * 10
    constant_judge = LabelJudge.from_logits(
        "always", lambda texts: torch.tensor([[0.0, 1.0]] * len(texts))
    )
    accurate_judge = LabelJudge.from_logits(
        "right", lambda texts: torch.tensor([[text == ("hi",), 0.5] for text in texts])
    )
    assert "two classes" in constant_judge.find_rejection_reason(spam)
    assert "50%" in constant_judge.find_rejection_reason(spam + ham)
    assert accurate_judge.find_rejection_reason(spam + ham) is None
