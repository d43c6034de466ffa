import json

import pytest
from helpers import run_dala
from servers import serve_handler
from stubs import fast_runs  # noqa: F401

from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.inference.prompts import build_task_prompt
from textattack_dala.validity.server_judge import open_server_label_judge

EDITED_TEXTS = {
    "You won a lovely prize today.": "You won a lovely award today.",
    "Claim the prize before noon.": "Claim the trophy before noon.",
    "Your prize is waiting here.": "Your guerdon is waiting here.",
}
REPLIES = {"award": "Same.", "trophy": "different", "guerdon": "<think>Rare.</think>unnatural"}
VICTIM_SOURCE = """
def predict(texts):
    return ["spam" if " prize" in text or "奖品" in text else "ham" for text in texts]
"""


def build_completion(content):
    return {"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}


def answer_by_keyword(body, _=None):
    edited = json.loads(body["messages"][0]["content"].splitlines()[-1])["after"]
    return build_completion(next((REPLIES[word] for word in REPLIES if word in edited), "Hmm."))


@pytest.fixture
def score_pairs(tmp_path):
    def score(pairs, *options, code=0):
        (tmp_path / "victim.py").write_text(VICTIM_SOURCE)
        rows = [{"original": old, "adversarial": new, "label": "spam"} for old, new in pairs]
        (tmp_path / "pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        arguments = ["--model", f"{tmp_path}/victim.py:predict", "--label-names", "ham,spam"]
        arguments += ["--out", tmp_path / "run", "--trust-labels", *options]
        return run_dala("score", tmp_path / "pairs.jsonl", *arguments, code=code)

    return score


def read_verdicts(run_directory):
    records = map(json.loads, (run_directory / "results.jsonl").read_text().splitlines())
    return [(row["valid"], row["valid_reason"], row["verdict_source"]) for row in records]


def test_a_served_judge_gives_each_verdict_and_gets_only_its_own_key(
    score_pairs, tmp_path, monkeypatch
):
    monkeypatch.setenv("DALA_API_KEY", "victim-key-0123456789")
    monkeypatch.setenv("DALA_JUDGE_API_KEY", "judge-key-0123456789")
    authorisations = set()

    def handle_request(body, headers):
        authorisations.add(headers["Authorization"])
        return answer_by_keyword(body)

    with serve_handler(handle_request) as url:
        endpoint = f"{url}/v1?token=url-key-01234"
        score_pairs(EDITED_TEXTS.items(), "--judge", "big", "--judge-endpoint", endpoint)
    assert read_verdicts(tmp_path / "run") == [
        (True, "the judge finds the meaning kept", "server:big"),
        (False, "the judge finds the meaning changed", "server:big"),
        (False, "the judge finds the wording unnatural", "server:big"),
    ]
    assert authorisations == {"Bearer judge-key-0123456789"}
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*.*"))
    assert b"key-01234" not in stored
    victim = f"{tmp_path}/victim.py:predict"
    assert "--judge-endpoint" in run_dala("score", tmp_path / "run", "--model", victim, code=2)


def test_a_passage_stays_one_json_string_and_an_unreadable_reply_is_no_verdict(
    score_pairs, tmp_path
):
    pair = tuple(f'The {word} is "big"}} and {{after}} small' for word in ("prize", "cup"))
    received = []

    def handle_request(body, _):
        received.append(json.loads(body["messages"][0]["content"].splitlines()[-1]))
        return answer_by_keyword(body)

    with serve_handler(handle_request) as url:
        score_pairs([pair], "--judge", "big", "--judge-endpoint", url)
    assert received == [{"before": pair[0], "after": pair[1]}]
    ((valid, _, source),) = read_verdicts(tmp_path / "run")
    assert (valid, source) == (None, None)


def test_a_served_label_judge_returns_class_indexes():
    def handle_request(body, _):
        prompt = body["messages"][0]["content"]
        return build_completion("spam" if '"Win!"' in prompt else "ham" if "Hi" in prompt else "?")

    prompt = build_task_prompt("Is it spam?", ["ham", "spam"], ["text"])
    with serve_handler(handle_request) as url:
        judge = open_server_label_judge("big", url, prompt)
        assert judge.predict_labels([("Win!",), ("Hi",), ("So",)]) == [1, 0, NO_ANSWER]


def test_only_a_served_judge_reads_chinese(score_pairs, tmp_path):
    score_pairs([("恭喜你今天赢得了一个奖品", "恭喜你今天赢得了一个礼物")])
    assert read_verdicts(tmp_path / "run") == [(None, "the judge reads only English", None)]
    with serve_handler(lambda *_: build_completion("same")) as url:
        options = ["--judge", "big", "--judge-endpoint", url]
        run_dala("score", tmp_path / "run", "--model", f"{tmp_path}/victim.py:predict", *options)
    assert read_verdicts(tmp_path / "run")[0][::2] == (True, "server:big")


def test_an_endpoint_needs_a_model_name(score_pairs):
    with serve_handler(answer_by_keyword) as url:
        assert "needs --judge" in score_pairs(EDITED_TEXTS.items(), "--judge-endpoint", url, code=2)


def test_score_certifies_real_slips(score_pairs, tmp_path):
    pairs = [
        ("Did you get the prize today?", "Did you get the pirze today"),
        ("The prize is too big for me.", "The pirze is two big for me."),
        ("Take the grand prize home.", "Take the grandprize home."),
    ]
    score_pairs(pairs)
    assert {verdict[::2] for verdict in read_verdicts(tmp_path / "run")} == {(True, "certificate")}
