"""Word TF-IDF with logistic regression, trained on $BANKING77_TRAIN: word_tfidf.py:model"""

from banking77_data import read_training_rows
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.1))
model.fit(*read_training_rows())
