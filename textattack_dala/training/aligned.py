"""Fit the aligned adapter in rounds: search with the latest one, then train on all edits tried."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import write_atomically
from textattack_dala.domain.sampling import count_rows_within_budget
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.base import format_full_tag
from textattack_dala.edits.proposer import Proposer
from textattack_dala.edits.registry import get_kind_names, supports_language
from textattack_dala.inference.adapter import GainAdapter
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.inference.runtime import gather_bytes, get_process_state
from textattack_dala.kit import Kit
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.training.distil import LossTerms, distil_adapter
from textattack_dala.training.edit_log import EditLog, EditLogCollector, join_logs
from textattack_dala.training.loop import Curves
from textattack_dala.victims import Victim

ROUND_END_FRACTIONS = (0.3, 0.6, 1.0)
ROWS_PER_CHUNK = 128
MAX_WORDS_PER_COLUMN = 48
FIXED_COST_IN_WORDS = 8
MIN_EXPLORED_ROWS = 12
EDIT_KIND_ROTATION = (
    ["word"],
    ["typo"],
    ["synonym"],
    ["style", "phrase"],
    ["word"],
    ["typo", "disguise"],
    ["synonym"],
    ["synonym", "style", "phrase"],
    ["word"],
)
"""The groups of edit kinds that are assigned to the training rows in round-robin order. The other
registered kinds form one more group."""
UNTRAINED_KINDS = ("paraphrase", "padding")
"""Paraphrases need a file, and use the rows of synonyms. Padded texts are too slow to explore."""


def build_edit_log_collector(
    kit: Kit, victim: Victim, masked_lm: MaskedLM | None = None
) -> EditLogCollector:
    """Use the components of `evade`, with no adapter and no detector in the objective.

    `masked_lm` is the kit's masked LM, if it is already loaded.
    """
    config = PipelineConfig(
        model=victim, kit=kit, preset="evade", adapter=False, aim=(), default_detectors=False
    )
    attack = build_pipeline(config).attack
    if masked_lm:
        attack.masked_lm = masked_lm
    listed_names = {*itertools.chain(*EDIT_KIND_ROTATION), *UNTRAINED_KINDS}
    rotation = [*EDIT_KIND_ROTATION, [n for n in get_kind_names() if n not in listed_names]]
    kinds = {
        name: attack.build_edit_kind(name)
        for name in dict.fromkeys(itertools.chain(*rotation))
        if supports_language(name, attack.language)
    }
    groups = ([kinds[name] for name in names if name in kinds] for names in rotation)
    tags = (format_full_tag(kind.name, tag) for kind in kinds.values() for tag in kind.tags)
    tools = attack.tools
    return EditLogCollector(
        attack.editable,
        [
            Proposer(group, attack.masked_lm, fold_spelling=victim.fold_spelling)
            for group in groups
            if group
        ],
        # No result is reported, so the low-precision model needs no confirmation.
        replace(tools, assess=tools.screen or tools.assess, screen=None),
        kit.build_detector("md") if kit.has_detector("md") else None,
        list(dict.fromkeys(tags)),
    )


def sample_exploration_rows(
    rows: Sequence[tuple[Text, int]], word_budget: float, seed: int
) -> list[tuple[Text, int]]:
    """Sample and truncate rows to about `word_budget` words.

    The sampling is weighted by length, because a short row has few candidate edits.
    """
    generator = random.Random(seed)
    sizes = [min(sum(len(part.split()) for part in text), 30) + 1 for text, _ in rows]
    keys = [generator.random() ** (1 / size**2) for size in sizes]
    indexes = sorted(range(len(rows)), key=lambda index: -keys[index])
    indexes = indexes[: int(word_budget) + MIN_EXPLORED_ROWS]
    costs = [FIXED_COST_IN_WORDS + _count_retained_words(rows[index][0]) for index in indexes]
    indexes = indexes[: max(count_rows_within_budget(costs, word_budget), MIN_EXPLORED_ROWS)]
    generator.shuffle(indexes)
    return [(tuple(map(_truncate_column, rows[index][0])), rows[index][1]) for index in indexes]


def train_aligned_adapter(
    collector: EditLogCollector,
    rows: Sequence[tuple[Text, int]],
    features: Tensor,
    class_count: int,
    terms: LossTerms,
    seed: int,
    checkpoint_directory: Path,
) -> tuple[GainAdapter, Curves]:
    """The first round has no adapter, so it ranks edits by the victim's gradients."""
    logs, result = [], None
    round_ends = [round(fraction * len(rows)) for fraction in ROUND_END_FRACTIONS]
    with create_progress_bar("Trying edits", len(rows), unit="row") as bar:
        for round_start, round_end in itertools.pairwise([0, *round_ends]):
            for start in range(round_start, round_end, ROWS_PER_CHUNK):
                chunk = rows[start : min(start + ROWS_PER_CHUNK, round_end)]
                path = checkpoint_directory / f"edits-{start}.safetensors"
                logs.append(_load_or_collect_edit_log(collector, chunk, seed + start, path))
                bar.update(len(chunk))
            if log := join_logs(logs):
                result = distil_adapter(log, features, collector.tags, class_count, terms, seed)
                proposers = [replace(item, adapter=result[0]) for item in collector.proposers]
                tools = replace(collector.tools, gradients=None)
                collector = replace(collector, proposers=proposers, tools=tools)
    if result is None:
        raise DalaError(
            "No training row that the victim gets right has a word that could be edited. "
            "Check the text column and --language, or attack with no kit."
        )
    return result


def _load_or_collect_edit_log(
    collector: EditLogCollector, rows: Sequence[tuple[Text, int]], seed: int, path: Path
) -> EditLog:
    state = get_process_state()
    # Only the main process reads `path`, because the others may not share its file system.
    checkpoint = path.read_bytes() if state.is_main_process and path.exists() else b""
    if checkpoint := gather_bytes(checkpoint)[0]:
        return load(checkpoint)
    local_log = collector.collect_edit_log(rows[state.process_index :: state.num_processes], seed)
    log = join_logs([load(part) for part in gather_bytes(save(local_log))])
    if state.is_main_process:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(log))
    return log


def _count_retained_words(text: Text) -> int:
    return sum(min(len(part.split()), MAX_WORDS_PER_COLUMN) for part in text)


def _truncate_column(part: str) -> str:
    words = Document((part,)).words
    return part[: words[MAX_WORDS_PER_COLUMN].start] if len(words) > MAX_WORDS_PER_COLUMN else part
