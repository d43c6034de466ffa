"""The request and response formats of well-known servers."""

import json
import math
from collections import Counter

import pytest
from fakes import generate_messages, predict_spam_label
from servers import (
    answer_as_vllm,
    answer_with_labels,
    encode_stream,
    get_spam_probability,
    make_kserve_handler,
    make_tei_handler,
    open_chat_victim,
    open_test_victim,
    serve_handler,
)

from textattack_dala import api
from textattack_dala.domain.errors import DalaError, ModelUnavailableError

TEXTS = [(row["text"],) for row in generate_messages(45)]
EXPECTED = pytest.approx([get_spam_probability(text) for (text,) in TEXTS], abs=1e-3)
VLLM_OPTIONS = {"request": '{"input": "{texts}"}', "answer_path": "data"}
LIMIT_REACHED = (
    "Could not finish the message because max_tokens or model output limit was reached. Please "
    "try again with higher max_tokens."
)


def score_spam(*columns):
    probability = math.nan if "poison" in columns else get_spam_probability(columns[-1])
    return {"ham": 1 - probability, "spam": probability}


def read_spam_probabilities(victim, texts=TEXTS):
    probabilities = victim.read(texts).logits.softmax(dim=1)
    return probabilities[:, victim.label_names.index("spam")].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("request_", [None, '{"inputs": "{texts}", "truncate": true}'])
@pytest.mark.parametrize("batch_size", [1, 2, 3, 32, 64])
def test_tei_with_any_batch_size(batch_size, request_):
    options = {"server": api.ServerOptions(batch_size), "request": request_}
    with serve_handler(make_tei_handler(score_spam)) as url:
        assert read_spam_probabilities(open_test_victim(url, **options)) == EXPECTED
        pair_victim = open_test_victim(url, ("a", "b"), **options)
        assert (
            read_spam_probabilities(pair_victim, [("prize", *text) for text in TEXTS]) == EXPECTED
        )


@pytest.mark.parametrize("batch_size", [2, 32])
def test_tei_with_a_single_output(batch_size):
    with serve_handler(
        make_tei_handler(lambda text: {"LABEL_0": get_spam_probability(text)})
    ) as url:
        victim = open_test_victim(url, positive="spam", server=api.ServerOptions(batch_size))
        assert read_spam_probabilities(victim) == EXPECTED


@pytest.mark.parametrize("status", [429, 500])
def test_tei_is_not_misread_when_format_detection_meets_a_failure(status):
    tei, failures = make_tei_handler(score_spam), [(status, "", {})]

    def handle_request(body, headers):
        is_nested = isinstance(body["inputs"][0], list)
        return failures.pop() if is_nested and failures else tei(body, headers)

    with serve_handler(handle_request) as url:
        victim = open_test_victim(url, server=api.ServerOptions(2))
        assert read_spam_probabilities(victim) == EXPECTED
    assert not failures


def test_a_batch_size_limit_is_detected_once():
    tei, batch_sizes = make_tei_handler(score_spam, max_batch_size=8), []
    with serve_handler(
        lambda body, _: batch_sizes.append(len(body["inputs"])) or tei(body, _)
    ) as url:
        victim = open_test_victim(url)
        victim.read(TEXTS[:20])
        batch_sizes.clear()
        assert read_spam_probabilities(victim) == EXPECTED
    assert 1 < max(batch_sizes) <= 8


@pytest.mark.parametrize("batch_size", [2, 32])
def test_a_top_label_server_keeps_the_flat_request(batch_size):
    batch_sizes = []

    def handle_request(body, _):
        if not all(isinstance(text, str) for text in body["inputs"]):
            return 400, {"error": "The pipeline received invalid inputs"}, {}
        batch_sizes.append(len(body["inputs"]))
        scores = map(score_spam, body["inputs"])
        return [
            {"label": max(score, key=score.get), "score": max(score.values())} for score in scores
        ]

    with serve_handler(handle_request) as url:
        victim = open_test_victim(url, server=api.ServerOptions(batch_size))
        assert read_spam_probabilities(victim) == EXPECTED
    assert max(batch_sizes) == batch_size


def test_a_server_that_sends_only_its_top_label_has_no_other_score():
    with (
        serve_handler(
            lambda body, _: [{"label": "toxic", "score": 0.992}] * len(body["inputs"])
        ) as url,
        pytest.raises(DalaError, match="a score only for 'toxic'"),
    ):
        open_test_victim(url, label_names=(), positive="threat")


def make_failing_handler(failure):
    def handle_request(body, _):
        if isinstance(failure, int) and "poison" in body["inputs"]:
            return failure, "no", {}
        rows = (
            [1 - probability, probability]
            for probability in map(get_spam_probability, body["inputs"])
        )
        return [
            failure if text == "poison" else row
            for text, row in zip(body["inputs"], rows, strict=True)
        ]

    return handle_request


@pytest.mark.parametrize(
    "handler",
    [
        make_tei_handler(score_spam),
        *map(make_failing_handler, [400, 500, [math.nan, math.nan], [None, None], None]),
    ],
)
def test_one_failing_text_is_an_error_for_that_text_alone(handler):
    with serve_handler(handler) as url:
        victim = open_test_victim(url, texts=[*TEXTS[:3], ("poison",), *TEXTS[3:]])
        with pytest.raises(DalaError) as raised:
            victim.read([("poison",)])
        assert not isinstance(raised.value, ModelUnavailableError)
        assert read_spam_probabilities(victim) == EXPECTED


def test_vllm_keeps_its_scores_and_its_class_names(tmp_path):
    with serve_handler(answer_as_vllm) as url:
        for _ in range(2):  # The second victim reads the cache.
            victim = open_test_victim(url, label_names=(), directory=tmp_path, **VLLM_OPTIONS)
            assert victim.label_names == ["spam", "ham"]
            assert read_spam_probabilities(victim) == EXPECTED
        with pytest.raises(DalaError, match="victim's own order"):
            open_test_victim(url, label_names=["ham", "spam"], **VLLM_OPTIONS)


@pytest.mark.parametrize("answer_path", [None, "outputs[0]", "outputs[0].data"])
@pytest.mark.parametrize("shape", [["{count}"], ["{count}", 1]])
@pytest.mark.parametrize(
    ("datatype", "predict_row", "positive"),
    [
        ("FP32", lambda text: list(score_spam(text).values()), None),
        ("FP32", lambda text: [get_spam_probability(text)], "spam"),
        ("INT64", lambda text: [int(predict_spam_label(text) == "spam")], None),
        ("BYTES", lambda text: [predict_spam_label(text)], None),
    ],
)
def test_kserve_v2_is_batched(datatype, predict_row, positive, shape, answer_path):
    tensor = {"name": "input-0", "shape": shape, "datatype": "BYTES", "data": "{texts}"}
    options = {"request": json.dumps({"inputs": [tensor]}), "answer_path": answer_path}
    kserve, requests = make_kserve_handler(datatype, predict_row), []
    with serve_handler(lambda body, _: requests.append(body) or kserve(body, _)) as url:
        victim = open_test_victim(url, positive=positive, **options)
        expected = [int(predict_spam_label(text) == "spam") for (text,) in TEXTS]
        assert victim.read(TEXTS).predictions == expected
        assert len(requests) == 3  # The probes, 32 texts and 13 texts.
        assert victim.read_individually(TEXTS[:2]).predictions == expected[:2]
        assert datatype != "FP32" or read_spam_probabilities(victim) == EXPECTED


def test_individual_reads_are_cached_apart_from_batched_ones(tmp_path):
    requests, texts = Counter(), [("prize",), ("winner",)]

    def handle_request(body, _):
        requests[*body["inputs"]] += 1
        return (
            answer_with_labels(body) if len(body["inputs"]) == 1 else ["ham"] * len(body["inputs"])
        )

    with serve_handler(handle_request) as url:
        for _ in range(2):  # As a resumed run does.
            victim = open_test_victim(url, directory=tmp_path)
            assert victim.read(texts).predictions == [0, 0]
            assert victim.read_individually(texts).predictions == [1, 1]
            assert victim.read(texts).predictions == [0, 0]
            assert victim.read([("dinner",)]).predictions == [0]
            assert victim.read_individually([("dinner",)]).predictions == [0]
    assert set(requests.values()) == {1}


@pytest.mark.parametrize("is_chat", [False, True])
def test_an_uncached_read_neither_uses_nor_changes_the_cache(is_chat):
    labels = ["ham"]

    def handle_request(body, _):
        if is_chat:
            return encode_stream({"delta": {"content": labels[-1]}})
        return labels[-1:] * len(body["inputs"])

    with serve_handler(handle_request) as url:
        open_victim = open_chat_victim if is_chat else open_test_victim
        victim = open_victim(url, server=api.ServerOptions(max_queries=20))
        assert victim.read(TEXTS[:2]).predictions == [0, 0]
        labels.append("spam")
        assert victim.read_uncached(TEXTS[:3]).predictions == [1, 1, 1]
        labels.pop()
        assert victim.read(TEXTS[:3]).predictions == [0, 0, 0]
        with pytest.raises(ModelUnavailableError, match="--max-queries"):
            victim.read_uncached(TEXTS)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_chat_content_as_chunks(is_streamed):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "It may be ham."}]}
    reasoning = {"type": "reasoning", "text": "Perhaps ham."}

    def handle_request(body, _):
        answer = [{"type": "text", "text": "spam"}] * ("prize" in body["messages"][0]["content"])
        chunks = [thinking, reasoning, *answer]
        if is_streamed:
            return encode_stream(*({"delta": {"content": [chunk]}} for chunk in chunks))
        return {"choices": [{"message": {"content": chunks}, "finish_reason": "stop"}]}

    with serve_handler(handle_request) as url:
        assert open_chat_victim(url).read([("prize",), ("dinner",)]).predictions == [1, -1]


def test_a_400_for_a_reached_output_limit_increases_the_limit():
    limits = []

    def handle_request(body, _):
        if "max_tokens" in body:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return 400, {"error": {"message": message}}, {}
        limits.append(body["max_completion_tokens"])
        if limits[-1] < 1000:
            return 400, {"error": {"message": LIMIT_REACHED}}, {}
        return encode_stream(
            {"delta": {"content": predict_spam_label(body["messages"][0]["content"])}}
        )

    with serve_handler(handle_request) as url:
        assert open_chat_victim(url).read([("dinner",), ("prize",)]).predictions == [0, 1]
    assert limits == [32, 2048, 2048]


@pytest.mark.parametrize(
    "message", ["'max_tokens' or 'max_completion_tokens' is too large", "Context size exceeded"]
)
def test_a_refused_token_limit_does_not_affect_later_texts(message):
    context_length = 8192
    # The tokens of each prompt, and those that its reply needs.
    costs = {"endless": (10, 10**6), "hard": (10, 3000), "long": (8000, 5), "easy": (10, 5)}

    def handle_request(body, _):
        prompt_tokens, reply_tokens = costs[body["messages"][0]["content"].split()[-1]]
        if prompt_tokens + body["max_tokens"] > context_length:
            return 400, {"error": {"message": message}}, {}
        if body["max_tokens"] < reply_tokens:
            return encode_stream({"delta": {"content": "<think>"}, "finish_reason": "length"})
        return encode_stream({"delta": {"content": "spam"}})

    with serve_handler(handle_request) as url:
        victim = open_chat_victim(url)
        assert [victim.read([(text,)]).predictions[0] for text in costs] == [-1, 1, 1, 1]


def test_a_prompt_that_crashes_a_chat_server_is_no_outage():
    def handle_request(body, _):
        is_poison = "poison" in body["messages"][0]["content"]
        return (500, "", {}) if is_poison else encode_stream({"delta": {"content": "ham"}})

    with serve_handler(handle_request) as url, pytest.raises(DalaError, match="fails on this text"):
        open_chat_victim(url).read([("poison",)])
