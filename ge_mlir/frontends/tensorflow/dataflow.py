"""Turning TensorFlow 1's dataflow control into functional While and If nodes.

The functions that these call are cuts of the graph itself, so nothing is copied and they nest.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from ge_mlir.core.errors import GeError
from ge_mlir.frontends.nodes import dependency_order
from ge_mlir.frontends.tensorflow.graph import Function, NodeDef, Nodes, Tensor

_SWITCHES, _MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
_ENTERS, _EXITS = ("Enter", "RefEnter"), ("Exit", "RefExit")
_NEXTS = ("NextIteration", "RefNextIteration")
FORWARDING = ("Identity", "RefIdentity", *_SWITCHES, *_ENTERS)

Guards: TypeAlias = tuple[tuple[Tensor, int], ...]
"""The predicates under which a tensor is alive, outermost first, each with the value it needs."""


def functional(function: Function) -> Function:
    """The same computation without Switch, Merge, Enter, Exit and NextIteration."""
    if not any(function.nodes[name].op in _SWITCHES for name in function.needed):
        return function
    nodes = {name: node for name, node in function.nodes.items() if name in function.needed}
    for tensor in function.arguments:
        nodes.setdefault(tensor.node, NodeDef(tensor.node, "Placeholder"))
    frames: dict[str, list[NodeDef]] = defaultdict(list)
    for node in nodes.values():
        if node.op in _ENTERS:
            frames[node.attributes["frame_name"]].append(node)
    users: dict[str, list[NodeDef]] = defaultdict(list)
    for node in nodes.values():
        for tensor in node.inputs:
            users[tensor.node].append(node)
    for frame, enters in frames.items():
        _make_loop(nodes, frame, enters, users)
    result = replace(function, nodes=nodes)
    _make_branches(result)
    return result


def _forward_both_ways(nodes: Nodes, switch: NodeDef) -> None:
    nodes[switch.name] = replace(switch, op="IdentityN", inputs=[switch.inputs[0]] * 2)


def _make_loop(
    nodes: Nodes, frame: str, enters: list[NodeDef], users: dict[str, list[NodeDef]]
) -> None:
    loop = f"{frame} (loop)"
    constants = [enter for enter in enters if enter.attributes.get("is_constant")]
    variables = [enter for enter in enters if not enter.attributes.get("is_constant")]
    carried, updated, conditions = [], [], set()
    for position, enter in enumerate(variables):
        merge = next((user for user in users[enter.name] if user.op in _MERGES), None)
        steps = [nodes[t.node] for t in merge.inputs if nodes[t.node].op in _NEXTS] if merge else []
        if merge is None or len(steps) != 1:
            raise GeError(f"node {enter.name!r} enters a loop that never comes back to it")
        carried.append(Tensor(merge.name))
        updated.append(Tensor(steps[0].name))
        nodes[steps[0].name] = replace(steps[0], op="Identity")
        for switch in users[merge.name]:
            if switch.op in _SWITCHES and nodes[switch.inputs[1].node].op == "LoopCond":
                conditions.add(switch.inputs[1])
                _forward_both_ways(nodes, switch)
                for exit in users[switch.name]:
                    if exit.op in _EXITS:
                        nodes[exit.name] = NodeDef(exit.name, "Identity", [Tensor(loop, position)])
    if len(conditions) != 1:
        raise GeError(f"the loop {frame!r} has {len(conditions)} conditions")
    fixed = [Tensor(enter.name) for enter in constants]
    for name in (*(tensor.node for tensor in carried), *(enter.name for enter in enters)):
        nodes[name] = NodeDef(name, "Placeholder")
    functions = {
        "cond": Function(nodes, carried + fixed, list(conditions)),
        "body": Function(nodes, carried + fixed, updated + fixed),
    }
    inputs = [enter.inputs[0] for enter in variables + constants]
    after = [name for enter in enters for name in enter.after]
    nodes[loop] = NodeDef(loop, "While", inputs, after, functions)


def _make_branches(function: Function) -> None:
    nodes = function.nodes
    guards: dict[str, Guards] = {}
    switched: dict[str, Tensor] = {}

    def guards_of(tensor: Tensor) -> Guards:
        own = ((switched[tensor.node], tensor.port),) if tensor.node in switched else ()
        return guards[tensor.node] + own

    merges: dict[int, dict[Guards, list[str]]] = defaultdict(lambda: defaultdict(list))

    def parents(name: str) -> list[str]:
        return [*(tensor.node for tensor in nodes[name].inputs), *nodes[name].after]

    for node in map(nodes.__getitem__, dependency_order(nodes, parents)):
        alive = [guards_of(tensor) for tensor in node.inputs]
        guards[node.name] = max([*alive, *map(guards.__getitem__, node.after), ()], key=len)
        if node.op in _SWITCHES:
            switched[node.name] = function.origin(node.inputs[1], ("Identity",))
        elif node.op in _MERGES and _are_opposite(alive):
            guards[node.name] = alive[0][:-1]
            merges[len(alive[0])][max(alive)].append(node.name)
    for name in switched:
        _forward_both_ways(nodes, nodes[name])
    # A Switch is now the first node of its branches, and no longer the last before them.
    depths = {name: len(guards[name]) + (name in switched) for name in nodes}
    for depth in sorted(merges, reverse=True):
        for (*_, (predicate, _)), names in merges[depth].items():
            sides = {n: sorted(nodes[n].inputs, key=guards_of, reverse=True) for n in names}
            for group, inside in _sharing_work(nodes, names, depths, depth):
                branch = _make_branch(nodes, predicate, {n: sides[n] for n in group}, inside)
                depths[branch] = depth - 1


def _are_opposite(alive: Sequence[Guards]) -> bool:
    if len(alive) != 2 or not all(alive):
        return False
    (*outer, (predicate, side)), other = alive
    return other == (*outer, (predicate, 1 - side))


def _sharing_work(
    nodes: Nodes, merges: list[str], depths: dict[str, int], depth: int
) -> list[tuple[list[str], set[str]]]:
    """The merges in groups that one If must compute, each with the nodes of its branches.

    Having one predicate is not enough: one conditional may feed the next.
    """
    groups: list[tuple[list[str], set[str]]] = []
    for merge in merges:
        members, inside = [merge], set()
        pending = [tensor.node for tensor in nodes[merge].inputs]
        while pending:
            if (name := pending.pop()) not in inside and depths[name] >= depth:
                inside.add(name)
                pending += [*(tensor.node for tensor in nodes[name].inputs), *nodes[name].after]
        work = {name for name in inside if nodes[name].op not in ("Identity", "IdentityN", "Const")}
        for group in [group for group in groups if not work.isdisjoint(group[1])]:
            groups.remove(group)
            members, inside = group[0] + members, group[1] | inside
        groups.append((members, inside))
    return groups


def _make_branch(
    nodes: Nodes, predicate: Tensor, sides: dict[str, list[Tensor]], inside: set[str]
) -> str:
    name = f"{next(iter(sides))} (branch)"
    inner = [nodes[member] for member in sorted(inside)]
    taken = list(dict.fromkeys(t for node in inner for t in node.inputs if t.node not in inside))
    after = [other for node in inner for other in node.after if other not in inside]
    for node in inner:
        nodes[node.name] = replace(node, after=[other for other in node.after if other in inside])
    functions = {
        role: Function(nodes, taken, [pair[side] for pair in sides.values()])
        for side, role in enumerate(("then_branch", "else_branch"))
    }
    nodes[name] = NodeDef(name, "If", [predicate, *taken], after, functions)
    for position, merge in enumerate(sides):
        nodes[merge] = replace(nodes[merge], op="Identity", inputs=[Tensor(name, position)])
    return name
