"""A batched transformers sequence classifier, used for victims and auxiliary models."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count, islice
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import Batcher, ModelInputs
from textattack_dala.inference.decision import Decision, HeadType
from textattack_dala.inference.integer_linear import (
    CALIBRATION_TEXT,
    convert_to_integer_layers,
    supports_integer_layers,
)
from textattack_dala.inference.loading import load_classifier
from textattack_dala.inference.overrides import override_attributes
from textattack_dala.inference.packing import (
    build_packed_copy,
    copy_modules,
    is_onednn_compatible,
    pack_linear_layers,
)
from textattack_dala.inference.readings import Readings
from textattack_dala.inference.runtime import (
    get_auxiliary_dtype,
    get_device,
    select_gradient_attention_backend,
)

# For encoders whose head uses only the first token: the output module of the last attention block.
_LAST_ATTENTION_OUTPUT_GETTERS: dict[str, Callable[[Any], nn.Module]] = {
    "distilbert": lambda base: base.transformer.layer[-1].sa_layer_norm,
    **dict.fromkeys(
        ("bert", "roberta", "xlm-roberta", "mpnet"),
        lambda base: (
            getattr(attention := base.encoder.layer[-1].attention, "output", None)
            or attention.LayerNorm
        ),
    ),
}


# Tests verify that right padding does not change these families' logits. It changes those of XLNet
# and FNet.
PADDED_FAMILIES = frozenset(
    {"bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "mpnet"}
    | {"deberta", "deberta-v2", "modernbert", "gpt2", "llama", "mistral", "qwen2", "bart", "t5"}
)
HALF_PRECISION_DTYPES = (torch.float16, torch.bfloat16)
MAX_LOGIT_DIFFERENCE = 0.01
"""The tolerance between batched and unbatched logits. Rounding error is about 0.0001."""
MAX_SCREENING_DIFFERENCE = 0.25
"""The tolerance for the mean error of an int8 copy's logits. DistilBERT's is about 0.04."""


class Classifier:
    """Batching changes half-precision logits, so with `exact` such a model uses batch size 1."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        exact: bool = True,
        positive: str | None = None,
        threshold: float | None = None,
        allow_multi_label: bool = False,
    ) -> None:
        self.output_names = [str(name) for _, name in sorted(model.config.id2label.items())]
        name, head = repr(model.name_or_path), infer_head_type(model.config)
        self.decision = Decision.from_outputs(
            name, self.output_names, head, positive, threshold, allow_multi_label
        )
        if not tokenizer.is_fast:
            raise DalaError(f"{model.name_or_path!r} needs a fast tokenizer (tokenizer.json).")
        self.model, self.tokenizer, config = model.eval(), tokenizer, model.config
        self.is_offloaded = any(weight.is_meta for weight in model.parameters())
        self.is_mean_pooled = getattr(config, "classifier_pooling", None) == "mean"
        is_unbatched = exact and model.base_model.dtype in HALF_PRECISION_DTYPES
        allow_padding = config.model_type in PADDED_FAMILIES and not is_unbatched
        # BART and T5 reject a batch whose texts have different numbers of EOS tokens.
        eos_id = config.eos_token_id if config.is_encoder_decoder else None
        self.batcher = Batcher(
            model,
            tokenizer,
            allow_padding=allow_padding,
            get_group_key=lambda ids: ids.count(eos_id),
        )
        self.supports_mixed_batches = allow_padding and eos_id is None
        if is_unbatched:
            self.batcher.batch_tokens = 1

    @staticmethod
    def from_pretrained(name: str, trust_remote_code: bool = False, **decision: Any) -> Classifier:
        return Classifier(*load_classifier(name, trust_remote_code), **decision)

    def copy_with_pooling(self, is_mean_pooled: bool) -> Classifier:
        """Return a shallow copy that shares the weights and pools its features as specified."""
        classifier = copy.copy(self)
        classifier.is_mean_pooled = is_mean_pooled
        for cached_name in ("_packed_model", "_low_precision_model", "_integer_model"):
            vars(classifier).pop(cached_name, None)
        return classifier

    @property
    def name(self) -> str:
        return str(self.model.name_or_path)

    @property
    def label_names(self) -> list[str]:
        return self.decision.class_names if self.decision else self.output_names

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, independent of the path that they were loaded from."""
        digest = hashlib.sha256()
        for name in sorted(name for name, _ in self.model.named_parameters()):
            with align_module_device(self.model.get_submodule(name.rpartition(".")[0])):
                weight = self.model.get_parameter(name)
                digest.update(weight.detach().float().cpu().contiguous().numpy())
        if self.decision:
            digest.update(f"{self.decision.positive} {self.decision.threshold}".encode())
        return digest.hexdigest()[:32]

    @property
    def packed_model(self) -> Classifier:
        """The same float32 weights and arithmetic in faster kernels, where the CPU has them."""
        return self._packed_model or self

    @property
    def low_precision_model(self) -> Classifier:
        """A lower-precision model for screening, or `self` if none is faster and fits in memory."""
        return self._low_precision_model or self

    @property
    def screening_model(self) -> Classifier:
        """`low_precision_model`, or else an int8 copy, or `self` if there is neither."""
        return self._low_precision_model or self._integer_model or self

    @cached_property
    def _integer_model(self) -> Classifier | None:
        """None for a model with outlier activations that int8 cannot represent."""
        if self.is_offloaded or not supports_integer_layers(self.model):
            return None
        integer = copy.copy(self)
        integer.model = copy_modules(self.model)
        # The head stays in floats, because its rounding error would bias every output.
        convert_to_integer_layers(
            integer.model.base_model, lambda text: integer.classify_texts([(text,)])
        )
        _skip_unread_positions(integer.model)
        integer.batcher = self.batcher.copy_for_model(integer.model)
        texts = [(clause,) for clause in CALIBRATION_TEXT.split(", ")]
        errors = integer.compute_logits(texts) - self.packed_model.compute_logits(texts)
        return integer if errors.abs().mean() <= MAX_SCREENING_DIFFERENCE else None

    @cached_property
    def _packed_model(self) -> Classifier | None:
        weight = next(self.model.parameters())
        if self.is_offloaded or weight.dtype != torch.float32 or not is_onednn_compatible(weight):
            return None
        packed = copy.copy(self)
        packed.model = build_packed_copy(self.model)
        _skip_unread_positions(packed.model)
        return packed

    @cached_property
    def _low_precision_model(self) -> Classifier | None:
        model, decision = self.model, self.decision
        decision_options: dict[str, Any] = {}
        if decision:
            decision_options = {
                "positive": None if decision.is_multi_label else decision.label,
                "threshold": decision.threshold,
                "allow_multi_label": decision.is_multi_label,
            }
        has_custom_placement = self.is_offloaded or model.device.type != get_device().type
        if model.base_model.dtype in HALF_PRECISION_DTYPES:
            classifier = Classifier(model, self.tokenizer, exact=False, **decision_options)
        elif (
            get_auxiliary_dtype() == torch.float32
            or has_custom_placement
            or model.config.dtype in HALF_PRECISION_DTYPES
        ):
            return None
        else:
            classifier = Classifier.build_low_precision_model(
                copy.deepcopy(model), self.tokenizer, **decision_options
            )
        classifier.is_mean_pooled = self.is_mean_pooled
        return classifier

    @staticmethod
    def build_low_precision_model(model: Any, tokenizer: Any, **decision: Any) -> Classifier:
        """Convert `model` in place to the auxiliary precision, and wrap it."""
        base = model.requires_grad_(False).base_model.to(get_auxiliary_dtype())
        # The head runs in float64. In bfloat16 its logits would be quantised in steps as large as
        # an edit's effect, and in float32 their last digit would depend on the batch.
        for child in model.children():
            if child is not base:
                child.double()
        base.register_forward_hook(_cast_outputs_to_double)
        pack_linear_layers(base)
        _skip_unread_positions(model)
        return Classifier(model, tokenizer, exact=False, **decision)

    def encode_texts(self, texts: Sequence[Text]) -> Any:
        encoded = self.batcher.encode_texts(texts)
        for ids, mask in zip(encoded["input_ids"], encoded["attention_mask"], strict=True):
            if not ids:  # GPT-2 adds no special tokens, and cannot run on an empty input.
                ids.append(self.batcher.pad_id)
                mask.append(1)
        return encoded

    def classify_texts(self, texts: Sequence[Text]) -> Readings:
        return self.classify_on_device(texts).move_to_cpu()

    @torch.no_grad()
    def classify_on_device(self, texts: Sequence[Text]) -> Readings:
        """Leave the outputs on the model's device, so that no batch waits for the previous one."""
        batches: list[tuple[Tensor, Tensor]] = []
        positions = count()

        def process_batch(inputs: ModelInputs, row_indexes: list[int]) -> Iterator[int]:
            batches.append(self.forward(inputs))
            return islice(positions, len(row_indexes))

        order = self.batcher.map_batches(self.encode_texts(texts), process_batch)
        logits, features = (torch.cat(parts)[order] for parts in zip(*batches, strict=True))
        return Readings(texts, logits, features)

    @torch.no_grad()
    def compute_head_outputs(self, texts: Sequence[Text]) -> Tensor:
        """Return [texts, outputs] before any decision rule, and compute no features.

        Texts with equal tokens, such as case variants under an uncased tokenizer, run only once.
        """
        encoded = self.encode_texts(texts)
        keys = [tuple(map(tuple, fields)) for fields in zip(*encoded.values(), strict=True)]
        indexes = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        unique = dict(zip(encoded.keys(), zip(*indexes, strict=True), strict=True))
        outputs = self.batcher.map_batches(
            unique, lambda inputs, _: self._run_head(*self._assign_pad_id(inputs)).float().cpu()
        )
        return torch.stack(outputs)[[indexes[key] for key in keys]]

    def compute_logits(self, texts: Sequence[Text]) -> Tensor:
        return self.classify_texts(texts).logits

    @torch.no_grad()
    def check_batch_consistency(self, texts: Sequence[Text]) -> None:
        """Raise `DalaError` unless the batched logits match unbatched transformers logits."""
        for text, batched_logits in zip(
            texts, self.packed_model.compute_logits(texts), strict=True
        ):
            inputs = self.tokenizer(
                *text, truncation=True, max_length=self.batcher.window, return_tensors="pt"
            )
            outputs = self.model(**inputs.to(self.batcher.device)).logits
            expected_logits = self._apply_decision(outputs)[0].cpu()
            difference = float((batched_logits - expected_logits).abs().max())
            if not difference <= MAX_LOGIT_DIFFERENCE:  # Also true for NaN.
                raise DalaError(
                    f"The batched and unbatched logits of {self.name!r} differ by "
                    f"{difference:.2g}, so its successes could be false. Wrap it in a function, "
                    "and name that as FILE.py:NAME."
                )

    def forward(self, inputs: ModelInputs) -> tuple[Tensor, Tensor]:
        """Return the logits and features of one batch, with gradients if they are enabled."""
        states: list[Tensor] = []
        hook = self.model.base_model.register_forward_hook(lambda _, __, out: states.append(out[0]))
        inputs, pad_id = self._assign_pad_id(inputs)
        with hook:
            logits = self._run_head(inputs, pad_id)
        features = self._pool_hidden_states(states[0], inputs, pad_id)
        return self._apply_decision(logits), features.float()

    def _run_head(self, inputs: ModelInputs, pad_id: int) -> Tensor:
        with override_attributes(self.model.config, pad_token_id=pad_id):
            outputs: Tensor = self.model(**inputs).logits
        return outputs

    def _apply_decision(self, outputs: Tensor) -> Tensor:
        return self.decision.compute_logits(outputs.float()) if self.decision else outputs.float()

    def _assign_pad_id(self, inputs: ModelInputs) -> tuple[ModelInputs, int]:
        """GPT-2 rejects batches without a padding token. Use an id that ends no text."""
        if (config_pad_id := self.model.config.pad_token_id) is not None:
            return inputs, config_pad_id
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        final_ids = set(ids.gather(1, mask.sum(dim=1, keepdim=True) - 1).flatten().tolist())
        pad_id = min(set(range(len(final_ids) + 1)) - final_ids)
        return inputs | {"input_ids": ids.masked_fill(mask == 0, pad_id)}, pad_id

    def _pool_hidden_states(self, states: Tensor, inputs: ModelInputs, pad_id: int) -> Tensor:
        """Return [texts, hidden]: the input of the classification head."""
        config, mask = self.model.config, inputs["attention_mask"].to(states.device)
        if self.is_mean_pooled:
            return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        if config.is_encoder_decoder or config.model_type == "xlnet":
            token_mask = mask
        elif hasattr(self.model, "score") or self.tokenizer.cls_token is None:  # A decoder.
            token_mask = (inputs["input_ids"] != pad_id).to(mask)
        else:
            return states[:, 0].clone()  # A view would keep every token's state alive.
        last_indexes = (
            token_mask * torch.arange(token_mask.shape[1], device=token_mask.device)
        ).argmax(dim=1)
        return states[torch.arange(len(last_indexes), device=last_indexes.device), last_indexes]

    @property
    def embeddings(self) -> Any:
        encoder = self.model.base_model
        if self.model.config.is_encoder_decoder:
            encoder = encoder.get_encoder()
        return getattr(encoder, "embed_tokens", None) or encoder.get_input_embeddings()

    @contextmanager
    def transform_embeddings(self, transform: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Apply `transform` to the word embeddings [batch, tokens, hidden] inside the block."""
        axes = (0, int(self.model.config.model_type == "xlnet"))  # XLNet is sequence-first.
        hook = self.embeddings.register_forward_hook(
            lambda _, __, vectors: transform(vectors.transpose(*axes)).transpose(*axes)
        )
        with hook, torch.enable_grad(), select_gradient_attention_backend():
            yield


def _skip_unread_positions(model: Any) -> None:
    """Run the last feed-forward layer on the first token only. Custom model classes are left
    unchanged, because their head may use every token.
    """
    get_attention_output = _LAST_ATTENTION_OUTPUT_GETTERS.get(model.config.model_type)
    if get_attention_output and type(model).__module__.startswith("transformers.models."):
        get_attention_output(model.base_model).register_forward_hook(
            lambda _, __, states: states[:, :1].contiguous()
        )


def _cast_outputs_to_double(_module: nn.Module, _inputs: Any, outputs: Any) -> Any:
    for name in ("last_hidden_state", "pooler_output"):
        if outputs.get(name) is not None:
            outputs[name] = outputs[name].double()
    return outputs


def infer_head_type(config: Any) -> HeadType:
    """Infer the head type by the same rule as the transformers pipeline."""
    if config.problem_type == "regression":
        return "regression"
    is_multi_label = config.problem_type == "multi_label_classification"
    return "sigmoid" if is_multi_label or config.num_labels == 1 else "softmax"
