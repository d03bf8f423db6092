"""Real models as ONNX files, downloaded or exported on first use into `build/models`."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ge_mlir.core.dtypes import Array

FOLDER = Path(__file__).parents[1] / "build" / "models"


def _made_once(name: str, write: Callable[[Path], object]) -> Path:
    if not (FOLDER / name).exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as partial:
            write(Path(partial) / "model.onnx")
            Path(partial).rename(FOLDER / name)
    return FOLDER / name / "model.onnx"


def minilm() -> Path:
    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)

    return _made_once("minilm", download)


def resnet50() -> Path:
    def export(path: Path) -> None:
        import torch
        from transformers import AutoModelForImageClassification

        model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(model, example, path, input_names=["pixel_values"], verbose=False)

    return _made_once("resnet50", export)


def tokens(batch: int, length: int) -> dict[str, Array]:
    """Random text, whose later rows end in more and more padding."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    lengths = np.linspace(length, (length + 1) // 2, batch)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def images(batch: int) -> dict[str, Array]:
    pixels = np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)
    return {"pixel_values": pixels}
