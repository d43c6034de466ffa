"""Generalise the edits of one text into rules, from the most general to the most specific."""

import re

from textattack_dala.domain.edit import Edit, Edits, apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.edits.registry import get_kind_class
from textattack_dala.evaluation.bugs.insertions import derive_insertion_rule
from textattack_dala.evaluation.bugs.rules import WORD_KINDS, RuleApplier, has_sampler
from textattack_dala.perturbations import Sample, get_perturbation_classes
from textattack_dala.storage.bugs import Rule

MAX_SUBSTITUTION_LENGTH = 60
"""A longer span hardly recurs in another row."""
_RECURRING_SPELLING_KINDS = frozenset({"typo", "misspelling"})
_WORDS = re.compile(r".*[^\W\d_].*")


def derive_rules(applier: RuleApplier, text: Text, edit: Edit) -> list[Rule]:
    """Return the rules that generalise `edit`, except its perturbation as a whole."""
    kind, column = edit.kind, edit.column if len(text) > 1 else None
    if kind in WORD_KINDS:
        return _derive_word_rules(applier, text, edit, column)
    if get_kind_class(kind).inserts_phrase or not has_sampler(kind):
        rule = derive_insertion_rule(text, edit, column)
        is_at_end = not (
            text[edit.column][: edit.start].strip()
            and _WORDS.search(text[edit.column][edit.end :][:MAX_SUBSTITUTION_LENGTH])
        )
        if rule and (get_kind_class(kind).inserts_phrase or (is_at_end and edit.start == edit.end)):
            return [rule]
        return _derive_substitution(text, edit, column)
    for sample in applier.list_samples(text, kind):
        if edit in sample.edits:
            return derive_sample_rules(text, sample)
    return []


def derive_sample_rules(text: Text, sample: Sample) -> list[Rule]:
    """Return the rules for a listed sample of a perturbation that depends on the context."""
    edit = sample.edits[0]
    column = edit.column if len(text) > 1 and len(sample.edits) == 1 else None
    variant_rule = Rule(operation="perturb", kind=edit.kind, variant=sample.variant, column=column)
    if not (substitutions := _derive_substitution(text, edit, column)):
        return [variant_rule] if sample.variant else []
    old = substitutions[0].old
    if get_perturbation_classes()[edit.kind].reports_variants:
        return [variant_rule, Rule(operation="perturb", kind=edit.kind, old=old, column=column)]
    if not sample.variant or old in sample.variant.lower().split():
        return substitutions
    return [variant_rule, *substitutions]


def find_variant_rule(applier: RuleApplier, text: Text, edits: Edits) -> Rule | None:
    """Return the rule for the variant, such as one disguise, that rewrote the whole `text`."""
    kind = edits[0].kind
    if kind not in WORD_KINDS or not get_perturbation_classes()[kind].reports_variants:
        return None
    edited_text = apply_edits(text, edits)
    for sample in applier.list_samples(text, kind):
        if sample.apply(text) == edited_text:
            return Rule(operation="perturb", kind=kind, variant=sample.variant)
    return None


def list_general_rules(rule: Rule) -> list[Rule]:
    """Return the rules of which `rule` is a special case, the most general first."""
    rules = [Rule(operation="perturb", kind=rule.kind)]
    if rule.operation == "substitute":
        rules.append(Rule(operation="perturb", kind=rule.kind, old=rule.old, column=rule.column))
    return [general_rule for general_rule in rules if general_rule != rule]


def _derive_word_rules(
    applier: RuleApplier, text: Text, edit: Edit, column: int | None
) -> list[Rule]:
    """A slip may replace a single character, so `edit` is first widened to its word."""
    document = applier.get_editable_spans(text).document
    index = document.find_word_index(edit.column, edit.start)
    words = [
        word
        for word in document.words[index : index + 3]
        if word.column == edit.column and word.start <= edit.end and edit.start <= word.end
    ]
    if len(words) != 1:
        return []
    (word,) = words
    rules = [Rule(operation="perturb", kind=edit.kind, old=word.text.lower(), column=column)]
    if edit.kind in _RECURRING_SPELLING_KINDS and word.start <= edit.start <= edit.end <= word.end:
        original = text[edit.column]
        new = original[word.start : edit.start] + edit.replacement + original[edit.end : word.end]
        widened = edit._replace(start=word.start, end=word.end, replacement=new)
        rules += _derive_substitution(text, widened, column)
    return rules


def _derive_substitution(text: Text, edit: Edit, column: int | None) -> list[Rule]:
    old, new = edit.removed(text).strip().lower(), edit.replacement.strip().lower()
    if len(old) > MAX_SUBSTITUTION_LENGTH or not _WORDS.fullmatch(old) or new in ("", old):
        return []
    return [Rule(operation="substitute", kind=edit.kind, old=old, new=new, column=column)]
