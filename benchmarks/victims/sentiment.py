"""The SST-2 victim as a black box.

As a function that returns scores: --model sentiment.py:scores
As a server that returns only labels: python sentiment.py, and --model http://127.0.0.1:8000
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from textattack_dala.domain.defaults import DEMO_VICTIM
from textattack_dala.inference.classifier import Classifier

classifier = Classifier.from_pretrained(DEMO_VICTIM).packed_model


def scores(texts: list[str]) -> list[dict[str, float]]:
    rows = classifier.compute_logits([(text,) for text in texts]).softmax(dim=1).tolist()
    return [dict(zip(classifier.label_names, row, strict=True)) for row in rows]


class LabelHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
        self.send_response(200)
        self.end_headers()
        labels = [max(row, key=row.__getitem__) for row in scores(texts)]
        self.wfile.write(json.dumps(labels).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8000), LabelHandler).serve_forever()
