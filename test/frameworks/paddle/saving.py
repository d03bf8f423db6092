"""Saving a Paddle model, and recording what Paddle computes with it."""

import numpy as np
import paddle
from paddle import nn
from paddle.base.proto import framework_pb2
from paddle.static import InputSpec

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


class Function(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def calibrate(model, inputs):
    """Moves norms off their initial values, so that the output depends on the input and on them."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.set_value(parameter.numpy() + 0.1 * np.abs(normal(*parameter.shape)))
    norms = [layer for layer in model.sublayers() if hasattr(layer, "_variance")]
    for norm in norms:
        norm._momentum = 1e-6
    if norms:
        model(*inputs)


def drop_call_stacks(path):
    """They hold local paths, and are most of the file."""
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in (a for a in op.attrs if a.name == "op_callstack"):
            attribute.ClearField("strings")
    path.write_bytes(program.SerializeToString())


def record(recording, model, *runs):
    """Each run is a list of inputs. The sizes that differ among them are exported as dynamic."""
    calibrate(model, [paddle.to_tensor(array) for array in runs[0]])
    model.eval()
    name = "model.json" if paddle.__version__ >= "3" else "model.pdmodel"
    results = [paddle.utils.flatten(model(*map(paddle.to_tensor, inputs))) for inputs in runs]
    for inputs, outputs in zip(runs, results):
        recording.add(name, inputs, [output.numpy() for output in outputs])
    specs = []
    for arrays in zip(*runs):
        sizes = zip(*(array.shape for array in arrays))
        specs.append(
            InputSpec([s[0] if len(set(s)) == 1 else None for s in sizes], arrays[0].dtype)
        )
    static = paddle.jit.to_static(model, specs, full_graph=True)
    paddle.jit.save(static, str(recording.folder / "model"))
    (recording.folder / "model.pdiparams.info").unlink(missing_ok=True)
    if name == "model.pdmodel":
        drop_call_stacks(recording.folder / name)
    return results[0][0].numpy()
