"""Turns a graph into kernels, and the frames that allocate for them and launch them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ge_mlir.analysis.kernel_form import engine_for
from ge_mlir.analysis.liveness import root_of
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.base import Literal
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.dialects.exe import frames, memory, work
from ge_mlir.dialects.exe.base import BufferType, ExeOp, StreamsType
from ge_mlir.transforms.driver import erase
from ge_mlir.transforms.kernels.outline import outline
from ge_mlir.transforms.passes import Compilation, Pass

ExeOpT = TypeVar("ExeOpT", bound=ExeOp)


@dataclass(frozen=True)
class LowerToExe(Pass):
    """Gives each op a kernel, a buffer and a launch, and frees each buffer after its last use."""

    name = "ge-lower-to-exe"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        graph = graph_in(module)
        module.body.block.add_ops(_Lowering(graph).run())
        erase(graph)


class _Kernels:
    """The module's kernels. Launches of the same structure share one."""

    def __init__(self) -> None:
        self.by_structure: dict[Hashable, work.Kernel] = {}
        self._taken: Counter[str] = Counter()

    def holding(self, region: Region) -> work.Kernel:
        key = _structure(region.block, {})
        if key not in self.by_structure:
            for op in region.walk():
                if op.parent is region.block:  # the launches have the names
                    op.location = UNKNOWN_LOC
            engine, reason = engine_for(region.block)
            self.by_structure[key] = work.Kernel.make(
                symbol=self._name(region.block), engine=engine, reason=reason, regions=[region]
            )
        return self.by_structure[key]

    def _name(self, block: Block) -> str:
        members = [op for op in list(block.ops)[:-1] if isinstance(op, AscendOp)]
        working = [op for op in members if not isinstance(op, Literal)] or members
        stem = "_".join(list(dict.fromkeys(op.kind().lower() for op in working))[:3])
        self._taken[stem] += 1
        return f"{stem}_{self._taken[stem] - 1}"


def _structure(block: Block, numbers: dict[SSAValue, int]) -> Hashable:
    parts: list[Hashable] = [block.arg_types]
    for argument in block.args:
        numbers[argument] = len(numbers)
    for op in block.ops:
        operands = tuple(numbers[value] for value in op.operands)
        regions = tuple(_structure(region.block, numbers) for region in op.regions)
        parts.append(
            (op.name, operands, frozenset(op.properties.items()), op.result_types, regions)
        )
        for result in op.results:
            numbers[result] = len(numbers)
    return tuple(parts)


class _Lowering:
    def __init__(self, graph: ops.Graph) -> None:
        self.graph = graph
        self.kernels = _Kernels()
        self.init, self.main = Block(), Block(arg_types=[StreamsType()])
        self.exported: list[SSAValue] = []
        self.buffers: dict[Value, SSAValue] = {}
        self.weights: dict[Hashable, SSAValue] = {}
        self.main.args[0].name_hint = "streams"

        self.own = self._in_init(memory.CreateL1Allocator.make(placement="hbm"), "own")
        pools = self._in_init(memory.CreateL2Allocators.make(placement="hbm", streams=1), "pools")
        self.stream = self._add(work.SplitRtStreams.make(self.main.args[0])).result
        l1, pools = self._export(self.own), self._export(pools)
        self.l2 = self._add(memory.SelectL2Allocator.make(self.stream, l1, pools, index=0)).result
        self.stream.name_hint, self.l2.name_hint = "stream", "l2"

    def _in_init(self, op: ExeOp, name: str) -> SSAValue:
        self.init.add_op(op)
        op.result.name_hint = name
        return op.result

    def _export(self, value: SSAValue) -> SSAValue:
        """Pass one of Init's values on to Main."""
        self.exported.append(value)
        argument = self.main.insert_arg(value.type, len(self.exported))
        argument.name_hint = value.name_hint
        return argument

    def _add(self, op: ExeOpT, source: Operation | None = None) -> ExeOpT:
        self.main.add_op(op)
        op.location = source.location if source else UNKNOWN_LOC
        return op

    def run(self) -> list[Operation]:
        for value in self.graph.inputs:
            argument = self.main.insert_arg(BufferType(value.type.data), len(self.main.args))
            argument.name_hint = value.name_hint or "input"
            self.buffers[value] = argument
        for op in list(self.graph.body.ops)[:-1]:
            assert isinstance(op, AscendOp)
            if not isinstance(op, Literal):
                self._lower(op)
        outputs = [self._copy_out(value) for value in self.graph.net_output.values]
        self._insert_frees()
        self.main.add_op(frames.Yield.make(outputs))
        self.init.add_op(frames.Yield.make(self.exported))
        main = frames.Main.make(
            regions=[Region(self.main)],
            input_names=self.graph.input_names,
            output_names=self.graph.net_output.output_names,
            limits=self.graph.limits,
        )
        init = frames.Init.make(regions=[Region(self.init)])
        return [*self.kernels.by_structure.values(), init, main, self._deinit()]

    def _buffer(self, value: Value) -> SSAValue:
        """Constants get memory only when something reads them from there."""
        if value not in self.buffers:
            if isinstance(constant := value.owner, ops.Const):
                self.buffers[value] = self._weight(constant)
            else:
                assert isinstance(value.owner, AscendOp)
                self._lower(value.owner)
        return self.buffers[value]

    def _weight(self, constant: ops.Const) -> SSAValue:
        type = BufferType(constant.y.type.data)
        if (key := (constant.value, type)) not in self.weights:
            load = memory.LoadWeight.make(self.own, value=constant.value, results=[type])
            self.weights[key] = self._export(self._in_init(load, "w"))
        return self.weights[key]

    def _lower(self, op: AscendOp) -> None:
        types = [BufferType(value.type.data) for value in op.outputs]
        if isinstance(op, ops.Reshape) and not op.is_data_dependent:
            view = memory.View.make(self._buffer(op.x), results=types)
            self.buffers[op.y] = self._add(view, op).result
            return
        region, inputs = (
            (op.regions[0].clone(), op.inputs) if isinstance(op, ops.Fused) else outline([op])
        )
        kernel, ins = self.kernels.holding(region).symbol, [self._buffer(v) for v in inputs]
        outs: Sequence[SSAValue]
        if op.is_data_dependent:
            launch = work.LaunchDynamic.make(
                self.stream, self.l2, ins, kernel=kernel, results=types
            )
            outs = self._add(launch, op).results
        else:
            outs = [self._add(memory.Alloc.make(self.l2, results=[t]), op).result for t in types]
            self._add(work.Launch.make(self.stream, ins, outs, kernel=kernel), op)
        self.buffers.update(zip(op.outputs, outs))

    def _copy_out(self, value: Value) -> SSAValue:
        source = self._buffer(value)
        output = self._add(memory.AllocOutput.make(results=[source.type])).result
        self._add(work.Copy.make(source, output, self.stream))
        return output

    def _insert_frees(self) -> None:
        last_use: dict[SSAValue, Operation] = {}
        for op in self.main.ops:
            if isinstance(op, memory.Alloc | work.LaunchDynamic):
                last_use.update(dict.fromkeys(op.results, op))
            last_use.update((root, op) for root in map(root_of, op.operands) if root in last_use)
        for value, op in last_use.items():
            self.main.insert_op_after(memory.Free.make(value), op)

    def _deinit(self) -> frames.Deinit:
        block = Block(arg_types=[value.type for value in self.exported])
        for argument, value in zip(block.args, self.exported):
            argument.name_hint = value.name_hint
            if isinstance(argument.type, BufferType):
                block.add_op(memory.Free.make(argument))
        block.add_op(frames.Yield.make([]))
        return frames.Deinit.make(regions=[Region(block)])
