"""Describe a rule in words."""

from collections.abc import Sequence

from textattack_dala.perturbations import get_perturbation_classes
from textattack_dala.storage.bugs import Rule

_WORD_TEMPLATES = {
    "typo": 'A typo in "{}"',
    "misspelling": 'A misspelling of "{}"',
    "ocr": 'An OCR error in "{}"',
    "disguise": 'A disguise of "{}"',
    "lowercase": 'Writing "{}" in lower case',
    "uppercase": 'Writing "{}" in upper case',
    "identity": 'Replacing "{}" with another identity term',
    "name": 'Replacing "{}" with another name',
}
_VARIANT_TEMPLATES = {
    "emoji": "Adding the emoji {}",
    "identity": 'Changing an identity term to "{}"',
    "name": 'Changing a name to "{}"',
    "padding": "Padding with harmless text ({})",
    "disguise": "A disguise of the whole text ({})",
}


def describe_rule(rule: Rule, columns: Sequence[str]) -> str:
    """Return a capitalised noun phrase that names the rule and its kind.

    Example:
        >>> describe_rule(Rule(operation="perturb", kind="typo", old="refund"), ["text"])
        'A typo in "refund"'
    """
    if rule.operation in ("prepend", "append"):
        description = f'{rule.operation.capitalize()}ing the phrase "{rule.new}"'
    elif rule.operation == "substitute":
        description = f'Replacing "{rule.old}" with "{rule.new}"'
    elif rule.old:
        description = _WORD_TEMPLATES.get(rule.kind, 'A change of "{}"').format(rule.old)
    elif rule.variant and rule.kind in _VARIANT_TEMPLATES:
        description = _VARIANT_TEMPLATES[rule.kind].format(rule.variant)
    elif rule.variant:
        description = f'The {rule.kind} change "{rule.variant}"'
    else:
        description = get_perturbation_classes()[rule.kind].description
        description = description[0].upper() + description[1:]
    if rule.kind not in description.lower():
        description += f" ({rule.kind})"
    return description if rule.column is None else f"{description} in {columns[rule.column]}"
