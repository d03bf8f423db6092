"""A small builder of LLVM IR text, which is 25 times faster to make than llvmlite's objects.

Control flow is structured, and what changes lives in a `Variable` that LLVM turns into SSA form.
Arithmetic goes outside the loops that do not change it, as llvmlite has no pass for that.
A scalar constant of i64 is marked as a `SIZE`, which `emit/sharing.py` may turn into a variable.
"""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np
import xxhash

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_FOLDS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
}
_SIZE_MARK = "`"
SIZE = re.compile(rf"{_SIZE_MARK}(-?\d+)")
_OUTER_VALUE = re.compile(r"%[vp]\d+")
_UNROLL_NEVER, _UNROLL_FULLY = '!{!"llvm.loop.unroll.disable"}', '!{!"llvm.loop.unroll.full"}'


class Type(NamedTuple):
    element: str
    lanes: int = 1

    @cache  # noqa: B019  (there are few types)
    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        """Of one element."""
        return (
            64 if self.element == "ptr" else _FLOAT_BITS.get(self.element) or int(self.element[1:])
        )

    @property
    def suffix(self) -> str:
        """As in the names of intrinsics."""
        name = "p0" if self.element == "ptr" else f"f{self.bits}" if self.is_float else self.element
        return name if self.lanes == 1 else f"v{self.lanes}{name}"

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


VOID, PTR, F32 = Type("void"), Type("ptr"), Type("float")
I1, I8, I32, I64 = Type("i1"), Type("i8"), Type("i32"), Type("i64")


@dataclass(eq=False, slots=True)
class Value:
    """An SSA value. Integers are signed, and `//` and `%` are for those that are not negative."""

    function: Function
    type: Type
    text: str
    depth: int = 0
    """How many loops it is in."""
    number: int | None = None
    """What it is, if it is a scalar constant of i64."""

    def __str__(self) -> str:
        return f"{self.type!s} {self.text}"

    def pinned(self) -> Value:
        """If it is a constant, it stays one: good code depends on that."""
        return self if self.number is None else Value(self.function, I64, str(self.number))

    def _arithmetic(self, name: str, other: Operand) -> Value:
        return self.function.binary(f"f{name}" if self.type.is_float else name, self, other)

    def __add__(self, other: Operand) -> Value:
        return self if other == 0 and not self.type.is_float else self._arithmetic("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._arithmetic("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self if other == 1 else self._arithmetic("mul", other)

    def __radd__(self, other: float) -> Value:
        return self + other

    def __rmul__(self, other: float) -> Value:
        return self * other

    def __rsub__(self, other: float) -> Value:
        return self.function.constant(other, self.type) - self

    def __truediv__(self, other: Operand) -> Value:
        return self.function.binary("fdiv", self, other)

    def __floordiv__(self, other: Operand) -> Value:
        return self if other == 1 else self.function.binary("udiv", self, other)

    def __mod__(self, other: Operand) -> Value:
        return self.function.binary("urem", self, other)

    def __and__(self, other: Operand) -> Value:
        return self.function.binary("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.function.binary("or", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return self.function.binary("shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return self.function.binary("lshr", self, other)

    def __invert__(self) -> Value:
        return self.function.binary("xor", self, -1)

    def _ordered(self, name: str, other: Operand) -> Value:
        return self.function.compare(("o" if self.type.is_float else "s") + name, self, other)

    def __lt__(self, other: Operand) -> Value:
        return self._ordered("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self._ordered("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self._ordered("gt", other)

    def __ge__(self, other: Operand) -> Value:
        return self._ordered("ge", other)

    def ceildiv(self, divisor: Operand) -> Value:
        """Neither may be negative."""
        return (self + divisor - 1) // divisor

    def equals(self, other: Operand) -> Value:
        return self.function.compare("oeq" if self.type.is_float else "eq", self, other)

    def convert(self, instruction: str, element: str) -> Value:
        type = self.type.of(element)
        return self.function.compute(type, f"{instruction} {self.pinned()} to {type}", self)

    def at(self, element: str, index: Operand) -> Value:
        """This pointer, `index` elements on. A vector of indices gives a vector of pointers."""
        offset = self.function.like(index, I64)
        text = f"getelementptr {element}, {self}, {offset}"
        return self.function.compute(offset.type.of("ptr"), text, self, offset)

    def load(self, type: Type) -> Value:
        return self.function.emit(type, f"load {type}, {self}, align {max(type.bits // 8, 1)}")

    def load_constant(self, type: Type) -> Value:
        """From memory that never changes, and so outside the loops that do not move the pointer."""
        return self.function.compute(type, f"load {type}, {self}, align {type.bits // 8}", self)

    def prefetch(self, level: int) -> None:
        """Into the cache of that level. It never faults."""
        for_reading, locality, as_data = (self.function.constant(n, I32) for n in (0, 4 - level, 1))
        self.function.call("llvm.prefetch.p0", VOID, self, for_reading, locality, as_data)

    def store(self, value: Value) -> None:
        self.function.do(f"store {value}, {self}, align {max(value.type.bits // 8, 1)}")


Operand: TypeAlias = Value | float


@dataclass(frozen=True)
class Variable:
    slot: Value
    type: Type

    def get(self) -> Value:
        return self.slot.load(self.type)

    def set(self, value: Operand) -> None:
        self.slot.store(self.slot.function.like(value, self.type))


def _wrapped(number: float, bits: int) -> int:
    half = 1 << (bits - 1)
    return (int(number) + half) % (2 * half) - half


def _float_text(number: float, bits: int) -> str:
    with np.errstate(over="ignore"):
        rounded = float(np.dtype(f"f{bits // 8}").type(number))
    return "0x" + struct.pack(">d", rounded).hex()


def _head(returns: Type, parameters: Sequence[Value]) -> str:
    # Without the width, LLVM splits 512-bit vectors in two on Intel's processors.
    attributes = 'nounwind "min-legal-vector-width"="512"'
    return f"define {returns} @({', '.join(map(str, parameters))}) {attributes} {{\n"


class Function:
    def __init__(self, returns: Type, parameters: Sequence[Type]) -> None:
        self.returns = returns
        self.parameters = [Value(self, type, f"%p{i}") for i, type in enumerate(parameters)]
        self._values = {value.text: value for value in self.parameters}
        self._start_text("%v")

    def _start_text(self, prefix: str, depth: int = 0) -> None:
        self._prefix, self._numbers = prefix, count()
        self._prologue: list[str] = []
        self._levels: list[list[str]] = [[]] * (depth + 1)
        """The lines so far of the function, and of each loop that is open."""
        self._declarations: dict[str, str] = {}
        self._loop_notes: list[str] = []

    def outline(self) -> str:
        """A module that defines this function: see `Unit.outline`."""
        return _head(self.returns, self.parameters) + self._body()

    def _body(self) -> str:
        lines = [*self._prologue, *self._levels[0], "}", *self._declarations.values()]
        return "\n".join([*lines, *self._loop_notes, ""])

    def outlined(self, body: Callable[[], object], *first: Value) -> tuple[str, list[Value]]:
        """The outline of a function that does what `body` emits, and the arguments to call it with:
        `first`, then the values from outside that it uses. None of its own can be used outside."""
        assert self._prefix == "%v", "a function that is outlined cannot outline another"
        outer = self._numbers, self._prologue, self._levels, self._declarations, self._loop_notes
        prefix = f"%w{next(self._numbers)}."
        self._start_text(prefix, len(self._levels) - 1)  # the loops around it are all one level
        body()
        self.do("ret void")
        names = {value.text: value.text for value in first}

        def parameter(found: re.Match[str]) -> str:
            return names.setdefault(found[0], f"%outer{len(names)}")

        text = _OUTER_VALUE.sub(parameter, self._body()).replace(prefix, "%w")
        self._numbers, self._prologue, self._levels, self._declarations, self._loop_notes = outer
        self._prefix = "%v"
        arguments = [self._values[name] for name in names]
        parameters = [Value(self, value.type, names[value.text]) for value in arguments]
        return _head(VOID, parameters) + text, arguments

    def do(self, instruction: str) -> None:
        self._levels[-1].append(f"  {instruction}")

    @contextmanager
    def at_start(self) -> Iterator[None]:
        """Put what is emitted inside at the function's start, where all of it can be seen."""
        levels, self._levels = self._levels, [self._prologue]
        yield
        self._levels = levels

    def emit(self, type: Type, instruction: str) -> Value:
        return self._define(type, instruction, len(self._levels) - 1)

    def compute(self, type: Type, instruction: str, *operands: Value) -> Value:
        """Emit an instruction that depends on nothing but `operands`, and cannot trap."""
        depth = min(max([operand.depth for operand in operands]), len(self._levels) - 1)
        return self._define(type, instruction, depth)

    def _define(self, type: Type, instruction: str, depth: int) -> Value:
        value = Value(self, type, f"{self._prefix}{next(self._numbers)}", depth)
        self._values[value.text] = value
        self._levels[depth].append(f"  {value.text} = {instruction}")
        return value

    def total(self, terms: Iterable[Value]) -> Value:
        """A sum of integers, in the order that leaves least to the inner loops."""
        return reduce(Value.__add__, sorted(terms, key=lambda term: term.depth))

    def constant(self, number: float, type: Type = I64) -> Value:
        if type == I64:
            size = _wrapped(number, 64)
            return Value(self, I64, f"{_SIZE_MARK}{size}", 0, size)
        text = _float_text(number, type.bits) if type.is_float else str(_wrapped(number, type.bits))
        return Value(self, type, text if type.lanes == 1 else f"splat ({type.element} {text})")

    def integers(self, numbers: Sequence[int], element: str) -> Value:
        text = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, Type(element, len(numbers)), f"<{text}>")

    def global_integers(self, numbers: Sequence[int], element: str) -> Value:
        """The address of a constant array."""
        text = ", ".join(f"{element} {number}" for number in numbers)
        name = f"@table_{xxhash.xxh3_64_hexdigest(text.encode())}"
        self._declarations[name] = (
            f"{name} = private constant [{len(numbers)} x {element}] [{text}]"
        )
        return Value(self, PTR, name)

    def like(self, operand: Operand, type: Type) -> Value:
        return operand if isinstance(operand, Value) else self.constant(operand, type)

    def splat(self, value: Value, lanes: int) -> Value:
        if value.type.lanes == lanes:
            return value
        type = Type(value.type.element, lanes)
        if not value.text.startswith(("%", "@")):
            return Value(self, type, f"splat ({value.pinned()})")
        first = self.compute(type, f"insertelement {type} poison, {value}, i32 0", value)
        text = f"shufflevector {first}, {type} poison, {type.of('i32')} zeroinitializer"
        return self.compute(type, text, first)

    def shuffle(self, a: Value, b: Value, picks: Sequence[int]) -> Value:
        type = Type(a.type.element, len(picks))
        return self.compute(type, f"shufflevector {a}, {b}, {self.integers(picks, 'i32')}", a, b)

    def extract(self, vector: Value, lane: Operand) -> Value:
        type = Type(vector.type.element)
        return self.emit(type, f"extractelement {vector}, {self.like(lane, I64).pinned()}")

    def insert(self, vector: Value, element: Value, lane: Operand) -> Value:
        place = self.like(lane, I64).pinned()
        return self.emit(vector.type, f"insertelement {vector}, {element}, {place}")

    def alike(self, *operands: Operand) -> list[Value]:
        """The operands in one type: numbers become constants, and scalars are spread to lanes."""
        type = max((o.type for o in operands if isinstance(o, Value)), key=lambda t: t.lanes)
        return [self.splat(self.like(operand, type), type.lanes) for operand in operands]

    def _pair(self, a: Operand, b: Operand) -> Sequence[Value]:
        """As `alike`, which most arithmetic can do without."""
        if isinstance(a, Value):
            if not isinstance(b, Value):
                return a, self.constant(b, a.type)
            if a.type.lanes == b.type.lanes:
                return a, b
        return self.alike(a, b)

    def binary(self, instruction: str, a: Operand, b: Operand) -> Value:
        left, right = self._pair(a, b)
        is_division = instruction in _DIVISIONS
        text = f"{instruction} {left}, {right.text}"
        if is_division and (right.number or 0) <= 0:
            return self.emit(left.type, text)
        if left.number is not None and right.number is not None and instruction in _FOLDS:
            unsigned = left.number % 2**64
            return self.constant(_FOLDS[instruction](unsigned, right.number))
        return self.compute(left.type, text, left, right)

    def compare(self, predicate: str, a: Operand, b: Operand) -> Value:
        left, right = self._pair(a, b)
        instruction = "fcmp" if left.type.is_float else "icmp"
        text = f"{instruction} {predicate} {left}, {right.text}"
        return self.compute(left.type.of("i1"), text, left, right)

    def select(self, condition: Value, then: Operand, otherwise: Operand) -> Value:
        if not (isinstance(then, Value) or isinstance(otherwise, Value)):
            then = self.constant(then)
        a, b = self.alike(then, otherwise)
        a, b = (self.splat(v, max(a.type.lanes, condition.type.lanes)) for v in (a, b))
        return self.compute(a.type, f"select {condition}, {a}, {b}", condition, a, b)

    def _calling(self, callee: str | Value, returns: Type, args: Sequence[Value]) -> str:
        if isinstance(callee, str):
            types = ", ".join(str(arg.type) for arg in args)
            self._declarations[callee] = f"declare {returns} @{callee}({types})"
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        return f"call {returns} {target}({', '.join(map(str, args))})"

    def call(self, callee: str | Value, returns: Type, *args: Value) -> Value:
        instruction = self._calling(callee, returns, args)
        if returns != VOID:
            return self.emit(returns, instruction)
        self.do(instruction)
        return Value(self, VOID, "")

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """One whose operands and result all have one type."""
        args = self.alike(*operands)
        type = args[0].type
        return self.compute(type, self._calling(f"llvm.{name}.{type.suffix}", type, args), *args)

    def minimum(self, a: Operand, b: Operand) -> Value:
        return self._extreme("smin", min, a, b)

    def maximum(self, a: Operand, b: Operand) -> Value:
        return self._extreme("smax", max, a, b)

    def _extreme(self, name: str, fold: Callable[[int, int], int], a: Operand, b: Operand) -> Value:
        left, right = self._pair(self.like(a, I64), b)
        if left.number is not None and right.number is not None:
            return self.constant(fold(left.number, right.number))
        return self.intrinsic(name, left, right)

    def any_lane(self, mask: Value) -> Value:
        return self.call(f"llvm.vector.reduce.or.{mask.type.suffix}", I1, mask)

    def local_array(self, type: Type, count: int = 1) -> Value:
        with self.at_start():
            return self.emit(PTR, f"alloca {type}, i64 {count}")

    def variable(self, initial: Operand) -> Variable:
        value = self.like(initial, I64)
        slot = self.local_array(value.type)
        slot.store(value)
        return Variable(slot, value.type)

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _begin(self, label: str) -> None:
        self._levels[-1].append(f"{label}:")

    def leave(self, result: Operand | None = None) -> None:
        """Return early."""
        self.finish(result)
        self._begin(self._label())

    def finish(self, result: Operand | None = None) -> None:
        self.do("ret void" if result is None else f"ret {self.like(result, self.returns)}")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = self._label(), self._label()
        self.do(f"br {condition}, label %{then}, label %{after}")
        self._begin(then)
        yield
        self.do(f"br label %{after}")
        self._begin(after)

    def branch(
        self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        first, second, after = self._label(), self._label(), self._label()
        self.do(f"br {condition}, label %{first}, label %{second}")
        for label, body in ((first, then), (second, otherwise)):
            self._begin(label)
            body()
            self.do(f"br label %{after}")
        self._begin(after)

    @contextmanager
    def repeat(self, unrolled: bool = False) -> Iterator[Callable[[Value], None]]:
        """An endless loop. Call what it gives with a condition, to go on only while that holds."""
        head, after = self._label(), self._label()

        def go_on_while(condition: Value) -> None:
            rest = self._label()
            self.do(f"br {condition}, label %{rest}, label %{after}")
            self._begin(rest)

        self._levels.append([])
        self.do(f"br label %{head}")
        self._begin(head)
        yield go_on_while
        note = f"!{len(self._loop_notes)}"
        unrolling = _UNROLL_FULLY if unrolled else _UNROLL_NEVER
        self._loop_notes.append(f"{note} = distinct !{{{note}, {unrolling}}}")
        self.do(f"br label %{head}, !llvm.loop {note}")
        self._begin(after)
        lines = self._levels.pop()
        self._levels[-1] += lines

    @contextmanager
    def loop(
        self, begin: Operand, end: Operand, step: Operand = 1, unrolled: bool = False
    ) -> Iterator[Value]:
        """As `for index in range(begin, end, step)`."""
        if unrolled:
            begin, end, step = (self.like(bound, I64).pinned() for bound in (begin, end, step))
        counter = self.variable(begin)
        with self.repeat(unrolled) as go_on_while:
            index = counter.get()
            go_on_while(index < end)
            yield index
            counter.set(self.binary("add nsw", index, step))


class Unit(NamedTuple):
    """An LLVM module that defines the one function `name`."""

    name: str
    stem: str
    outline: str
    """Its text without the function's name, and with the marks of its sizes."""

    @staticmethod
    def of(function: Function, stem: str) -> Unit:
        return Unit.named(stem, function.outline())

    @staticmethod
    def named(stem: str, outline: str) -> Unit:
        """Named by content, so that equal code is compiled and cached once."""
        return Unit(f"ge_{stem}_{xxhash.xxh3_128_hexdigest(outline.encode())}", stem, outline)

    @property
    def text(self) -> str:
        return self.outline.replace("@(", f"@{self.name}(", 1).replace(_SIZE_MARK, "")
