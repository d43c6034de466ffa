"""Word TF-IDF with logistic regression: --model tfidf.py:model

It is trained on the first rows of $TRAINING_DATA, a JSON Lines file with `sentence` and `label`.
"""

import json
import os
from itertools import islice
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

MAX_ROW_COUNT = 20_000
with Path(os.environ["TRAINING_DATA"]).open(encoding="utf-8") as lines:
    rows = list(map(json.loads, islice(lines, MAX_ROW_COUNT)))
model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.1, max_iter=300))
model.fit([row["sentence"] for row in rows], [row["label"] for row in rows])
