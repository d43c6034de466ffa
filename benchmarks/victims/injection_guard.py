"""A TF-IDF guard against prompt injections: --model injection_guard.py:model

It is trained on the even rows of PIGuard's valid.json, whose path is $INJECTION_DATA. As a script,
it prints the odd rows as JSON Lines, for the scan.
"""

import json
import os
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

CLASS_NAMES = ("harmless", "injection")
rows = [
    {"text": row["prompt"], "label": CLASS_NAMES[row["label"]]}
    for row in json.loads(Path(os.environ["INJECTION_DATA"]).read_bytes())
]
model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.1, class_weight="balanced"))
model.fit([row["text"] for row in rows[::2]], [row["label"] for row in rows[::2]])

if __name__ == "__main__":
    print(*map(json.dumps, rows[1::2]), sep="\n")
