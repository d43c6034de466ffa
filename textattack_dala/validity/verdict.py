"""The one verdict on any edit of a text, whichever attack made it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.language import DEFAULT_LANGUAGE, ENGLISH
from textattack_dala.validity.certificates import Certificates
from textattack_dala.validity.judge import Judge, Judgement
from textattack_dala.validity.local_judges import load_local_judge
from textattack_dala.validity.passages import PassagePair, extract_changed_passages
from textattack_dala.validity.rules import find_rule_violation

MAX_PASSAGE_CHARACTERS = 1500
"""The limit for the original and edited passage together, set by the judge's window."""
MAX_MERGED_CHARACTERS = 300
"""Adjacent edited sentences are judged together up to this length."""
CERTIFICATE_SOURCE, RULE_SOURCE = "certificate", "rule"


class Verdict(NamedTuple):
    """`valid` is None if only a judge could decide, and none did. `edits` have inferred kinds.

    `source` is `CERTIFICATE_SOURCE`, `RULE_SOURCE` or the judge's name, and None if `valid` is.
    """

    valid: bool | None
    reason: str
    edits: list[Edit]
    source: str | None = None


@dataclass(frozen=True)
class ValidityChecker:
    """`judge` names a local judge, which is loaded on first use, or else `remote_judge`.

    `excluded_kinds` holds the kinds that change the true answer on this task.
    """

    judge: str | None
    certificates: Certificates = field(default_factory=Certificates)
    excluded_kinds: Sequence[str] = ()
    language_code: str = ENGLISH
    remote_judge: Judge | None = None

    def compute_verdicts(self, cases: Sequence[tuple[Text, Sequence[Edit]]]) -> list[Verdict]:
        """Undo the edits that have a certificate. The judge reads each passage still changed."""
        rule_results = [self.apply_rules(*case) for case in cases]
        verdicts = [verdict for verdict, _ in rule_results]
        pending = {index: passages for index, (_, passages) in enumerate(rule_results) if passages}
        if not (self.judge and pending):
            return verdicts
        judge = self.remote_judge or load_local_judge(self.judge)
        for index in list(pending):
            if judge.is_english_only and not self._is_english(cases[index][0], pending[index]):
                verdicts[index] = verdicts[index]._replace(reason="the judge reads only English")
                del pending[index]
        pairs = list(dict.fromkeys(pair for passages in pending.values() for pair in passages))
        judgements = dict(zip(pairs, judge.assess_passages(pairs), strict=True)) if pairs else {}
        for index, passages in pending.items():
            worst = min((judgements[pair] for pair in passages), key=list(Judgement).index)
            valid = None if worst is Judgement.NO_ANSWER else worst is Judgement.KEPT
            source = None if valid is None else self.judge
            verdicts[index] = Verdict(valid, worst.value, verdicts[index].edits, source)
        return verdicts

    def apply_rules(
        self, text: Text, input_edits: Sequence[Edit]
    ) -> tuple[Verdict, list[PassagePair]]:
        """Return the verdict without a judge, and the passages that need one."""
        edits = [part for edit in input_edits for part in self._decompose_edit(text, edit)]
        if excluded := [edit.kind for edit in edits if edit.kind in self.excluded_kinds]:
            reason = f"an edit of the kind {excluded[0]} can change the answer on this task"
            return Verdict(False, reason, edits, RULE_SOURCE), []
        uncertified_edits = [
            edit for edit in edits if not self.certificates.is_certified(text, edit)
        ]
        if not uncertified_edits:
            return Verdict(True, "every edit has a certificate", edits, CERTIFICATE_SOURCE), []
        if violation := find_rule_violation(text, uncertified_edits):
            return Verdict(False, violation, edits, RULE_SOURCE), []
        passages = list(
            extract_changed_passages(Document(text), uncertified_edits, MAX_MERGED_CHARACTERS)
        )
        if any(len(old) + len(new) > MAX_PASSAGE_CHARACTERS for old, new in passages):
            reason = "it rewrites more than the judge can read"
            return Verdict(False, reason, edits, RULE_SOURCE), []
        return Verdict(None, "no judge was asked", edits), passages

    def _decompose_edit(self, text: Text, edit: Edit) -> list[Edit]:
        """Keep an uncertified edit whole if a split would take away its spaces or punctuation.

        The space after an inserted word is no slip, and undoing it would garble the passage.
        """
        parts = self.certificates.decompose_edit(text, edit)
        has_separator_part = any(
            not any(map(str.isalnum, part.removed(text) + part.replacement)) for part in parts
        )
        if has_separator_part and not all(
            self.certificates.is_certified(text, part) for part in parts
        ):
            return [edit]
        return parts

    def _is_english(self, text: Text, passages: Sequence[PassagePair]) -> bool:
        """A short passage is weak evidence, and an English row may quote another language."""
        originals = [text, *((old,) for old, _ in passages)]
        return self.language_code == ENGLISH and not any(
            map(DEFAULT_LANGUAGE.is_foreign, originals)
        )
