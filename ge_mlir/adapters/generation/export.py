"""Reading a model's folder with `transformers`. No code or pickle in the folder is ever run."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from ge_mlir.adapters.generation import step
from ge_mlir.adapters.generation.checkpoint import Checkpoint
from ge_mlir.adapters.generation.description import Description
from ge_mlir.adapters.generation.equal_layers import NotRepeatable, convert_model
from ge_mlir.adapters.generation.sources import first_line, has_tokenizer
from ge_mlir.api.model.graph import Graph
from ge_mlir.core.collector import rare_collections
from ge_mlir.core.errors import GeError, quote_names, unsupported
from ge_mlir.core.io.files import read_text
from ge_mlir.frontends.pytorch.program import Program

_SAFELY = {"trust_remote_code": False, "local_files_only": True}
_CACHE_DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


@rare_collections()
def export_step(folder: Path, cache_type: str) -> tuple[Graph, Description]:
    with _quietly(), torch.no_grad():
        with _explained("transformers cannot load it"):
            config = _load_config(folder)
            checkpoint = Checkpoint(folder)
            model = _load_model(config, checkpoint)
        with _explained("transformers cannot load its tokenizer"):
            description = _describe(model, folder)
        with _explained("it does not run in PyTorch"), checkpoint.releasing_what_is_read():
            sizes = step.cache_sizes(model)

        def export() -> Program:
            with _explained("PyTorch cannot export it"):
                exported = step.export(model, sizes, _CACHE_DTYPES[cache_type])
            return Program.of(exported, checkpoint.array_of)

        return Graph(convert_model(model, export)), description


@contextmanager
def _quietly() -> Iterator[None]:
    """What the libraries would print is about this module's calls, which users cannot change."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (GeError, MemoryError, NotRepeatable):
        raise
    except Exception as error:  # a model's code may raise anything
        raise GeError(f"{failure}: {first_line(error)}") from error


def _load_config(folder: Path) -> Any:
    settings, _ = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)
    kind = settings.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        message = f"transformers {transformers.__version__} has no model of type {kind!r}"
        reason = ", and a repository's own code is never run" if "auto_map" in settings else ""
        raise unsupported(message + reason, "upgrade transformers, or use another model")
    if "quantization_config" in settings:
        hint = 'use the model that it was made from, with weights="int8" or "int4"'
        raise unsupported("its weights are already quantised", hint)
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
    if config.is_encoder_decoder or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        hint = "export it with torch.export, and give that to ge.compile"
        raise unsupported(f"a model of type {kind!r} is not a causal language model", hint)
    # A configuration may name kernels, which would be fetched from the hub and run.
    config._attn_implementation = config._experts_implementation = None
    return config


def _load_model(config: Any, checkpoint: Checkpoint) -> Any:
    """It is not shown the folder, whose files could point it to pickles, adapters or code."""
    model, outcome = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].from_pretrained(
        None,
        config=config,
        state_dict=checkpoint.tensors(),
        dtype=torch.float32,
        output_loading_info=True,
        **_SAFELY,
    )
    if missing := outcome["missing_keys"]:  # which transformers has filled with random numbers
        hint = "use the whole checkpoint of a causal language model"
        raise GeError(f"its files lack the weights {quote_names(sorted(missing), 3)}", hint)
    return model.eval()


def _describe(model: Any, folder: Path) -> Description:
    config, generation = model.config.get_text_config(), folder / "generation_config.json"
    settings = json.loads(read_text(generation)) if generation.is_file() else {}
    listed = settings.get("eos_token_id", getattr(config, "eos_token_id", None))
    end_tokens = [listed] if isinstance(listed, int) else list(listed or ())
    rules, template, special_tokens = None, None, {}
    if has_tokenizer(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
        rules = tokenizer.backend_tokenizer.to_str()
        template = tokenizer.get_chat_template() if tokenizer.chat_template else None
        special_tokens = dict(tokenizer.special_tokens_map)
        if tokenizer.eos_token_id not in (None, *end_tokens):
            end_tokens.append(tokenizer.eos_token_id)
    return Description(
        config.vocab_size, _max_positions(config), end_tokens, rules, template, special_tokens
    )


def _max_positions(config: Any) -> int | None:
    rotation = getattr(config, "rope_parameters", None) or {}
    if rotation.get("rope_type") == "longrope":
        # Its angles change past this length, which would outdate every key in the cache.
        return int(rotation["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", None)
