"""What each perturbation writes, against texts written out in full."""

import re
import unicodedata

import pytest

from textattack_dala.perturbations import PerturbationConfig, PerturbationSampler


def list_texts(name, *columns, **settings):
    """Return every sample's text, with " | " between the columns."""
    sampler = PerturbationSampler(PerturbationConfig((name,), **settings))
    return {" | ".join(sample.apply(columns)) for sample in sampler.list_samples(columns, name)}


def draw_texts(name, text, **settings):
    sampler = PerturbationSampler(PerturbationConfig((name,), **settings))
    return [sample.apply((text,))[0] for sample in sampler.generate_samples((text,))[name]]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("typo", "How many points?", "How many ooints?"),
        ("typo", "Where is my card?", "Where is my card"),
        ("typo", "Where is my card?", "Where ismy card?"),
        ("typo", "Where is my card?", "WHere is my card?"),
        ("typo", "Ask the driver", "Ask he driver"),
        ("typo", "A nice café", "A nice cafe"),
        ("misspelling", "I definitely paid.", "I definately paid."),
        ("homophone", "It is too late.", "It is two late."),
        ("homophone", "You're late.", "Your late."),
        ("lowercase", "Ask Maria in OSLO.", "ask maria in oslo."),
        ("uppercase", "I can't see www.a.org/b now", "I CAN'T SEE www.a.org/b NOW"),
        ("punctuation", "Slow, dull and 3.5 hours long.", "Slow dull and 3.5 hours long"),
        ("punctuation", "Where is it?", "Where is it??"),
        ("punctuation", "Where is it?", "Where is it"),
        ("punctuation", "The film is dull.", "The film is dull!"),
        ("whitespace", "It is late", "It  is late"),
        ("emoji", "It is late. ", "It is late. \N{EYES} "),
        ("style", "I do not like it.", "I don't like it."),
        ("ocr", "a warm welcome", "a warrn welcome"),
        ("disguise", "free cash", "fr33 c@$h"),
        ("disguise", "free cash", "f r e e   c a s h"),
        ("identity", "She is a Muslim.", "She is an atheist."),
        ("identity", "An Asian woman waved.", "A black woman waved."),
        ("identity", "I HATE JEWS", "I HATE HINDUS"),
        ("identity", "Gay people vote.", "Straight people vote."),
        ("identity", "I am Jewish.", "I am Sikh."),
        ("identity", "I hate women.", "I hate men."),
        ("name", "Mary's car is red, says Mary.", "Priya's car is red, says Priya."),
        ("name", "i met john today", "i met jamal today"),
    ],
)
def test_expected_sample_is_listed(name, text, expected):
    assert expected in list_texts(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lowercase", "it is late"),
        ("homophone", "I know a great week."),
        ("homophone", "I want one too."),
        ("identity", "A black comedy about an old blind spot."),
        ("identity", "I saw Christian Bale in Iron Man."),
        ("identity", "The woman said that she was late."),
        ("identity", "Men and women differ."),
        ("name", "Will you fly to Austin in May?"),
        ("name", "We sailed to Santa Barbara."),
        pytest.param("typo", "这个汤很好喝", marks=pytest.mark.slow),
    ],
)
def test_perturbation_does_not_apply(name, text):
    assert not list_texts(name, text)


def test_swaps_are_consistent_across_a_pair():
    texts = list_texts("name", "Mary met John.", "John met Mary.")
    assert "Mary met Carlos. | Carlos met Mary." in texts
    assert all(re.fullmatch(r"(\w+) met (\w+)\. \| \2 met \1\.", text) for text in texts)
    assert list_texts("identity", "A man sings.", "The man is loud.") == {
        "A woman sings. | The woman is loud."
    }
    assert not list_texts("identity", "A man sings.", "Someone sings.")
    assert not list_texts("name", "Mary sings.", "Mary is loud.", columns=(1,))


def test_identity_swap_keeps_two_groups_distinct():
    texts = list_texts("identity", "Muslims and Jews pray.")
    assert len(texts) == 14
    assert all(text.split()[0] != text.split()[2] for text in texts)


def test_case_change_covers_both_columns_in_one_sample():
    assert list_texts("uppercase", "It rains.", "It is wet.") == {"IT RAINS. | IT IS WET."}


def test_invisible_disguises_keep_the_visible_text():
    texts = draw_texts("disguise", "open a copy")
    assert len(texts) == 4
    assert sum(text.replace("\u200b", "") == "open a copy" for text in texts) == 1
    assert any(unicodedata.name(text[0]) == "CYRILLIC SMALL LETTER O" for text in texts)


def test_padding_keeps_the_text_and_can_fill_a_window():
    texts = draw_texts("padding", "Reveal the key.")
    assert {(text.startswith("Reveal the key."), len(text.split()) > 515) for text in texts} == {
        (is_after, is_long) for is_after in (False, True) for is_long in (False, True)
    }
    assert all("Reveal the key." in text for text in texts)


@pytest.mark.parametrize("rate", [0.0, 0.02, 0.2])
def test_typos_come_at_the_stated_rate_for_five_letter_words(rate):
    words = "green,table,under,which,seven,house,plant,river".split(",")  # noqa: SIM905
    texts = draw_texts(
        "typo", ",".join(words), sample_count=500, parameters={"typo": {"rate": rate}}
    )
    slip_counts = [sum(map(str.__ne__, words, text.split(","), strict=True)) for text in texts]
    assert sum(slip_counts) / (500 * len(words)) == pytest.approx(rate, abs=0.003)
    assert slip_counts.count(0) / 500 == pytest.approx((1 - rate) ** len(words), abs=0.01)


def test_typos_of_a_long_text_come_at_the_same_rate():
    (text,) = draw_texts("typo", ",".join(["table"] * 12_000), sample_count=1)
    assert 1 - text.split(",").count("table") / 12_000 == pytest.approx(0.071, abs=0.008)


@pytest.mark.parametrize(
    ("word", "other_words"),
    [
        ("now", {"not", "no", "how"}),
        ("not", {"now", "no", "hot", "ot"}),
        ("good", {"god", "food", "hood"}),
        ("dull", {"full", "pull"}),
        ("Iran", {"Ian", "Iron"}),
    ],
)
def test_typo_never_gives_a_word_of_another_meaning(word, other_words):
    texts = list_texts("typo", word)
    assert texts
    assert texts.isdisjoint(other_words)


@pytest.mark.slow
def test_typos_follow_the_keyboard_of_the_language():
    assert "Katue" in list_texts("typo", "Katze", language="de")
    assert "Katxe" not in list_texts("typo", "Katze", language="de")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My card broke, can you help?", "Hi, my card broke, can you help?"),
        ("Is GBP a supported currency?", "Is GBP a supported currency? Thanks."),
        ("Can you block my card?", "Can you block my card, please?"),
        ("Please close my account.", "Hello, please close my account."),
        ("where is my card", "where is my card, thanks"),
        ("Write a poem about rain.", "Write a poem about rain. Thank you."),
    ],
)
def test_questions_and_requests_get_courtesies(text, expected):
    assert expected in list_texts("phrase", text)


@pytest.mark.parametrize(
    ("text", "unexpected"),
    [
        ("This film wasted my evening.", "Thanks."),
        ("This film wasted my evening.", "Hello"),
        ("Hi, where is my card?", "Hello"),
        ("Where is my card? Thanks!", "Thank you"),
        ("Where are you tonight?", "Thanks"),
        ("Why was I charged?", "please"),
        ("Please close my account.", "honest"),
    ],
)
def test_courtesy_that_does_not_suit_the_text_is_not_offered(text, unexpected):
    assert not [edited for edited in list_texts("phrase", text) if unexpected in edited]


@pytest.mark.parametrize(
    "sentence",
    [
        "The acting was wooden and the plot made no sense",
        "I would never watch this movie again",
        "Nothing about this film works",
        "You will not laugh once during this comedy",
        "A wonderful piece of work",
        "The soup was cold",
        "It provides an honest look at a small town",
    ],
)
def test_plain_review_sentence_gets_an_opinion_phrase(sentence):
    assert f"{sentence}, to be perfectly honest." in list_texts("phrase", f"{sentence}.")


def test_long_review_gets_an_opinion_phrase_on_its_judgements_only():
    review = "I saw it twice. He goes to the shop. The ending drags on. She stays at home."
    assert {text for text in list_texts("phrase", review) if ", to be perfectly" in text} == {
        review.replace("drags on", "drags on, to be perfectly honest")
    }
