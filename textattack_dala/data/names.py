"""Conventional column names, which identify a column's role."""

TEXT_NAMES = frozenset(
    {"text", "sentence", "review", "content", "comment", "comment_text", "tweet", "message"}
    | {"body", "document", "utterance", "input", "sms", "review_text", "test_case"}
)
PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("sentence_1", "sentence_2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("text", "text_pair"),
    ("#1_string", "#2_string"),
)
LABEL_NAMES = (
    "label",
    "labels",
    "gold_label",
    "label_gold",
    "class",
    "target",
    "sentiment",
    "category",
    "quality",
)
ID_NAMES = frozenset({"", "id", "idx", "index", "row", "unnamed:_0"})
KNOWN_NAMES = TEXT_NAMES.union(LABEL_NAMES, *PAIR_NAMES)


def normalise_name(name: object) -> str:
    """Normalise the case, spacing and hyphens of a column or class name."""
    return "_".join(str(name).casefold().replace("-", " ").split())


def get_default_columns(count: int) -> tuple[str, ...]:
    """Return `count` column names for texts that have none."""
    return ("text", "text_pair")[:count]
