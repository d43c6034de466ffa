"""Frozen all-MiniLM-L6-v2 with a linear head, trained on $BANKING77_TRAIN: minilm_head.py:model"""

import numpy as np
import torch
from banking77_data import read_training_rows
from more_itertools import chunked
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from transformers import AutoModel, AutoTokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROW_STRIDE = 3
"""Every third training row is used, which keeps start-up short."""
tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)


@torch.no_grad()
def embed_texts(texts: list[str]) -> np.ndarray:
    """Return unit-length mean-pooled embeddings. Batches hold texts of similar length."""
    embeddings = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
    for indexes in chunked(sorted(range(len(texts)), key=lambda index: len(texts[index])), 64):
        inputs = tokenizer(
            [texts[index] for index in indexes], padding=True, truncation=True, return_tensors="pt"
        )
        states = encoder(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
        embeddings[indexes] = torch.nn.functional.normalize(states.sum(dim=1)).numpy()
    return embeddings


training_texts, training_intents = read_training_rows()
model = make_pipeline(FunctionTransformer(embed_texts), LogisticRegression(alpha=0.03))
model.fit(training_texts[::ROW_STRIDE], training_intents[::ROW_STRIDE])
