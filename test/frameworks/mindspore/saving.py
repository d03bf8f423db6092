"""Saving a MindSpore model, and recording what MindSpore computes with it."""

import mindspore as ms
import numpy as np
from mindspore import nn

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def randomize(model):
    """Weights of a size that carries the input through, and norms off their initial values."""
    for parameter in model.get_parameters():
        value = normal(*parameter.shape)
        if parameter.ndim == 1:
            value = parameter.asnumpy() + 0.1 * np.abs(value)
        else:
            value /= np.float32(np.sqrt(value[0].size))
        parameter.set_data(ms.Tensor(value))


class Function(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


def leaves(outputs):
    is_nested = isinstance(outputs, tuple | list)
    return [leaf for part in outputs for leaf in leaves(part)] if is_nested else [outputs]


def save(model, stem, *examples):
    ms.export(model, *examples, file_name=str(stem), file_format="MINDIR")
    stem.with_suffix(".mindir").chmod(0o644)


def record(recording, model, *runs, oracle=None):
    """Each run is a list of inputs. The sizes that differ among them are exported as dynamic.

    `oracle` computes the outputs in the model's place.
    """
    randomize(model)
    model.set_train(False)
    examples = []
    for arrays in zip(*runs):
        shape = [s[0] if len(set(s)) == 1 else None for s in zip(*(a.shape for a in arrays))]
        example = ms.Tensor(arrays[0])
        examples.append(ms.Tensor(shape=shape, dtype=example.dtype) if None in shape else example)
    save(model, recording.folder / "model", *examples)
    results = []
    for inputs in runs:
        outputs = (oracle or model)(*map(ms.Tensor, inputs))
        results.append([y.asnumpy() for y in leaves(outputs)])
        recording.add("model.mindir", inputs, results[-1])
    return results[0][0]
