"""Reading a MindIR file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.limits import check_nodes
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.frontends.external_data import ExternalData
from ge_mlir.frontends.mindspore.program import (
    MONAD,
    Closure,
    Declared,
    Function,
    Parameter,
    Program,
    Step,
)
from ge_mlir.frontends.mindspore.raising import mark_failures
from ge_mlir.frontends.nodes import MALFORMED
from ge_mlir.frontends.protobuf import Message, Schema, damaged, read_binary, short_float

MINDIR = Schema(
    "mind_ir",
    {
        "ModelProto": "7 graph GraphProto, 8 functions GraphProto*, 12 primitives PrimitiveProto*",
        "PrimitiveProto": "1 name string, 2 op_type string, 3 attribute AttributeProto*",
        "GraphProto": """1 node NodeProto*, 2 name string, 3 parameter TensorProto*,
            5 input ValueInfoProto*, 6 output ValueInfoProto*""",
        "NodeProto": """1 input string*, 2 output string*, 4 op_type string,
            5 attribute AttributeProto*, 7 domain string""",
        "ValueInfoProto": "1 name string, 2 tensor TensorProto*",
        "AttributeProto": """1 name string, 2 f float, 3 i int64, 4 d double, 5 s bytes,
            8 floats float*, 9 doubles double*, 10 ints int64*, 11 strings bytes*,
            12 tensors TensorProto*, 16 type int32, 17 values AttributeProto*""",
        "TensorProto": """1 dims int64*, 2 data_type int32, 7 name string, 9 raw_data bytes,
            12 external_data ExternalDataProto, 16 compression_type int32""",
        "ExternalDataProto": "1 location string, 2 offset int64",
    },
)

_DTYPES = {
    1: DType.F32,
    2: DType.U8,
    3: DType.I8,
    4: DType.U16,
    5: DType.I16,
    6: DType.I32,
    7: DType.I64,
    9: DType.BOOL,
    10: DType.F16,
    11: DType.F64,
    12: DType.U32,
    13: DType.U64,
    16: DType.BF16,
    17: DType.F64,
}
_ARRAY_TYPES: dict[int, np.dtype[Any]] = {code: dtype.numpy for code, dtype in _DTYPES.items()} | {
    14: np.dtype(np.complex64),
    15: np.dtype(np.complex128),
}
_BOOL, _SEQUENCES, _MONADS = 9, (20, 21), (23, 24)
_REFERENCE, _UNKNOWN_RANK = "REF::", -2


def read_program(path: Path) -> Program:
    reader = _Reader(path)
    try:
        return reader.program()
    except MALFORMED as error:
        raise damaged(path, "MindIR", repr(error)[:200]) from None
    except GeError as error:
        raise error.within(f"'{path}'") from None


def _declared(tensors: Message) -> Declared | None:
    if not tensors or (dtype := _DTYPES.get(tensors[0].data_type)) is None:
        return None
    return Declared(dtype, None if _UNKNOWN_RANK in tensors[0].dims else list(tensors[0].dims))


def own_name(name: str) -> str:
    """Without the generated name of its function in front."""
    return name.partition(":")[2] or name


class _Reader:
    def __init__(self, path: Path) -> None:
        self._model, self._blobs = read_binary(MINDIR.ModelProto, path, "MindIR")
        self._external = ExternalData(path)
        self._primitives = {_REFERENCE + entry.name: entry for entry in self._model.primitives}
        self._globals: dict[str, Any] = {}

    def program(self) -> Program:
        graphs = [self._model.graph, *self._model.functions]
        check_nodes(sum(len(graph.node) for graph in graphs))
        functions = {graph.name: self._function(graph) for graph in graphs}
        for function in functions.values():
            named = (name for step in function.steps for name in step.inputs)
            function.callees = [functions[n] for n in (*named, function.result) if n in functions]
        self._globals |= {name: Closure(function) for name, function in functions.items()}
        mark_failures(list(functions.values()), self._globals)
        return Program(functions[graphs[0].name], list(functions.values()), self._globals)

    def _function(self, graph: Message) -> Function:
        for tensor in graph.parameter:
            name = own_name(tensor.name)
            try:
                self._globals[tensor.name] = Parameter(name, self._array(tensor))
            except GeError as error:
                raise error.within(f"parameter {name!r}") from None
        steps = []
        for node in graph.node:
            if node.op_type == "Constant":
                self._globals[node.output[0]] = self._value(node.attribute[0])
            else:
                steps.append(self._step(node))
        arguments = {entry.name: _declared(entry.tensor) for entry in graph.input}
        return Function(arguments, steps, graph.output[0].name)

    def _step(self, node: Message) -> Step:
        source, inputs = self._primitives.get(node.op_type) or node, list(node.input)
        op_type: str = source.op_type
        if op_type.startswith(_REFERENCE):
            op_type, inputs = "", [op_type.removeprefix(_REFERENCE), *inputs]
        # A node's own attribute `shape` is the type of its result.
        stated = [a for a in node.attribute if a.name == "shape"]
        attributes = {a.name: self._value(a) for a in source.attribute if a not in stated}
        type = _declared(stated[0].tensors) if stated else None
        name = node.domain or own_name(node.output[0])
        return Step(name, op_type, inputs, node.output[0], attributes, type)

    def _value(self, attribute: Message) -> Any:
        if attribute.type in _MONADS:
            return MONAD
        if attribute.type in _SEQUENCES:
            return tuple(self._value(item) for item in attribute.values)
        for field, content in attribute.ListFields():
            if field.name not in ("name", "type"):
                items = [content] if len(field.name) == 1 else content
                values = [self._element(item, field.name, attribute.type) for item in items]
                return values[0] if len(values) == 1 else tuple(values)
        return None

    def _element(self, item: Any, field: str, type: int) -> Any:
        if field == "tensors":  # one without data stands for its element type
            return self._array(item) if item.HasField("raw_data") else _DTYPES.get(item.data_type)
        if isinstance(item, bytes):
            return item.decode(errors="replace")
        if field in ("f", "floats"):
            return short_float(item)
        return bool(item) if type == _BOOL else item

    def _array(self, tensor: Message) -> Array:
        if tensor.compression_type or (dtype := _ARRAY_TYPES.get(tensor.data_type)) is None:
            raise unsupported(f"a compressed tensor, or one of element type {tensor.data_type}")
        size, stored = math.prod(tensor.dims) * dtype.itemsize, tensor.external_data
        if stored.location:
            raw = self._external.read(stored.location, stored.offset, size)
        else:
            raw = self._blobs[tensor.raw_data]
        if raw.size != size or min(tensor.dims, default=0) < 0:
            message = f"{raw.size} bytes are not a tensor of {dtype}{list(tensor.dims)}"
            raise GeError(message, "export the model again")
        return raw.view(dtype).reshape(tuple(tensor.dims))
