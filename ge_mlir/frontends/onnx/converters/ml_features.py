"""The ops of `ai.onnx.ml` that prepare features, as far as they work on numbers."""

import math

import numpy as np

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers import guards, tensors
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.converters.ml_shared import ML
from ge_mlir.frontends.onnx.node import Node, converts


def _is_nan(x: Term) -> Term:
    return x.apply(ops.NotEqual, x)


@converts(ML + "ArrayFeatureExtractor")
def pick_features(node: Node, b: Builder) -> Value:
    x = node[0] if node[0].type.rank > 1 else b.unsqueeze(node[0], [0])
    guards.not_negative(b, node[1], "an index")
    return b(ops.GatherV2, x, b.reshape(node[1], [node[1].type.size]), -1)


@converts(ML + "Binarizer")
def binarize(node: Node, b: Builder) -> Value:
    x = Term(b, node[0])
    return (x > float(node.get("threshold", 0))).to(x.dtype).value


@converts(ML + "Scaler")
def scale(node: Node, b: Builder) -> Value:
    x = Term(b, node[0] if node[0].type.dtype is DType.F64 else b.cast(node[0], DType.F32))
    offset, factor = (b.constant(node.get(name), x.dtype) for name in ("offset", "scale"))
    return ((x - offset) * factor).to(DType.F32).value


@converts(ML + "Normalizer")
def normalize(node: Node, b: Builder) -> Value:
    x, norm = Term(b, node[0]).to(DType.F32), node.get("norm", "MAX")
    if norm == "MAX":
        size = x.reduce(ops.ReduceMax, [-1], keep=True)
    elif norm == "L1":
        size = abs(x).reduce(ops.ReduceSum, [-1], keep=True)
    else:
        require(norm == "L2", f"its norm is {norm!r}, not MAX, L1 or L2")
        size = (x * x).reduce(ops.ReduceSum, [-1], keep=True).apply(ops.Sqrt)
    return x.where(size.equals(0), x / size).value


@converts(ML + "Imputer")
def impute(node: Node, b: Builder) -> Value:
    x = Term(b, node[0])
    kind = "float" if x.dtype.is_float else "int64"
    missing = node.get(f"replaced_value_{kind}", 0)
    fill = Term(b, b.constant(node.get(f"imputed_value_{kind}s"), x.dtype))
    return fill.where(_is_nan(x) if math.isnan(missing) else x.equals(missing), x).value


@converts(ML + "OneHotEncoder")
def one_hot(node: Node, b: Builder) -> Value:
    categories = b.constant(node.get("cats_int64s"), DType.I64)
    matches = Term(b, node[0]).to(DType.I64).unsqueeze(-1).equals(categories)
    if not node.get("zeros", 1):
        guards.holds(matches.reduce(ops.ReduceAny, [-1]), "a value is in no category")
    return matches.to(DType.F32).value


@converts(ML + "FeatureVectorizer")
def join_features(node: Node, b: Builder) -> Value:
    """Each input is cut, or padded with zeros, to its width."""
    parts = []
    for x, width in zip(node.values, node.get("inputdimensions"), strict=True):
        samples, *rest = x.type.shape if x.type.rank > 1 else (1, *x.type.shape)
        rows = b.reshape(b.cast(x, DType.F32), [samples, dims.product(rest)])
        parts.append(b.slice(tensors.pad(b, rows, {1: (0, width)}), 1, 0, width))
    return b.concat(parts, 1)


def _column(node: Node, name: str) -> Array:
    """A LabelEncoder's keys or values, in whichever attribute they are."""
    if (array := constant_array(node.get(f"{name}_tensor", None))) is not None:
        return array
    for kind, dtype in (("floats", np.float32), ("int64s", np.int64)):
        if f"{name}_{kind}" in node.attributes:
            return np.array(node.get(f"{name}_{kind}"), dtype)
    raise unsupported("strings")


@converts(ML + "LabelEncoder")
def encode_labels(node: Node, b: Builder) -> Value:
    """NaN is a key like any other. Of equal keys, the first counts, as in ONNX Runtime."""
    keys, values = _column(node, "keys"), _column(node, "values")
    require(len(keys) == len(values), f"it has {len(keys)} keys, but {len(values)} values")
    default = constant_array(node.get("default_tensor", None))
    if default is None:
        is_float = values.dtype.kind == "f"
        default = node.get("default_float", -0.0) if is_float else node.get("default_int64", -1)
    x, table = Term(b, node[0]).unsqueeze(-1), Term(b, b.constant(keys))
    matches = x.equals(table) | (_is_nan(x) & _is_nan(table))
    numbers = Term(b, b.constant(np.arange(len(keys))))
    found = numbers.where(matches, len(keys)).reduce(ops.ReduceMin, [-1])
    return Term(b, b.constant(np.append(values, default).astype(values.dtype))).take(found, 0).value


@converts(ML + "ZipMap")
def zip_map(node: Node, b: Builder) -> Value:
    cure = "convert the model with the option zipmap=False, or use ge_mlir.adapters.onnxruntime"
    raise unsupported(f"it gives dictionaries; {cure}")
