"""Finding the function that defines an op: the model's own, or one of ONNX's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import onnx
from onnx import defs, helper

from ge_mlir.core.errors import GeError
from ge_mlir.dialects.ascend import Value

Schema: TypeAlias = Any
"""An `onnx.defs.OpSchema`, whose stubs leave out the function bodies."""


def domain_of(proto: onnx.NodeProto | onnx.FunctionProto | onnx.OperatorSetIdProto) -> str:
    return "" if proto.domain == "ai.onnx" else str(proto.domain)


def opsets_in(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in sorted(imports, key=lambda e: e.version)}


def function_schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> Schema | None:
    """The op's schema, if ONNX defines it in other ops."""
    domain = domain_of(node)
    version = min(max(opsets.get(domain, 0), 0), 2**31 - 1)
    if not (isinstance(node.op_type, str) and defs.has(node.op_type, version, domain)):
        return None
    schema = defs.get_schema(node.op_type, version, domain)
    return schema if _body_versions(schema) else None


def _body_versions(schema: Schema) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]


def standard_function(
    schema: Schema, node: onnx.NodeProto, inputs: Sequence[Value | None]
) -> onnx.FunctionProto:
    """The body for this node's attributes and input types, with the defaults of the others."""
    _check(schema, node)
    version = max(_body_versions(schema))
    if version in schema.function_opset_versions:
        body = schema.get_function_with_opset_version(version)
    else:
        types = [_type_proto(value).SerializeToString() for value in inputs]
        try:
            body = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        except (RuntimeError, onnx.shape_inference.InferenceError, defs.SchemaError) as error:
            raise GeError(str(error)) from None
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        raise GeError("ONNX does not define it for these inputs and attributes")
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


def _check(schema: Schema, node: onnx.NodeProto) -> None:
    """ONNX builds bodies in native code, which trusts the node."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {str(node.domain): schema.since_version}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        raise GeError(str(error).partition("\n")[0], "export the model again") from None


def _type_proto(value: Value | None) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else str(size) for size in value.type.shape]
    code = helper.np_dtype_to_tensor_dtype(value.type.dtype.numpy)
    return helper.make_tensor_type_proto(code, shape)
