"""What the lines of a window's ring hold, and how its taps are folded over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.entry import Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.llvm.builder import PTR, Operand, Type, Value
from ge_mlir.codegen.microkernels.steps import STEPS
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES, Microkernel
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Cast, Scalar
from ge_mlir.dialects.kernel.ranges import shift_into
from ge_mlir.dialects.kernel.window import Sliding

_MAX_UNROLLED = 9
_WORDS = Type("i32", LANES)


class Taps(ABC):
    """A line has a vector for each column. `weights` is scratch memory, with one for each tap."""

    per_lane = 1
    """How many pixels a lane holds: the column's own, and those before it."""
    padding: Value

    def __init__(self, scope: Scope, window: Sliding, weights: Value) -> None:
        self.f, self.scope, self.window, self.weights = scope.f, scope, window, weights

    @abstractmethod
    def prepare_weights(self) -> None:
        """Once for the band, and not for each run."""

    @abstractmethod
    def copy(
        self, pixel: Callable[[Value], Value], line: Value, inside: Interval, reached: Value
    ) -> None:
        """Write a line's columns `inside` the image. Those pixels matter up to `reached`."""

    @abstractmethod
    def sums(self, lines: Value, first: Value, count: int) -> list[Value]:
        """Of so many neighbouring places. `lines` has the address of the line for each tap down."""

    @abstractmethod
    def give_sum(self, point: Scope, home: Value) -> None:
        """Let the fold's value at `point` be the one that was stored at `home`."""

    def _of_pixel(self, node: Scalar, pixel: Value) -> Value:
        scope = replace(self.scope, values={self.window.pixel: pixel})
        return self.f.splat(scope.value(node), LANES)

    def _line(self, lines: Value, y: Value, first: Value) -> Value:
        return lines.at("ptr", y).load(PTR).at("float", first * (self.window.across.stride * LANES))

    def _weight(self, y: Value, x: Operand) -> Value:
        return self.weights.at("float", (y * self.window.across.taps + x) * LANES)

    def _at_tap(self, y: Value, x: Value) -> Scope:
        return self.scope.at(self.window.down.tap, y).at(self.window.across.tap, x)


class FloatTaps(Taps):
    """One tap at a time, by the formula."""

    def __init__(self, scope: Scope, window: Sliding, weights: Value) -> None:
        super().__init__(scope, window, weights)
        self.padding = self.f.constant(0, VECTOR)
        if fill := window.pixel.fill:
            self.padding = self._of_pixel(window.held, scope.value(fill))

    def prepare_weights(self) -> None:
        f, window = self.f, self.window
        if weight := window.widened_weight:
            with f.loop(0, window.down.taps) as y, f.loop(0, window.across.taps) as x:
                self._weight(y, x).store(f.splat(self._at_tap(y, x).value(weight), LANES))

    def copy(
        self, pixel: Callable[[Value], Value], line: Value, inside: Interval, reached: Value
    ) -> None:
        with self.f.loop(*inside) as column:
            line.at("float", column * LANES).store(self._of_pixel(self.window.held, pixel(column)))

    def sums(self, lines: Value, first: Value, count: int) -> list[Value]:
        f, window, down, across = self.f, self.window, self.window.down, self.window.across
        identity = primitives.constant(f, window.fold.identity, window.fold.accumulator)
        totals = [f.variable(f.splat(identity, LANES)) for _ in range(count)]
        with f.loop(0, down.taps, unrolled=window.taps <= _MAX_UNROLLED) as y:
            line = self._line(lines, y, first)
            with f.loop(0, across.taps, unrolled=across.taps <= _MAX_UNROLLED) as x:
                tap = self._at_tap(y, x)
                if weight := window.widened_weight:
                    tap.values[weight] = self._weight(y, x).load(VECTOR)
                tap.hoist(window.fold.args, [down.place, across.place])
                for place, total in enumerate(totals):
                    column = x * across.dilation + place * across.stride
                    pixel = line.at("float", column * LANES).load(VECTOR)
                    point = replace(tap, values={**tap.values, window.held: pixel})
                    total.set(point.folded_into(total.get(), window.fold))
        return [total.get() for total in totals]

    def give_sum(self, point: Scope, home: Value) -> None:
        point.values[self.window.fold] = home.load(VECTOR)


class WordTaps(Taps):
    """A dot-product instruction takes a word of pixels, which ends with a column's own, and a word
    of weights. The first word of a row of taps is filled up with weights of zero."""

    def __init__(
        self,
        scope: Scope,
        window: Sliding,
        weights: Value,
        microkernel: Microkernel,
        processor: Processor,
    ) -> None:
        super().__init__(scope, window, weights)
        self.step, self.processor = STEPS[microkernel.instruction], processor
        self.per_lane, self.bits = microkernel.depth_step, 8 * microkernel.operand.size
        self.shift = shift_into(window.held, microkernel.operand) or 0
        self.word_count = ceildiv(window.across.taps, self.per_lane)
        self.start = self.f.variable(self.f.constant(0, _WORDS))
        """Of each sum. It takes off what the shift adds."""
        self.padding = self.fill = self.f.constant(0, _WORDS)
        if fill := window.pixel.fill:
            self.fill = self._field(scope.value(fill))
            for _ in range(self.per_lane):
                self.padding = self._pushed(self.padding, self.fill)

    def _field(self, pixel: Value) -> Value:
        source = self.window.held.args[0]
        return primitives.cast(self._of_pixel(source, pixel), source.dtype, DType.I32) + self.shift

    def _pushed(self, word: Value, field: Value) -> Value:
        """With `field` as its last, and without its first."""
        return self.f.intrinsic("fshr", field, word, self.bits)

    def prepare_weights(self) -> None:
        f, window = self.f, self.window
        assert window.widened_weight is not None
        (source,) = window.widened_weight.args
        with f.loop(0, window.down.taps) as y:
            word = f.variable(f.constant(0, _WORDS))
            with f.loop(0, window.across.taps) as x:
                stored = f.splat(self._at_tap(y, x).value(source), LANES)
                weight = primitives.cast(stored, source.dtype, DType.I32)
                word.set(self._pushed(word.get(), weight))
                self._weight(y, x).store(word.get())
                self.start.set(self.start.get() + weight)
        self.start.set(self.start.get() * -self.shift)

    def copy(
        self, pixel: Callable[[Value], Value], line: Value, inside: Interval, reached: Value
    ) -> None:
        f, word = self.f, self.f.variable(self.padding)

        def push(column: Value, field: Value) -> None:
            word.set(self._pushed(word.get(), field))
            line.at("float", column * LANES).store(word.get())

        with f.loop(*inside) as column:
            push(column, self._field(pixel(column)))
        with f.loop(inside.end, reached) as column:
            push(column, self.fill)

    def sums(self, lines: Value, first: Value, count: int) -> list[Value]:
        f, down, across = self.f, self.window.down, self.window.across
        totals = [f.variable(self.start.get()) for _ in range(count)]
        first_end = (across.taps - 1) % self.per_lane
        is_short = self.word_count <= _MAX_UNROLLED
        with f.loop(0, down.taps, unrolled=down.taps * self.word_count <= _MAX_UNROLLED) as y:
            line = self._line(lines, y, first)
            with f.loop(first_end, across.taps, self.per_lane, unrolled=is_short) as x:
                weights = self._weight(y, x).load(_WORDS)
                for place, total in enumerate(totals):
                    pixels = line.at("float", (x + place * across.stride) * LANES).load(_WORDS)
                    total.set(self.step(pixels, weights, total.get(), self.processor))
        return [total.get() for total in totals]

    def give_sum(self, point: Scope, home: Value) -> None:
        fold, total = self.window.fold, home.load(_WORDS)
        point.values[fold] = total.convert("sitofp", "float")
        for node in self.window.stage.nodes:
            if isinstance(node, Cast) and node.args[0] is fold and node.dtype is DType.I32:
                point.values[node] = total
