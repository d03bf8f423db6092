"""Outputs that `ZipMap` makes, as of scikit-learn's classifiers. A graph gives only tensors, so
the model ends before that node, and the session makes the dictionaries."""

from typing import NamedTuple

import onnx

from ge_mlir.adapters.onnxruntime.descriptions import NodeArg
from ge_mlir.core.errors import GeError
from ge_mlir.core.types.dtypes import Array

Dictionaries = list[dict[int | str, float]]


class ZipMap(NamedTuple):
    name: str
    scores: str
    """The tensor, with a column for each label."""
    labels: list[int | str]

    @property
    def description(self) -> NodeArg:
        key = "string" if any(isinstance(label, str) for label in self.labels) else "int64"
        return NodeArg(self.name, f"seq(map({key},tensor(float)))", [])

    def applied_to(self, scores: Array) -> Dictionaries:
        if scores.ndim not in (1, 2) or scores.shape[-1] != len(self.labels):
            message = f"has {len(self.labels)} labels, but scores of shape {list(scores.shape)}"
            raise GeError(f"the output {self.name!r} {message}")
        rows = scores.tolist() if scores.ndim == 2 else [scores.tolist()]
        return [dict(zip(self.labels, row)) for row in rows]


def zipped_outputs(graph: onnx.GraphProto) -> dict[str, ZipMap]:
    outputs, found = {info.name for info in graph.output}, {}
    for node in graph.node:
        is_whole = len(node.input) == len(node.output) == 1
        if node.op_type == "ZipMap" and is_whole and node.output[0] in outputs:
            labels: list[int | str] = []
            for attribute in node.attribute:
                labels += [
                    *attribute.ints,
                    *(s.decode(errors="replace") for s in attribute.strings),
                ]
            found[node.output[0]] = ZipMap(node.output[0], node.input[0], labels)
    return found
