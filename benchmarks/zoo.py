"""Real models as ONNX files, downloaded or exported on first use into `build/models`."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

FOLDER = Path(__file__).parents[1] / "build" / "models"


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    if not (FOLDER / name).exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as partial:
            write(Path(partial) / "model.onnx")
            if not (FOLDER / name).exists():  # another process may have been faster
                Path(partial).rename(FOLDER / name)
    return FOLDER / name / "model.onnx"


def _exported(name: str, make: Callable[[Any], Any], example: dict[str, Array]) -> Path:
    """The first output of the model that `make` takes from transformers, at the example's sizes."""

    def export(path: Path) -> None:
        import torch
        import transformers

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = make(transformers)

            def forward(self, *inputs: torch.Tensor) -> Any:
                return self.model(**dict(zip(example, inputs)))[0]

        inputs = tuple(map(torch.from_numpy, example.values()))
        torch.onnx.export(FirstOutput().eval(), inputs, path, input_names=[*example], verbose=False)

    return made_once(name, export)


def _downloaded(name: str, repository: str, file: str) -> Path:
    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return made_once(name, download)


def minilm() -> Path:
    return _downloaded("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def minilm_quantized() -> Path:
    return _downloaded("minilm_quantized", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")


def piper() -> Path:
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return _downloaded("piper_ljspeech", "rhasspy/piper-voices", file)


def bert_base() -> Path:
    def make(transformers: Any) -> Any:
        return transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")

    return _exported("bert_base_1x128", make, tokens(1, 128))


def distilgpt2() -> Path:
    def make(transformers: Any) -> Any:
        family = transformers.AutoModelForCausalLM
        return family.from_pretrained("distilbert/distilgpt2", use_cache=False)

    return _exported("distilgpt2_1x64", make, prompt(64))


def whisper_encoder() -> Path:
    def make(transformers: Any) -> Any:
        return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder

    return _exported("whisper_tiny_encoder", make, spectrogram())


def _classifier(name: str) -> Callable[[Any], Any]:
    return lambda transformers: transformers.AutoModelForImageClassification.from_pretrained(name)


def vit_base() -> Path:
    return _exported("vit_base_1", _classifier("google/vit-base-patch16-224"), images(1))


def resnet50(batch: int = 1) -> Path:
    name = "resnet50" if batch == 1 else f"resnet50_{batch}"
    return _exported(name, _classifier("microsoft/resnet-50"), images(batch))


def mobilenet_v2() -> Path:
    """timm's trained weights, in the same network as transformers builds it."""

    def make(transformers: Any) -> Any:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        weights = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
        blocks = sorted({name[: name.index("conv_dw")] for name in weights if "conv_dw" in name})
        layers = ["conv_stem", "bn1"]
        layers += [blocks[0] + layer for layer in ("conv_dw", "bn1", "conv_pw", "bn2")]
        inverted = ("conv_pw", "bn1", "conv_dw", "bn2", "conv_pwl", "bn3")
        layers += [block + layer for block in blocks[1:] for layer in inverted]
        layers += ["conv_head", "bn2", "classifier"]
        config = transformers.MobileNetV2Config(
            num_labels=1000, tf_padding=False, layer_norm_eps=1e-5
        )
        model = transformers.MobileNetV2ForImageClassification(config)
        modules = (module for module in model.modules() if hasattr(module, "weight"))
        for layer, module in zip(layers, modules, strict=True):
            module.load_state_dict({key: weights[f"{layer}.{key}"] for key in module.state_dict()})
        return model

    return _exported("mobilenet_v2_trained", make, images(1))


def _seeded(name: str, family: str, example: dict[str, Array]) -> Path:
    """The class `family` of `networks`, at the example's sizes."""

    def export(path: Path) -> None:
        import torch

        from benchmarks import networks

        pixels = torch.from_numpy(example["pixel_values"])
        network = networks.seeded(getattr(networks, family), pixels)
        torch.onnx.export(network, (pixels,), path, external_data=False, verbose=False)

    return made_once(name, export)


def detector() -> Path:
    return _seeded("detector_640", "Detector", images(1, 640))


def unet() -> Path:
    return _seeded("unet_256", "UNet", images(1, 256))


def shufflenet_v2() -> Path:
    return _seeded("shufflenet_v2", "ShuffleNetV2", images(1))


def tokens(batch: int, length: int) -> dict[str, Array]:
    """Random text, whose later rows end in more and more padding."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    lengths = np.linspace(length, (length + 1) // 2, batch)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def prompt(length: int) -> dict[str, Array]:
    return {"input_ids": tokens(1, length)["input_ids"]}


def images(batch: int, side: int = 224) -> dict[str, Array]:
    pixels = np.random.default_rng(0).standard_normal((batch, 3, side, side), np.float32)
    return {"pixel_values": pixels}


def spectrogram() -> dict[str, Array]:
    return {"input_features": np.random.default_rng(0).standard_normal((1, 80, 3000), np.float32)}


def phonemes(count: int) -> dict[str, Array]:
    """Random sounds for Piper, whose two scales of noise are 0 so that results can be compared."""
    ids = np.random.default_rng(0).integers(14, 60, (1, count))
    scales = np.array([0, 1, 0], np.float32)
    return {"input": ids, "input_lengths": np.array([count]), "scales": scales}


def cases(
    words: Sequence[str] = (), one_per_model: bool = False
) -> dict[str, tuple[Callable[[], Path], dict[str, Array]]]:
    """The benchmark suite, or the part of it whose titles hold one of `words`."""
    suite: dict[str, tuple[Callable[[], Path], dict[str, Array]]] = {
        "MiniLM 1x128": (minilm, tokens(1, 128)),
        "BERT-base 1x128": (bert_base, tokens(1, 128)),
        "distilgpt2 1x64": (distilgpt2, prompt(64)),
        "ViT-B/16": (vit_base, images(1)),
        "ResNet-50": (resnet50, images(1)),
        "MobileNetV2": (mobilenet_v2, images(1)),
        "ShuffleNetV2": (shufflenet_v2, images(1)),
        "detector 640x640": (detector, images(1, 640)),
        "U-Net 256x256": (unet, images(1, 256)),
        "whisper encoder": (whisper_encoder, spectrogram()),
        "Piper 64": (piper, phonemes(64)),
    }
    if not one_per_model:
        suite["MiniLM 1x16"] = minilm, tokens(1, 16)
        suite["MiniLM 8x128"] = minilm, tokens(8, 128)
        suite["ResNet-50 batch 8"] = partial(resnet50, 8), images(8)
    return {t: c for t, c in suite.items() if any(w.lower() in t.lower() for w in words or [""])}
