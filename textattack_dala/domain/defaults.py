"""Defaults that the command line shows. Light to import."""

DEFAULT_GUARD = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_JUDGE = "ensemble-1"
"""Runs are comparable only under one judge name, so a refit must change the number."""
DEFAULT_LABEL_JUDGE = "google/flan-t5-large"
"""Loaded only with --task."""
DEFAULT_MASKED_LM = "distilbert/distilbert-base-uncased"
DEFAULT_AIM = ("msp", "md")
DEFAULT_MIN_SYNONYM_LOG_ODDS = -0.5
BLACK_BOX_QUERY_BUDGET = 1000
"""Per row, multiplied by `findings_per_row`."""
GRADING_BATCH_SIZE = 64
BASELINES = ("textfooler", "textbugger", "deepwordbug", "bert_attack", "charmer_fast")
SLOW_BASELINES = ("charmer",)
"""Run only when requested by name."""
DEMO_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
