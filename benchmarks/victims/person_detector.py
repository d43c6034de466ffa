"""Whether a text names a person, by dslim/bert-base-NER: --model person_detector.py:scores"""

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

NAME = "dslim/bert-base-NER"
BATCH_SIZE = 32
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForTokenClassification.from_pretrained(NAME).eval()
person_tags = [index for index, tag in model.config.id2label.items() if tag.endswith("PER")]


@torch.inference_mode()
def scores(texts: list[str]) -> list[dict[str, float]]:
    """A text's score is the highest probability that one of its tokens is part of a name."""
    ordered, probabilities = sorted(set(texts), key=len), {}
    for start in range(0, len(ordered), BATCH_SIZE):
        batch = ordered[start : start + BATCH_SIZE]
        inputs = tokenizer(
            batch,
            padding=True,
            truncation=True,
            return_special_tokens_mask=True,
            return_tensors="pt",
        )
        is_special = inputs.pop("special_tokens_mask").bool()
        token_scores = model(**inputs).logits.softmax(dim=-1)[..., person_tags].sum(dim=-1)
        text_scores = token_scores.masked_fill(is_special, 0).amax(dim=1).clamp(max=1)
        probabilities |= zip(batch, text_scores.tolist(), strict=True)
    return [{"no person": 1 - probabilities[text], "person": probabilities[text]} for text in texts]
