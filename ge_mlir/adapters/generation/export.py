"""Reading a model's folder with `transformers`. No code or pickle in the folder is ever run."""

import io
import json
import logging
import operator
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import torch
import transformers

from ge_mlir.adapters.generation import step
from ge_mlir.adapters.generation.checkpoint import Checkpoint
from ge_mlir.adapters.generation.description import Description
from ge_mlir.adapters.generation.equal_layers import NotRepeatable, convert_model
from ge_mlir.adapters.generation.sources import first_line, has_tokenizer
from ge_mlir.adapters.generation.trial import WITH_TORCH_COMPILE, Findings, try_out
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
        with _explained("it does not run in PyTorch"), checkpoint.releasing_what_is_read():
            text_config = model.config.get_text_config()
            findings = try_out(model, text_config.vocab_size, _max_positions(text_config))
        with _explained("transformers cannot load its tokenizer"):
            description = _describe(text_config, folder, findings)

        # Code that needs a full cache may look its slots up in a table of all positions.
        most_slots = None if findings.allows_empty_slots else description.max_positions

        def export() -> Program:
            # An export that fails prints all that it has traced.
            with (
                _explained("PyTorch cannot export it", WITH_TORCH_COMPILE),
                redirect_stderr(io.StringIO()),
            ):
                exported = step.export(
                    findings.step, findings.cache_sizes, _CACHE_DTYPES[cache_type], most_slots
                )
            return Program.of(exported, checkpoint.array_of)

        return Graph(convert_model(model, export)), description


@contextmanager
def _quietly() -> Iterator[None]:
    """What the libraries would print is about this module's calls, which users cannot change."""
    own = transformers.logging
    had_bars, disabled_level = own.is_progress_bar_enabled(), logging.root.manager.disable
    logging.disable(logging.WARNING)
    own.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled_level)
        if had_bars:
            own.enable_progress_bar()


@contextmanager
def _explained(failure: str, hint: str | None = None) -> Iterator[None]:
    try:
        yield
    except (GeError, MemoryError, NotRepeatable):
        raise
    except Exception as error:  # a model's code may raise anything
        raise GeError(f"{failure}: {first_line(error)}", hint) from error


def _load_config(folder: Path) -> Any:
    settings, _ = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)
    kind = settings.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        message = f"transformers {transformers.__version__} has no model of type {kind!r}"
        reason = ", and a repository's own code is never run" if "auto_map" in settings else ""
        raise unsupported(message + reason, "upgrade transformers, or use another model")
    if "quantization_config" in settings:
        raise _already_quantised()
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
    if config.is_encoder_decoder or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        hint = "export it with torch.export, and give that to ge.compile"
        raise unsupported(f"a model of type {kind!r} is not a causal language model", hint)
    # A configuration may name kernels, which would be fetched from the hub and run.
    config._attn_implementation = config._experts_implementation = None
    return config


def _already_quantised() -> GeError:
    hint = 'use the model that it was made from, with weights="int8" or "int4"'
    return unsupported("its weights are already quantised", hint)


def _load_model(config: Any, checkpoint: Checkpoint) -> Any:
    """It is not shown the folder, whose files could point it to pickles, adapters or code."""
    stored = checkpoint.tensors()
    model, outcome = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].from_pretrained(
        None,
        config=config,
        state_dict=dict(stored),
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # its own error does not name the weight
        **_SAFELY,
    )
    if missing := outcome["missing_keys"]:  # which transformers has filled with random numbers
        hint = "use the whole checkpoint of a causal language model"
        raise GeError(f"its files lack the weights {quote_names(sorted(missing), 3)}", hint)
    if mismatched := outcome["mismatched_keys"]:
        name, found, needed = min(mismatched)
        message = f"its weight '{name}' is {list(found)}, but config.json makes it {list(needed)}"
        raise GeError(message, "take the configuration and the weights from the same model")
    floats = {name for name, weight in model.named_parameters() if weight.is_floating_point()}
    if any(not stored[name].is_floating_point() for name in floats & stored.keys()):
        raise _already_quantised()
    _fix_rotations(model)
    return model.eval()


def _fix_rotations(model: Any) -> None:
    """Dynamic angles change only past the last position, by an `if` that cannot be exported."""
    for module in model.modules():
        if getattr(module, "rope_type", None) == "dynamic":
            module.rope_type = "default"


def _end_tokens(config: Any, folder: Path) -> list[int]:
    generation = folder / "generation_config.json"
    with _explained(f"{generation.name} is damaged", "mend or delete that file"):
        settings = json.loads(read_text(generation)) if generation.is_file() else {}
        listed = settings.get("eos_token_id", getattr(config, "eos_token_id", None))
        return [listed] if isinstance(listed, int) else list(map(operator.index, listed or ()))


def _describe(config: Any, folder: Path, findings: Findings) -> Description:
    end_tokens = _end_tokens(config, folder)
    rules, template, special_tokens = None, None, {}
    if has_tokenizer(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
        rules = tokenizer.backend_tokenizer.to_str()
        template = tokenizer.get_chat_template() if tokenizer.chat_template else None
        special_tokens = dict(tokenizer.special_tokens_map)
        if tokenizer.eos_token_id not in (None, *end_tokens):
            end_tokens.append(tokenizer.eos_token_id)
    return Description(
        vocabulary_size=config.vocab_size,
        max_positions=_max_positions(config),
        end_tokens=end_tokens,
        tokenizer=rules,
        chat_template=template,
        special_tokens=special_tokens,
        allows_empty_slots=findings.allows_empty_slots,
        allows_padding=findings.allows_padding,
    )


def _max_positions(config: Any) -> int | None:
    rotation = getattr(config, "rope_parameters", None) or {}
    if rotation.get("rope_type") == "longrope":
        # Its angles change past this length, which would outdate every key in the cache.
        return int(rotation["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", None)
