"""Reading a stage from text.

stage      ::= axes (`over` axes)? (`in_order` names)? `{` (name `=` scalar)* element `=` scalar `}`
axes       ::= `(` name `:` size, ... `)`
element    ::= buffer `[` index, ... `]`
scalar     ::= name | element | type `(` number | scalar `)` | primitive `(` scalar, ... `)`
             | `padded` `(` element `,` dimensions `,` scalar `)` | `index` `(` index `)`
             | `checked` `(` scalar `,` size `)` | `kept` `(` scalar `)`
             | `reduce` combiner `(` scalar `)` `over` names (`in` type)?
             | `contract` `(` scalar `,` scalar `)` `over` names `column` name (`group` name)?
               (`in` type)?
"""

from collections.abc import Callable
from typing import TypeAlias

from xdsl.parser import AttrParser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ge_mlir.core.errors import GeError
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DTYPES, DType
from ge_mlir.dialects.ascend.formula import (
    COMBINERS,
    ZERO,
    Axis,
    Cast,
    Checked,
    Contraction,
    Index,
    Primitive,
    Reduction,
    Scalar,
    constant,
    index_value,
    kept,
)
from ge_mlir.dialects.kernel.formula_rules import check_node, primitive_dtype
from ge_mlir.dialects.kernel.stage import Element, Stage, load
from ge_mlir.dialects.kernel.tables import Tabled
from ge_mlir.dialects.support.kinds import INTS, parse_number
from ge_mlir.dialects.support.shapes import ShapedType, parse_dim, parse_dim_factor, parse_dtype

BufferLookup: TypeAlias = Callable[[str], tuple[int, ShapedType] | None]
"""Gives the number and the type of the buffer that has a name."""

_NUMBER_TOKENS = (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT, MLIRTokenKind.MINUS)
_NUMBER_WORDS = ("inf", "nan", "true", "false")


def parse_optional_name(parser: AttrParser) -> str | None:
    token = parser._parse_optional_token(MLIRTokenKind.PERCENT_IDENT)
    return token.text[1:] if token else None


def parse_name(parser: AttrParser) -> str:
    return parser.expect(lambda: parse_optional_name(parser), "expected a name such as %i0")


def parse_stage(parser: AttrParser, buffer_named: BufferLookup) -> Stage:
    return _Reader(parser, buffer_named).stage()


class _Reader:
    def __init__(self, parser: AttrParser, buffer_named: BufferLookup) -> None:
        self._parser, self._buffer_named = parser, buffer_named
        self._defined: dict[str, Axis | Scalar] = {}

    def stage(self) -> Stage:
        parser = self._parser
        axes = self._declarations()
        if parser.parse_optional_keyword("over"):
            self._declarations()
        in_order = self._axes() if parser.parse_optional_keyword("in_order") else ()
        parser.parse_punctuation("{")
        while True:
            start, name = parser.pos, parse_name(parser)
            if not parser.parse_optional_punctuation("="):
                break
            self._define(name, self._scalar(), start)
        target = self._element(name, start)
        parser.parse_punctuation("=")
        value = self._scalar()
        parser.parse_punctuation("}", " after the store, which ends a formula")
        return Stage(axes, value, target, in_order)

    def _define(self, name: str, meaning: Axis | Scalar, start: int) -> None:
        if name in self._defined:
            self._parser.raise_error(f"%{name} is defined twice", start)
        self._defined[name] = meaning

    def _meaning(self, name: str, start: int) -> Axis | Scalar:
        if name not in self._defined:
            self._parser.raise_error(f"%{name} is not defined", start)
        return self._defined[name]

    def _declarations(self) -> tuple[Axis, ...]:
        parser = self._parser
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.PAREN, self._declaration))

    def _declaration(self) -> Axis:
        start, name = self._parser.pos, parse_name(self._parser)
        self._parser.parse_punctuation(":")
        axis = Axis(parse_dim(self._parser), name)
        self._define(name, axis, start)
        return axis

    def _axis(self) -> Axis:
        start, name = self._parser.pos, parse_name(self._parser)
        if not isinstance(axis := self._meaning(name, start), Axis):
            self._parser.raise_error(f"%{name} is not an axis", start)
        return axis

    def _axes(self) -> tuple[Axis, ...]:
        parser = self._parser
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, self._axis))

    def _element(self, name: str, start: int) -> Element:
        parser = self._parser
        if (buffer := self._buffer_named(name)) is None:
            parser.raise_error(f"there is no buffer %{name}", start)
        position = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, self._index)
        return Element(*buffer, tuple(position))

    def _index(self) -> Index:
        index = ZERO + self._term()
        while True:
            if self._parser.parse_optional_punctuation("+"):
                index += self._term()
            elif self._parser.parse_optional_punctuation("-"):
                index += self._term() * -1
            else:
                return index

    def _term(self) -> Index | Dim:
        """A product of sizes, and of at most one axis or named scalar."""
        parser = self._parser
        factor: Dim = -1 if parser.parse_optional_punctuation("-") else 1
        variable = None
        while True:
            start, name = parser.pos, parse_optional_name(parser)
            if name and variable:
                parser.raise_error("an index must be linear", start)
            elif name:
                variable = self._meaning(name, start)
            elif parser.parse_optional_punctuation("("):
                factor = factor * parse_dim(parser)
                parser.parse_punctuation(")")
            else:
                factor = factor * parse_dim_factor(parser)
            if not parser.parse_optional_punctuation("*"):
                return Index.of(variable) * factor if variable else factor

    def _scalar(self) -> Scalar:
        parser = self._parser
        start, name = parser.pos, parse_optional_name(parser)
        try:
            if name and parser._current_token.kind is not MLIRTokenKind.L_SQUARE:
                return self._named_scalar(name, start)
            node = load(self._element(name, start)) if name else self._call()
            check_node(node)
        except GeError as error:
            parser.raise_error(error.message, start)
        return node

    def _named_scalar(self, name: str, start: int) -> Scalar:
        if isinstance(meaning := self._meaning(name, start), Axis):
            raise GeError(f"%{name} is an axis; its value is index(%{name})")
        return meaning

    def _call(self) -> Scalar:
        parser = self._parser
        word = parser.expect(parser.parse_optional_identifier, "expected a scalar")
        if word == "reduce":
            return self._reduction()
        if word == "contract":
            return self._contraction()
        with parser.in_parens():
            if word in DTYPES:
                return self._constant_or_cast(DTYPES[word])
            if word == "index":
                return index_value(self._index())
            if word == "padded":
                return self._padded()
            if word == "kept":
                return kept(self._scalar())
            if word == "tabled":
                value = self._scalar()
                parser.parse_punctuation(",")
                return Tabled.of(value, self._scalar())
            if word == "checked":
                value = self._scalar()
                parser.parse_punctuation(",")
                return Checked(DType.I64, (value,), parse_dim(parser))
            args = tuple(parser.parse_comma_separated_list(parser.Delimiter.NONE, self._scalar))
            return Primitive(primitive_dtype(word, args), args, word)

    def _constant_or_cast(self, dtype: DType) -> Scalar:
        token = self._parser._current_token
        if token.kind in _NUMBER_TOKENS or token.text in _NUMBER_WORDS:
            return constant(parse_number(self._parser), dtype)
        return Cast(dtype, (self._scalar(),))

    def _padded(self) -> Scalar:
        parser = self._parser
        start, name = parser.pos, parse_name(parser)
        plain = self._element(name, start)
        parser.parse_punctuation(",")
        guarded = INTS.parse(parser)
        parser.parse_punctuation(",")
        return load(Element(plain.buffer, plain.type, plain.position, guarded), self._scalar())

    def _reduction(self) -> Scalar:
        parser = self._parser
        combine = parser.parse_keyword_in(COMBINERS)
        with parser.in_parens():
            term = self._scalar()
        parser.parse_keyword("over")
        axes = self._axes()
        return Reduction(term.dtype, (term,), combine, axes, self._accumulator(term))

    def _contraction(self) -> Scalar:
        parser = self._parser
        with parser.in_parens():
            left = self._scalar()
            parser.parse_punctuation(",")
            right = self._scalar()
        parser.parse_keyword("over")
        axes = self._axes()
        parser.parse_keyword("column")
        column = self._axis()
        group = self._axis() if parser.parse_optional_keyword("group") else None
        accumulator = self._accumulator(left)
        return Contraction(left.dtype, (left, right), "add", axes, accumulator, column, group)

    def _accumulator(self, term: Scalar) -> DType:
        is_given = self._parser.parse_optional_keyword("in")
        return parse_dtype(self._parser) if is_given else term.dtype
