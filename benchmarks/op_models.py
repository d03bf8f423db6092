"""A model of one ONNX op, and operands for it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from benchmarks.engines import Inputs

_OPSET, _IR_VERSION = 20, 9
random = np.random.default_rng(0)


class Fixed(NamedTuple):
    """An operand that is stored in the model."""

    array: NDArray[Any]


class Case:
    """The name starts with the op's type. An operand is fed, `Fixed`, or None if left out."""

    def __init__(
        self, name: str, *operands: NDArray[Any] | Fixed | None, results: int = 1, **attributes: Any
    ) -> None:
        self.name = name
        self._operands = {f"x{number}": operand for number, operand in enumerate(operands)}
        inputs = ["" if operand is None else key for key, operand in self._operands.items()]
        outputs = [f"y{number}" for number in range(results)]
        self._node = helper.make_node(name.split()[0], inputs, outputs, **attributes)

    def save(self, path: Path) -> Inputs:
        """Gives what the model is fed."""
        operands = self._operands.items()
        fed = {name: x for name, x in operands if isinstance(x, np.ndarray)}
        stored = [numpy_helper.from_array(x.array, n) for n, x in operands if isinstance(x, Fixed)]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in fed.items()
        ]
        outputs = list(map(helper.make_empty_tensor_value_info, self._node.output))
        graph = helper.make_graph([self._node], "op", inputs, outputs, stored)
        opsets = [helper.make_opsetid("", _OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION), path)
        return fed


def normal(*shape: int) -> NDArray[Any]:
    return random.standard_normal(shape, np.float32)


def uniform(*shape: int) -> NDArray[Any]:
    return random.random(shape, np.float32)


def weight(*shape: int) -> Fixed:
    return Fixed(normal(*shape) / 16)


def ints(numbers: int | list[int]) -> Fixed:
    return Fixed(np.array(numbers, np.int64))


def floats(numbers: float | list[float]) -> Fixed:
    return Fixed(np.array(numbers, np.float32))
