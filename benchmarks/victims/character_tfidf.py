"""Character n-gram TF-IDF, trained on $BANKING77_TRAIN: character_tfidf.py:model"""

from banking77_data import read_training_rows
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

model = make_pipeline(
    TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True),
    SGDClassifier(loss="log_loss", alpha=2e-6, random_state=0),
)
model.fit(*read_training_rows())
