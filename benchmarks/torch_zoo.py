"""Real PyTorch models with inputs for them, and tiny random ones of the same architectures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from benchmarks import zoo


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    inputs: Callable[[], dict[str, zoo.Array]]
    tiny: dict[str, Any]
    """The settings that make it small."""

    def load(self, tiny: bool = False) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
        family = getattr(transformers, self.family)
        if tiny:
            config = transformers.AutoConfig.from_pretrained(self.name, **self.tiny)
            model = family.from_config(config, dtype=torch.float32)
        else:
            model = family.from_pretrained(self.name, dtype=torch.float32)
        for part in model.modules():
            if isinstance(part, transformers.PreTrainedModel):
                part.config.use_cache = False
        return model.eval(), {name: torch.from_numpy(x) for name, x in self.inputs().items()}


def _speech() -> dict[str, zoo.Array]:
    features = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    return {"input_features": features.numpy(), "decoder_input_ids": zoo.prompt(8)["input_ids"]}


def _translation() -> dict[str, zoo.Array]:
    source = {name: x for name, x in zoo.tokens(2, 32).items() if name != "token_type_ids"}
    return {**source, "decoder_input_ids": zoo.tokens(2, 9)["input_ids"]}


_ENCODER = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 40,
}
CASES = {
    "ResNet-50": Case(
        "AutoModelForImageClassification",
        "microsoft/resnet-50",
        lambda: zoo.images(1),
        {"depths": [1, 2, 1, 1], "hidden_sizes": [16, 32, 32, 64], "embedding_size": 8},
    ),
    "ViT-B/16": Case(
        "AutoModelForImageClassification",
        "google/vit-base-patch16-224",
        lambda: zoo.images(1),
        _ENCODER,
    ),
    "BERT-base": Case(
        "AutoModel", "google-bert/bert-base-uncased", lambda: zoo.tokens(1, 128), _ENCODER
    ),
    "distilgpt2": Case(
        "AutoModelForCausalLM",
        "distilbert/distilgpt2",
        lambda: zoo.prompt(64),
        {"n_embd": 24, "n_layer": 2, "n_head": 2},
    ),
    "SmolLM2-135M": Case(
        "AutoModelForCausalLM",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        lambda: zoo.prompt(64),
        {**_ENCODER, "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 4},
    ),
    "whisper-tiny": Case(
        "AutoModelForSpeechSeq2Seq",
        "openai/whisper-tiny",
        _speech,
        {"d_model": 24, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 40},
    ),
    "t5-small": Case(
        "AutoModelForSeq2SeqLM",
        "google-t5/t5-small",
        _translation,
        {"d_model": 24, "d_kv": 4, "d_ff": 40, "num_layers": 1, "num_decoder_layers": 1},
    ),
}


def chosen(titles: Sequence[str], words: Sequence[str]) -> list[str]:
    return [title for title in titles if any(w.lower() in title.lower() for w in words or [""])]
