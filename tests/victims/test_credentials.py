"""No key, nor any fragment of one, is printed, stored or reachable from an exception."""

import html
import json
import reprlib
from base64 import b64encode
from urllib.parse import quote

import pytest
from fakes import generate_messages
from helpers import read_results, run_dala, write_rows
from servers import answer_with_labels, open_chat_victim, open_test_victim, serve_handler

from textattack_dala.api import ServerOptions
from textattack_dala.domain.errors import DalaError
from textattack_dala.victims.credentials import redact_url

KEY = 'Zq7x/Wv9+Kp2"Jm4\\Tn8&Rb5Yc3Hd6Gf1Ls0Xw='
ENCODINGS = {
    "plain": str,
    "json": json.dumps,
    "json twice": lambda key: json.dumps(json.dumps(key).replace("/", "\\/")),
    "unicode escapes": lambda key: "".join(f"\\u{ord(character):04X}" for character in key),
    "percent": lambda key: quote(key, safe=""),
    "html": html.escape,
    "shortened": reprlib.repr,
    "at the end of the quote": lambda key: "." * 285 + key,
}
LOCATIONS = ["bearer", "header", "query", "password", "path", "request"]


def configure_key(location, url, monkeypatch):
    """Return the URL and the --request that send `KEY` in `location`."""
    encoded, request = quote(KEY, safe=""), {"inputs": "{texts}"}
    if location == "bearer":
        monkeypatch.setenv("DALA_API_KEY", KEY)
    if location == "header":
        monkeypatch.setenv("DALA_HEADERS", f"X-Team: blue\nX-Access: {KEY}")
    if location == "request":
        request["options"] = [{"k": KEY}]
    urls = {
        "query": f"{url}/?k={encoded}",
        "password": url.replace("//", f"//me:{encoded}@"),
        "path": f"{url}/hooks/{encoded}/predict",
    }
    return urls.get(location, url), json.dumps(request)


def assert_no_key(text):
    forms = [KEY, *(ENCODINGS[name](KEY) for name in ("json", "percent", "unicode escapes"))]
    forms.append(b64encode(f"me:{KEY}".encode()).decode())
    for form, length in zip(forms, [6, 8, 8, 24, 8], strict=True):
        fragments = (form[start : start + length] for start in range(len(form) - length + 1))
        assert not [fragment for fragment in fragments if fragment in text]


def describe_chain(error):
    """Include suppressed contexts and attributes, which a traceback does not print."""
    if error is None:
        return ""
    chain = describe_chain(error.__cause__) + describe_chain(error.__context__)
    return f"{error} {error.args} {vars(error)} {chain}"


def make_echoes(text):
    return [
        *((status, text.encode(), {}) for status in (400, 401, 404, 500, 503)),
        text.encode(),
        {"error": text},
        [{"error": text}],
        [text],
        iter([f"HTTP/1.0 {text}\r\n\r\n".encode()]),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("location", LOCATIONS)
def test_an_echoed_key_is_in_no_exception_and_no_log(location, monkeypatch, caplog):
    caplog.set_level("INFO", "httpx2")
    echo = []

    def handle_request(body, headers):
        if "odd" not in body.get("inputs", ["odd"]):
            return answer_with_labels(body)
        encoding, index = echo
        return make_echoes(f"{encoding(KEY)} {headers['Authorization']}")[index]

    with serve_handler(handle_request) as url:
        url, request = configure_key(location, url, monkeypatch)
        victim = open_test_victim(url, request=request, server=ServerOptions(retries=0))
        for encoding in ENCODINGS.values():
            for index in range(len(make_echoes(""))):
                echo[:] = encoding, index
                with pytest.raises(DalaError) as raised:
                    victim.read([("odd",)])
                assert_no_key(describe_chain(raised.value))
    assert "HTTP Request" in caplog.text
    assert_no_key(caplog.text)


@pytest.mark.parametrize("index", range(len(make_echoes(""))))
def test_a_chat_server_that_echoes_the_key(index, monkeypatch):
    monkeypatch.setenv("DALA_API_KEY", KEY)
    with (
        serve_handler(lambda *_: make_echoes(KEY)[index]) as url,
        pytest.raises(DalaError) as raised,
    ):
        open_chat_victim(url, server=ServerOptions(retries=0)).read([("odd",)])
    assert_no_key(describe_chain(raised.value))


@pytest.mark.slow
@pytest.mark.parametrize("location", LOCATIONS)
def test_a_key_is_sent_and_is_in_no_output_and_no_file(location, tmp_path, monkeypatch):
    rows, received_credentials = generate_messages(6), set()
    bad_text = rows[2]["text"]

    def handle_request(body, headers):
        received_credentials.add(
            f"{headers['Authorization']} {headers['X-Access']} {body.get('options')}"
        )
        if bad_text in body["inputs"]:
            return 400, {"error": f"bad text for {KEY}", "headers": dict(headers)}, {}
        return answer_with_labels(body)

    run = tmp_path / "run"
    with serve_handler(handle_request) as url:
        url, request = configure_key(location, url, monkeypatch)
        victim = ["--model", url, "--request", request, "--no-judge"]
        data = ["--data", write_rows(tmp_path / "rows.jsonl", rows), "--edits", "typo"]
        output = run_dala("attack", *victim, *data, "--query-budget", 20, "--out", run)
        output += run_dala("score", run, "--no-judge", code=2)
        output += run_dala("replay", run, *victim[:4], "--unjudged", "--out", tmp_path / "replay")
    assert [row["status"] == "error" for row in read_results(run)] == [i == 2 for i in range(6)]
    assert "bad text for [hidden]" in json.dumps(read_results(run)[2])
    assert (received_credentials == {"None None None"}) == (location in ("query", "path"))
    assert_no_key(output)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert_no_key(f"{path} {path.read_bytes().decode('latin-1')}")


def test_invalid_settings_do_not_quote_their_key(monkeypatch):
    with serve_handler(answer_with_labels) as url:
        with pytest.raises(DalaError, match="--request") as raised:
            open_test_victim(url, request=f'{{"key": "{KEY}"')
        assert_no_key(describe_chain(raised.value))
        monkeypatch.setenv("DALA_HEADERS", KEY)
        with pytest.raises(DalaError, match="DALA_HEADERS") as raised:
            open_test_victim(url)
        assert_no_key(describe_chain(raised.value))


@pytest.mark.parametrize("raises", [True, False])
def test_a_function_that_echoes_the_key(raises, monkeypatch):
    def predict_labels(texts):
        if raises:
            raise PermissionError(f"the service rejected {KEY!r}")
        return {"error": f"the service rejected {KEY}"}

    monkeypatch.setenv("DALA_API_KEY", KEY)
    with pytest.raises(DalaError, match="the service rejected") as raised:
        open_test_victim(predict_labels)
    assert_no_key(describe_chain(raised.value))


@pytest.mark.parametrize(
    "path", ["", "/", "/predict", "/v1/models/toxic-bert:predict", "/v2/models/spam_v2/infer"]
)
def test_an_ordinary_path_stays_in_the_name(path):
    assert redact_url(f"http://localhost:8080{path}") == f"http://localhost:8080{path}"


@pytest.mark.parametrize(
    "path",
    ["/{}9f86d081884c7d65", "/bot12:{}AbCdEfGh", "/token/{}abc", "/{}correct-horse-battery/x"],
)
def test_path_keys_are_hidden_and_stay_distinct(path):
    first, second = (redact_url(f"http://localhost{path.format(part)}") for part in ("qq", "zz"))
    assert "qq" not in first
    assert redact_url(first) == first != second
