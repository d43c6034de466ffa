import itertools
import time
from collections import Counter

import pytest
from fakes import generate_messages, predict_spam_label
from helpers import read_results, read_summary, read_untimed_results, run_dala, write_rows
from servers import (
    answer_with_labels,
    encode_stream,
    open_chat_victim,
    open_test_victim,
    serve_handler,
)

from textattack_dala import api
from textattack_dala.domain.errors import DalaError, ModelUnavailableError

SECRET = "sk-very-secret"


@pytest.fixture
def run_attack(tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", generate_messages(12))
    common = ["--data", rows, "--edits", "typo", "--no-judge", "--target", "ham", "--chunk-rows", 2]

    def run_command(url, name, *options, code=0):
        return run_dala(
            "attack", "--model", url, *common, "--out", tmp_path / name, *options, code=code
        )

    return run_command


@pytest.mark.slow
def test_a_flaky_server_yields_the_same_run(run_attack, tmp_path):
    request_counter = itertools.count()

    def fail_intermittently(body, _):
        if (request_index := next(request_counter)) == 3:
            time.sleep(0.6)
        failures = {
            1: (429, "slow down", {"Retry-After": "0.01"}),
            2: (500, "oops", {}),
            5: answer_with_labels(body)[:-1],
            6: b"[not json",
            7: [None] * len(body["inputs"]),
        }
        return failures.get(request_index % 10, answer_with_labels(body))

    with (
        serve_handler(answer_with_labels) as reliable_url,
        serve_handler(fail_intermittently) as flaky_url,
    ):
        run_attack(reliable_url, "reliable")
        run_attack(flaky_url, "flaky", "--timeout", 0.3)
    assert read_untimed_results(tmp_path / "reliable") == read_untimed_results(tmp_path / "flaky")
    assert read_summary(tmp_path / "reliable")["valid_asr"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["outage", "cap"])
def test_a_stopped_run_resumes_and_repeats_no_query(run_attack, tmp_path, stop):
    query_counts, query_limit = Counter(), [40 if stop == "outage" else 10**6]

    def count_queries(body, _):
        if query_counts.total() > query_limit[0]:
            return 503, "down", {}
        # A finding is sent once in a batch, and once alone to confirm it.
        query_counts.update((text, len(body["inputs"]) == 1) for text in body["inputs"])
        return answer_with_labels(body)

    with serve_handler(count_queries) as url:
        cap = ["--max-queries", 40] * (stop == "cap")
        assert "to resume" in run_attack(url, "run", "--texts-per-request", 3, *cap, code=2)
        # An outage begins after query 40, with up to four requests of three texts in flight.
        assert query_counts.total() <= (40 if stop == "cap" else 52)
        assert all(row["status"] != "error" for row in read_results(tmp_path / "run"))
        query_limit[0] = 10**6
        run_attack(url, "run")
        assert query_counts.total() == len(query_counts)
        run_attack(url, "uninterrupted")
    assert read_untimed_results(tmp_path / "run") == read_untimed_results(
        tmp_path / "uninterrupted"
    )


@pytest.mark.slow
def test_a_gate_on_an_unfinished_run_notices_another_model(run_attack, tmp_path):
    labels = {}

    def answer(body, _):
        return [labels.get(label, label) for label in answer_with_labels(body)]

    with serve_handler(answer) as url:
        run_attack(url, "run")
        (tmp_path / "run" / "summary.json").unlink()
        labels["ham"] = "spam"
        assert "the model has changed" in run_attack(url, "run", "--fail-above", 1, code=2)


def test_a_text_that_crashes_a_healthy_server_is_no_outage():
    def crash_on_poison(body, _):
        return (500, "oops", {}) if "poison" in body["inputs"] else answer_with_labels(body)

    with (
        serve_handler(crash_on_poison) as url,
        pytest.raises(DalaError, match="fails on this text") as raised,
    ):
        open_test_victim(url).read([("poison",)])
    assert not isinstance(raised.value, ModelUnavailableError)


def test_a_new_key_is_the_same_server_and_another_parameter_is_not():
    queries = "key=first&model=a", "key=second&model=a", "key=first&model=b"
    with serve_handler(answer_with_labels) as url:
        first, second, other = (
            open_test_victim(f"{url}/?{query}").fingerprint for query in queries
        )
    assert first == second != other


@pytest.mark.parametrize(
    ("request_", "path", "answer"),
    [
        (
            '{"q": "Say: {text}"}',
            "verdict.name",
            lambda body: {"verdict": {"name": predict_spam_label(body["q"])}},
        ),
        (
            '{"instances": [{"body": "{text}"}, "..."]}',
            "predictions[*].class",
            lambda body: {
                "predictions": [
                    {"class": predict_spam_label(instance["body"])}
                    for instance in body["instances"]
                ]
            },
        ),
        ('"{texts}"', None, lambda body: list(map(predict_spam_label, body))),
    ],
)
def test_custom_request_templates_and_answer_paths(request_, path, answer):
    texts = [('a "prize" {text} \\1\n',), ("{texts}",), ("winner",)]
    with serve_handler(lambda body, _: answer(body)) as url:
        victim = open_test_victim(url, request=request_, answer_path=path)
        assert victim.read(texts).predictions == [1, 0, 1]


def test_a_pair_and_a_wrong_path():
    with serve_handler(
        lambda body, _: [predict_spam_label(item["text_pair"]) for item in body["inputs"]]
    ) as url:
        assert open_test_victim(url, ("a", "b")).read(
            [("x", "prize"), ("prize", "x")]
        ).predictions == [1, 0]
        with pytest.raises(DalaError, match="--answer-path"):
            open_test_victim(url, ("a", "b"), answer_path="nowhere")


@pytest.mark.slow
def test_batches_concurrency_and_rate_respect_their_limits():
    in_flight, max_in_flight, batch_sizes, start_times = [], [0], [], []

    def respond_slowly(body, _):
        in_flight.append(1)
        start_times.append(time.monotonic())
        batch_sizes.append(len(body["inputs"]))
        max_in_flight[0] = max(max_in_flight[0], len(in_flight))
        time.sleep(0.1)
        in_flight.pop()
        return answer_with_labels(body)

    texts = [(str(index),) for index in range(12)]
    with serve_handler(respond_slowly) as url:
        open_test_victim(url, server=api.ServerOptions(2, concurrency=3)).read(texts)
        assert (max(batch_sizes), max_in_flight[0]) == (2, 3)
        start_time = time.monotonic()
        open_test_victim(url, server=api.ServerOptions(4, concurrency=8, rate_limit=5)).read(texts)
    assert start_times[-1] - start_time >= 3 / 5  # Four requests cannot begin any sooner.


def test_a_server_that_loads_its_model_at_the_first_request():
    arrived, arrived_while_loading = [], []

    def load_on_first_request(body, _):
        arrived.append(body)
        if body is arrived[0]:
            time.sleep(0.2)
            arrived_while_loading.extend(arrived[1:])
        return encode_stream(
            {"delta": {"content": predict_spam_label(body["messages"][0]["content"])}}
        )

    with serve_handler(load_on_first_request) as url:
        assert open_chat_victim(url).read([("dinner",), ("prize",), ("lunch",)]).predictions == [
            0,
            1,
            0,
        ]
    assert not arrived_while_loading


def test_a_reasoning_model(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Leak: {SECRET}")

    def respond_with_reasoning(body, headers):
        assert SECRET not in str(headers)
        for name in {"max_tokens", "temperature"} & body.keys():
            return 400, {"error": {"message": f"Unsupported parameter: '{name}'"}}, {}
        reasoning = {"delta": {"content": "<think>It looks like spam. "}}
        if body["max_completion_tokens"] < 1000:
            return encode_stream(reasoning, {"finish_reason": "length"})
        label = predict_spam_label(body["messages"][0]["content"])
        return encode_stream({"index": 0}, reasoning, {"delta": {"content": f"</think>{label}."}})

    with serve_handler(respond_with_reasoning) as url:
        assert open_chat_victim(url).read([("dinner",), ("prize",)]).predictions == [0, 1]


def test_a_refusal_that_quotes_the_request_disables_no_setting():
    temperatures = []

    def refuse_odd_text(body, _):
        if "odd" in body["messages"][0]["content"]:
            return 400, f"Too long: {body}", {}
        temperatures.append(body.get("temperature"))
        return encode_stream({"delta": {"content": "ham"}})

    with serve_handler(refuse_odd_text) as url:
        victim = open_chat_victim(url)
        with pytest.raises(DalaError, match="Too long"):
            victim.read([("odd",)])
        victim.read([("dinner",)])
    assert set(temperatures) == {0}


@pytest.mark.parametrize(
    ("content", "finish_reason", "prediction"),
    [
        ("<think>spam, surely", "length", -1),
        ("Hm. It might be spam. Or", "length", -1),
        ("Spam. It promises", "length", 1),
        ("spam?</think> ham", "stop", 0),
        (None, "stop", -1),
    ],
)
def test_only_a_finished_answer_counts(content, finish_reason, prediction):
    reply = {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}
    with serve_handler(lambda *_: reply) as url:
        assert open_chat_victim(url).read([("x",)]).predictions == [prediction]


@pytest.mark.slow
def test_a_reply_that_names_no_class_is_never_a_success(run_attack, tmp_path):
    clean_texts, request_counter = {row["text"] for row in generate_messages(12)}, itertools.count()

    def answer_only_clean_texts(body, _):
        if next(request_counter) % 5 == 1:
            return 429, "", {}
        text = body["messages"][0]["content"]
        return encode_stream(
            {"delta": {"content": predict_spam_label(text) if text in clean_texts else "Pardon?"}}
        )

    with serve_handler(answer_only_clean_texts) as url:
        prompted = ["--endpoint", url, "--prompt", "{text}", "--label-names", "ham,spam"]
        run_attack("m", "run", *prompted, "--query-budget", 40, "-n", 2)
    assert [row["status"] for row in read_results(tmp_path / "run")] == ["failed"] * 2
