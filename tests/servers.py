"""Real servers on loopback, and handlers that follow the protocols of well-known servers."""

import json
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fakes import compute_spam_margin, predict_spam_label

from textattack_dala import api
from textattack_dala.data.preview import Preview
from textattack_dala.victims import server as server_module
from textattack_dala.victims.factory import open_victim


@contextmanager
def serve_handler(handler):
    """`handler(body, headers)` returns a JSON value, bytes, or (status, either of those, headers).

    An iterator of bytes is written verbatim, status line included.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = handler(body, self.headers)
            status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            with suppress(ConnectionError):  # The client may have timed out.
                if isinstance(content, Iterator):
                    self.wfile.writelines(content)
                    return
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(
                    content if type(content) is bytes else json.dumps(content).encode()
                )

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(server_module, "INITIAL_RETRY_DELAY", 0.001)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def open_test_victim(
    model, columns=("text",), label_names=("ham", "spam"), texts=(), directory=None, **options
):
    preview = Preview(columns, texts, label_names)
    return open_victim(model, api.VictimOptions(**options), lambda: preview, directory)


def get_spam_probability(text):
    return 1 / (1 + math.exp(-compute_spam_margin(text)))


def answer_with_labels(body, _=None):
    return list(map(predict_spam_label, body["inputs"]))


def make_tei_handler(score_sequence, max_batch_size=32):
    """/predict of text-embeddings-inference, after router/src/http/{types,server}.rs.

    `score_sequence(text)` or `score_sequence(text, text_pair)` returns {label: score}.
    """

    def is_sequence(value):
        is_list = isinstance(value, list) and len(value) in (1, 2)
        return is_list and all(isinstance(part, str) for part in value)

    def predict_sequence(sequence):
        ranked = sorted(score_sequence(*sequence).items(), key=lambda pair: -pair[1])
        return [{"score": value, "label": label} for label, value in ranked]

    def handle_request(body, _):
        inputs = body["inputs"]
        is_single = is_sequence(inputs)
        if not (is_single or all(map(is_sequence, inputs))):
            return 422, b"Failed to deserialize the JSON body into the target type: inputs", {}
        if not is_single and len(inputs) > max_batch_size:
            message = f"batch size {len(inputs)} > maximum allowed batch size {max_batch_size}"
            return 413, {"error": message, "error_type": "Validation"}, {}
        batch = list(map(predict_sequence, [inputs] if is_single else inputs))
        if any(
            math.isnan(prediction["score"]) for predictions in batch for prediction in predictions
        ):
            return 424, {"error": "score is NaN", "error_type": "Backend"}, {}
        return batch[0] if is_single else batch

    return handle_request


def answer_as_vllm(body, _):
    """/classify, after vLLM's `ClassificationResponse`. Class 0 is spam."""
    data = [
        {
            "index": index,
            "label": predict_spam_label(text),
            "probs": [probability, 1 - probability],
            "num_classes": 2,
        }
        for index, text in enumerate(body["input"])
        for probability in [get_spam_probability(text)]
    ]
    return {"id": "classify-1", "object": "list", "model": "m", "data": data, "usage": {}}


def make_kserve_handler(datatype, predict_row):
    """The Open Inference Protocol (KServe v2): `shape` must match `data`, which is row-major."""

    def handle_request(body, _):
        (tensor,) = body["inputs"]
        if math.prod(tensor["shape"]) != len(tensor["data"]):
            return 400, {"error": f"shape {tensor['shape']} does not match the data"}, {}
        rows = list(map(predict_row, tensor["data"]))
        output = {"name": "output-0", "datatype": datatype, "shape": [len(rows), len(rows[0])]}
        return {
            "model_name": "m",
            "outputs": [output | {"data": [value for row in rows for value in row]}],
        }

    return handle_request


def encode_stream(*choices):
    events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()


def open_chat_victim(url, **options):
    return open_test_victim("m", endpoint=f"{url}/v1", prompt="Ham or spam? {text}", **options)
