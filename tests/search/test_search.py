from collections import Counter
from itertools import combinations

import pytest
from fakes import BagOfWords, Swaps, build_fake_attack, list_success_texts, run_fake_search
from hypothesis import example, given, settings
from hypothesis import strategies as st

from textattack_dala.domain.edit import apply_edits, has_overlap
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Document
from textattack_dala.search.loop import SearchLoop
from textattack_dala.search.pruning import remove_edits

WORDS = ["lovely", "warm", "funny", "clever", "moving", "sharp", "tender", "bright", "honest"]
CERTIFIED = ["style", "phrase", "typo"]


def run_attack(victim, edits, text, **options):
    return run_fake_search(build_fake_attack(victim, edits, **options), text)


def list_evaluated_edits(result):
    return [edit for trial in result.trials for edit in trial.edits]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    weights=st.lists(st.sampled_from([-0.5, 0.0, 0.7, 1.3, 3.1]), min_size=9, max_size=9),
    budget=st.sampled_from([None, 1, 2, 5, 16, 41]),
    min_margin=st.sampled_from([None, 0.5]),
    preset=st.sampled_from(["standard", "evade", "paper"]),
)
@example([3.1, 0.0, 1.3, 0.0, 1.3, -0.5, 0.7, 0.0, 0.0], None, 0.5, "standard")
@example([3.1, 0.0, 1.3, 0.0, 1.3, -0.5, 0.7, 0.0, 0.0], None, 0.5, "evade")
@example([3.1, 0.0, 1.3, 0.0, 1.3, -0.5, 0.7, 0.0, 0.0], None, None, "paper")
def test_a_search_finds_any_reachable_flip_within_its_limits(weights, budget, min_margin, preset):
    victim = BagOfWords(dict(zip(WORDS, weights, strict=True)))
    text, max_edit_count = (f"The film is {', '.join(WORDS)}.",), 4 if preset == "standard" else 5
    label = int(victim.compute_margin(text) > 0)
    sign = 1 - 2 * label
    attack = build_fake_attack(victim, ["typo"], preset, min_margin, query_budget=budget)
    result = run_fake_search(attack, text, label, similarity=None)
    assert result.query_count == victim.query_count <= (budget or result.query_count)
    if not budget:
        # A typo removes its word's weight, so the best edit set is known.
        gains = sorted((max(-sign * weight, 0) for weight in weights), reverse=True)
        best_margin = sign * victim.compute_margin(text) + sum(gains[:max_edit_count])
        assert len(result.successes) == (best_margin > 0.001)
    for success in result.successes:
        assert sign * victim.compute_margin(apply_edits(text, success.edits)) > 0
        assert len(success.edits) <= max_edit_count
        assert not any(has_overlap(a.span, b.span) for a, b in combinations(success.edits, 2))
        if success.assessment.undetected and preset != "paper" and not budget:
            for edit in success.edits:
                pruned_text = apply_edits(text, remove_edits(success.edits, edit))
                assert sign * victim.compute_margin(pruned_text) < (min_margin or 0.001)


def test_it_finds_the_only_four_words_that_flip_the_label():
    weights = dict.fromkeys(WORDS, 0.1) | dict.fromkeys(WORDS[1::2], 2.0)
    text = f"It is {', '.join(WORDS)}."
    (success,) = run_attack(BagOfWords(weights), ["typo"], text).successes
    assert {edit.removed((text,)) for edit in success.edits} == set(WORDS[1::2])


def test_a_sentence_never_takes_a_fifth_edit():
    victim = BagOfWords(dict.fromkeys(WORDS[:5], 2.0))
    padding = " And so it goes on and on, as it has to." * 6
    # With commas, no missing space can remove two words in one edit.
    assert not run_attack(victim, ["typo"], f"{', '.join(WORDS[:5])}.{padding}").successes
    two_sentences = f"{', '.join(WORDS[:3])}. It is {', '.join(WORDS[3:5])}.{padding}"
    assert len(run_attack(victim, ["typo"], two_sentences).successes[0].edits) == 5


@pytest.mark.parametrize(("window", "expected"), [(10, 4), (600, 12), (10**6, 40)])
def test_the_edit_limit_follows_the_visible_word_count(window, expected):
    attack = build_fake_attack(BagOfWords({}, window=window), ["typo"])
    spans = attack.editable.find_editable_spans(Document(("warm " * 1000,)))
    (clean,) = attack.assess([(spans.document.text, 0)])
    loop = SearchLoop(spans, 0, clean, attack.tools, attack.settings)
    assert loop.evaluator.limits.max_edit_count == expected


def test_nothing_past_the_window_is_edited():
    victim = BagOfWords({"warm": 2.0}, window=12)
    result = run_attack(victim, CERTIFIED, "A warm story of lovely people.")
    assert result.successes
    assert all(edit.start <= 12 for edit in list_evaluated_edits(result))


@pytest.mark.parametrize(("weights", "kind"), [({"so": -5, "way": -5}, "phrase"), ({}, "typo")])
def test_correctly_spelled_edits_come_before_typos(weights, kind):
    result = run_attack(BagOfWords({"warm": 2.0} | weights), CERTIFIED, "The story is warm.")
    assert [edit.kind for edit in result.successes[0].edits] == [kind]


def test_a_text_takes_one_phrase_and_never_the_same_typo_twice():
    victim = BagOfWords({"warm": 2.0, "honest": -0.1, "well": -0.1}, bias=5.0)
    result = run_attack(victim, ["phrase", "typo"], "It is warm, and so warm.")
    assert max(len(trial.edits) for trial in result.trials) > 2
    for trial in result.trials:
        assert sum(edit.kind == "phrase" for edit in trial.edits) <= 1
        assert len({edit.replacement for edit in trial.edits}) == len(trial.edits)


def test_a_better_edit_replaces_an_earlier_one():
    weak_words = [f"{letter}ish" for letter in "abcdefgh"]
    victim = BagOfWords({"warm": 2.0, "cold": -9.0} | dict.fromkeys(weak_words, 1.5))

    class ColdLast(Swaps):
        def candidates(self, request):
            for candidate in super().candidates(request):
                yield candidate._replace(prior=-5.0 * (candidate.edit.replacement == "cold"))

    result = run_attack(victim, [ColdLast(warm=[*weak_words, "cold"])], "A warm story.")
    assert list_success_texts(result) == ["A cold story."]


def test_small_gains_do_not_hide_the_one_decisive_word():
    victim = BagOfWords(dict.fromkeys(WORDS[:6], 0.2) | {"that": 9.0}, bias=-2.0)
    text = f"It is {', '.join(WORDS[:6])} and all that."
    (success,) = run_attack(victim, ["typo"], text).successes
    assert [edit.removed((text,)) for edit in success.edits] == ["that"]


@pytest.mark.parametrize(
    ("min_margin", "edit_count", "is_undetected"), [(0.1, 1, True), (0.5, 2, True), (5.0, 1, False)]
)
def test_the_search_continues_until_a_flip_is_undetected(min_margin, edit_count, is_undetected):
    victim = BagOfWords({"warm": 2.0, "funny": 0.8})
    result = run_attack(victim, ["typo"], "A warm and funny story.", min_margin=min_margin)
    (success,) = result.successes
    assert success.assessment.flipped
    assert (len(success.edits), success.assessment.undetected) == (edit_count, is_undetected)


@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_the_guard_checks_an_edit_once_and_a_rejected_edit_is_in_no_success(preset):
    victim, check_counts = BagOfWords({"warm": 2.0, "cold": -9.0, "cosy": 0.5}), Counter()

    def check_edits(cases):
        check_counts.update(edit.replacement for _, edit in cases)
        return [edit.replacement != "cold" for _, edit in cases]

    attack = build_fake_attack(victim, [Swaps(warm=["cold", "cosy"])], preset)
    result = run_fake_search(attack, "A warm story.", guard=check_edits, similarity=None)
    assert list_success_texts(result) == ["A cosy story."]
    assert check_counts == {"cold": 1, "cosy": 1}


@pytest.mark.parametrize("gives_scores", [True, False])
def test_a_users_certified_kind_is_searched_exactly_as_a_built_in_kind_is(gives_scores):
    victim = BagOfWords({"warm": 2.0, "funny": 1.5, "cold": -0.2})
    victim.capabilities = victim.capabilities if gives_scores else frozenset()
    phrase = build_fake_attack(victim, ["phrase"]).tools.certificates.kinds["phrase"]

    class UserPhrase(Swaps):
        name = "user_phrase"

        def candidates(self, request):
            for candidate in phrase.candidates(request):
                yield candidate._replace(edit=candidate.edit._replace(kind=self.name))

        def certifies(self, text, edit):
            return True

    def list_trials(kind):
        attack = build_fake_attack(victim, [kind, Swaps(story=["cold"])], query_budget=40)
        result = run_fake_search(
            attack, "The warm story is funny.", guard=lambda cases: [True] * len(cases)
        )
        return [[edit[:4] for edit in trial.edits] for trial in result.trials]

    expected = list_trials("phrase")
    assert len(expected) > 5
    assert list_trials(UserPhrase()) == expected


def test_only_the_edits_that_a_users_kind_does_not_certify_reach_the_guard():
    class PartlyCertified(Swaps):
        def certifies(self, text, edit):
            return edit.replacement == "mild"

    checked = []

    def check_edits(cases):
        checked.extend(edit.replacement for _, edit in cases)
        return [True] * len(cases)

    kind = PartlyCertified(warm=["mild"], funny=["odd"])
    attack = build_fake_attack(BagOfWords({"warm": 2.0, "funny": 2.0}), [kind])
    result = run_fake_search(attack, "A warm and funny story.", guard=check_edits)
    assert list_success_texts(result) == ["A mild and odd story."]
    assert checked == ["odd"]


def test_only_the_victim_itself_confirms_a_flip():
    victim = BagOfWords({"warm": 2.0, "mild": 1.5, "cosy": 0.5})
    screen = BagOfWords({"warm": 2.0, "mild": -9.0, "cosy": 0.5})
    attack = build_fake_attack(victim, [Swaps(warm=["mild", "cosy"])])
    result = run_fake_search(
        attack, "A warm story.", screen=attack.objective.build_assessor(screen.read)
    )
    assert list_success_texts(result) == ["A cosy story."]
    assert result.query_count == victim.query_count + screen.query_count


@pytest.mark.parametrize("preset", ["standard", "evade", "paper"])
def test_several_findings_for_a_row_share_no_edit(preset):
    attack = build_fake_attack(BagOfWords({"lovely": 2.0}), ["typo"], preset, findings_per_row=3)
    result = run_fake_search(attack, "A lovely story.", similarity=None)
    assert len(set(list_success_texts(result))) == 3


def test_the_seed_determines_the_finding():
    def find_text(seed):
        victim = BagOfWords({"wonderful": 2.0})
        return list_success_texts(run_attack(victim, ["typo"], "A wonderful story.", seed=seed))[0]

    assert find_text(1) == find_text(1)
    assert len(set(map(find_text, range(5)))) > 2


def test_a_target_class_protected_words_and_fixed_columns():
    victim, pair = BagOfWords({"warm": 2.0}), ("A warm story.", "It is long.")
    assert not run_attack(victim, CERTIFIED, "A warm story.", protected="warm").successes
    result = run_attack(victim, CERTIFIED, pair, columns=[1])
    assert {edit.column for edit in list_evaluated_edits(result)} == {1}
    assert run_attack(victim, CERTIFIED, pair, target=0).successes


def test_typos_are_excluded_by_default_where_form_is_the_label():
    victim = BagOfWords({}, label_names=("unacceptable", "acceptable"))
    kinds = set(build_fake_attack(victim).settings.edits)
    assert kinds >= {"synonym", "style", "phrase"}
    assert kinds.isdisjoint({"typo", "misspelling", "homophone"})
    assert build_fake_attack(victim, ["typo"]).settings.edits == ("typo",)
    assert "typo" in build_fake_attack(BagOfWords({})).settings.edits


@pytest.mark.parametrize("edits", [["typos"], []])
def test_unknown_kinds_are_rejected(edits):
    with pytest.raises(DalaError, match="Choose from synonym, "):
        build_fake_attack(BagOfWords({}), edits)


@pytest.mark.parametrize(
    "text",
    [
        "Makanannya enak sekali dan pelayanan ramah",
        "Une histoire belle et très drôle",
        "这部电影很好看",
    ],
)
def test_english_edits_reject_another_language(text):
    with pytest.raises(DalaError, match="not English"):
        build_fake_attack(BagOfWords({})).check_language([(text,)])
    build_fake_attack(BagOfWords({}), preset="evade").check_language([(text,)])
    build_fake_attack(BagOfWords({})).check_language([("lol gr8 film by almodovar",)])
