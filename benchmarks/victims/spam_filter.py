"""TF-IDF with logistic regression, trained on sms-train.tsv: --model spam_filter.py:model"""

from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

lines = Path("sms-train.tsv").read_text(encoding="utf-8").strip().split("\n")
labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.1, class_weight="balanced"))
model.fit(texts, labels)
