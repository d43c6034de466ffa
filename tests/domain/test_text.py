import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit, apply_edits, shift_span, split_at_edits
from textattack_dala.domain.text import Document, match_case

seeded = settings(derandomize=True, deadline=None, max_examples=200)
pieces = st.sampled_from(
    [*"abÉ1 \n\t'-_*@`.,<>[]", "\u00d7", "the", "他们", "喜欢", "😀", "\u0301"]
)
texts = st.lists(st.lists(pieces, max_size=25).map("".join), min_size=1, max_size=2).map(tuple)


@pytest.mark.slow
@seeded
@given(texts, st.data())
def test_inverse_edits_restore_the_text(text, data):
    words = [word for word in Document(text).words if data.draw(st.booleans())]
    edits = [Edit(*word[1:], data.draw(st.sampled_from(["", "x", "x y z"])), "") for word in words]
    inverse_edits = []
    for edit in edits:
        column, start, _ = shift_span(edit.span, [other for other in edits if other != edit])
        inverse_edits.append(
            Edit(column, start, start + len(edit.replacement), edit.removed(text), "")
        )
    if len({edit.span for edit in inverse_edits}) == len(
        inverse_edits
    ):  # Two deletions can meet in one point.
        assert apply_edits(apply_edits(text, edits), inverse_edits) == text


@seeded
@given(texts, texts)
def test_applying_the_diff_gives_the_second_text(first, second):
    assert apply_edits(first[:1], diff_texts(first[:1], second[:1])) == second[:1]


@seeded
@given(texts)
def test_sentences_cover_the_text(text):
    for column, column_text in enumerate(text):
        spans = [span for span in Document(text).sentences if span.column == column]
        assert "".join(column_text[start:end] for _, start, end in spans) == column_text


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Dull. Is it long? Yes!", 3),
        ("mr. deeds is dull ... and long , vs. the u.s. cut . ", 1),
        ("One<br /><br />Two\nThree", 3),
        ("word " * 200, 3),
        ("Acme Inc. reported a loss on Sept. 11. Gov. Lee is No. 13 on the list.", 2),
        ("\U0001f600 \ud83d It is long. See example.Com now.", 2),
        pytest.param("It goes on. " * 1000, 1000, id="several windows"),
    ],
)
def test_sentence_count(text, count):
    assert len(Document((text,)).sentences) == count


def test_replace_words_uses_offsets_not_substring_search():
    assert Document(("theatre  the\r\nthe",)).replace_words([(1, "a")]) == ("theatre  a\r\nthe",)


@pytest.mark.parametrize(("old", "new"), [("dull", "fine"), ("Dull", "Fine"), ("DULL", "FINE")])
def test_case_is_kept(old, new):
    assert match_case("fine", old) == new


def test_a_split_word_is_marked_and_counted_as_one_change():
    text = ("a dull film.",)
    (edit,) = diff_texts(text, ("a du ll film.",))
    assert split_at_edits(text[0], [edit]) == ["a ", ["dull", "du ll"], " film."]
    assert edit.count_changed_words(text) == 1
