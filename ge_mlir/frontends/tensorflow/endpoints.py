"""Choosing a graph's inputs and outputs: a signature's, the caller's, or those that it ends in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ge_mlir.core.errors import GeError, quote_names, unsupported
from ge_mlir.frontends.protobuf import Message
from ge_mlir.frontends.request import Request
from ge_mlir.frontends.tensorflow.graph import Function, Tensor
from ge_mlir.frontends.tensorflow.reader import Model
from ge_mlir.frontends.tensorflow.writes import WRITERS

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_BOOKKEEPING = """Assert Const Exit MergeV2Checkpoints NoOp PlaceholderWithDefault PrintV2 SaveV2
Switch VarHandleOp VarIsInitializedOp VariableV2"""
_NOT_OUTPUTS = {*PLACEHOLDERS, *WRITERS, *_BOOKKEEPING.split()}


@dataclass(frozen=True)
class Endpoints:
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    targets: list[str]
    declared: dict[Tensor, Message]
    """What the signature says of its inputs."""

    def function(self, model: Model) -> Function:
        fed = [*model.assets, *self.inputs.values()]
        return Function(model.nodes, fed, list(self.outputs.values()), self.targets)


def choose_endpoints(model: Model, request: Request) -> Endpoints:
    signature = _signature(model, request)
    takes = {} if signature is None else _tensors(signature.inputs)
    gives = {} if signature is None else _tensors(signature.outputs)
    if request.outputs is not None:
        outputs = _named(request.outputs, gives, model)
    elif not (outputs := gives if signature is not None else _sinks(model)):
        raise GeError("the graph has no outputs", "name some with outputs=")
    targets = [tensor.node for tensor in _named(request.targets, {}, model).values()]
    if request.inputs is not None:
        inputs = _named(request.inputs, takes, model)
    else:
        inputs = dict(takes) if request.outputs is None else _used(takes, outputs, targets, model)
    declared = {} if signature is None else {takes[k]: i for k, i in signature.inputs.items()}
    endpoints = Endpoints(inputs, outputs, targets, declared)
    keys, needed = {tensor: key for key, tensor in takes.items()}, endpoints.function(model).needed
    for name, node in model.nodes.items():
        if name in needed and node.op in PLACEHOLDERS:
            inputs.setdefault(keys.get(Tensor(name), name), Tensor(name))
    return endpoints


def _used(
    takes: dict[str, Tensor], outputs: dict[str, Tensor], targets: list[str], model: Model
) -> dict[str, Tensor]:
    needed = Function(model.nodes, list(takes.values()), list(outputs.values()), targets).needed
    used = {*outputs.values(), *(t for name in needed for t in model.nodes[name].inputs)}
    return {key: tensor for key, tensor in takes.items() if tensor in used}


def _signature(model: Model, request: Request) -> Message | None:
    signatures, key = model.signatures or {}, request.signature
    if key is None:
        if len(signatures) == 1 or "serving_default" in signatures:
            return signatures.get("serving_default") or next(iter(signatures.values()))
        if model.signatures is None or request.outputs is not None:
            return None
        problem = "there is no default signature"
    elif key in signatures:
        return signatures[key]
    else:
        problem = f"there is no signature {key!r}"
    if not signatures:
        hint = "name tensors with inputs= and outputs=, or save the model with signatures="
        raise GeError(f"{problem}, nor any other", hint)
    present = quote_names(sorted(signatures), limit=32)
    raise GeError(f"{problem}; the model has {present}", "choose one of those with signature=")


def _tensors(infos: Mapping[str, Message]) -> dict[str, Tensor]:
    if composite := [key for key, info in infos.items() if not info.name]:
        message = f"{quote_names(composite)} is a sparse or ragged tensor"
        raise unsupported(message, "export a signature of dense tensors")
    return {key: Tensor.named(infos[key].name) for key in sorted(infos)}


def _named(names: Sequence[str], keys: Mapping[str, Tensor], model: Model) -> dict[str, Tensor]:
    tensors = {name: keys.get(name) or Tensor.named(name.removeprefix("^")) for name in names}
    for name, tensor in tensors.items():
        if tensor.node not in model.nodes:
            close = get_close_matches(tensor.node, [*keys, *model.nodes])
            hint = f"did you mean {quote_names(close)}?" if close else "name a node, as in 'conv:0'"
            raise GeError(f"the graph has no tensor {name!r}", hint)
    return tensors


def _sinks(model: Model) -> dict[str, Tensor]:
    nodes = model.nodes.values()
    used = {name for node in nodes for name in (*(t.node for t in node.inputs), *node.after)}
    whole = Function(model.nodes, (), ())
    ends = [node.name for node in nodes if node.name not in used and node.op not in _NOT_OUTPUTS]
    # An unused alias of a constant, a variable or a branch's pivot is a leftover, and no result.
    origins = {
        name: model.nodes.get(whole.origin(Tensor(name), ["Identity"]).node) for name in ends
    }
    leftovers = ("Const", "PlaceholderWithDefault", "Switch", "VariableV2")
    results = [name for name, origin in origins.items() if not origin or origin.op not in leftovers]
    return {name: Tensor(name) for name in results or ends}
