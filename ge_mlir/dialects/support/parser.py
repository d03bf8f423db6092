"""xDSL's parser, with positions for diagnostics, and the locations that MLIR's tools write."""

import re
from functools import cached_property
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    FusedLoc,
    LocationAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ge_mlir.core.errors import GeError
from ge_mlir.dialects.support.locations import position_at, with_span

AttributeT = TypeVar("AttributeT", bound=Attribute)

_SHAPED_TYPE = re.compile(r"![\w.]+<[^<>\n/]*>")
_PLAIN_NAMES = re.compile(r'\["[ !#-\[\]-~]*"(?:, "[ !#-\[\]-~]*")*\]')
_LOCATION_ALIAS = re.compile(r"^\s*?(#[\w$.-]+) *= *loc\(", re.MULTILINE)


class _Parser(Parser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self._text = text
        self._types: dict[str, TypeAttribute | None] = {}
        self._locations: dict[str, LocationAttr] = {}
        self._names: dict[str, LocationAttr] = {}
        self._open_ops: list[Span[str]] = []
        """The names of the ops that are being parsed, the innermost last."""
        self._forward_uses: dict[str, Span[str]] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError as error:
            if error.msg.startswith("values used but not defined"):  # xDSL points at the end
                error.span = self._forward_uses[next(iter(self.forward_ssa_references))]
            raise

    def resolve_operand(self, operand: UnresolvedOperand, type: AttributeT) -> SSAValue[AttributeT]:
        if operand.operand_name not in self.ssa_values:
            self._forward_uses.setdefault(operand.operand_name, operand.span)
        return super().resolve_operand(operand, type)

    @property
    def current_span(self) -> Span[str]:
        return self._current_token.span

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        op.location = with_span(op.location, self._open_ops.pop())
        return op

    def _parse_op_result_list(self) -> list[tuple[Span[str], int]]:
        results = super()._parse_op_result_list()
        self._open_ops.append(self.current_span)
        return results

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if op is None:
            self.raise_error(f"Operation {name} is not registered", self._open_ops[-1])
        return op

    def parse_optional_type(self) -> TypeAttribute | None:
        # Most of a module's text is a few types over and over, and xDSL's lexer is slow.
        if (match := _SHAPED_TYPE.match(self._text, self.pos)) is None:
            return super().parse_optional_type()
        if match[0] in self._types:
            self._resume_from(match.end())
        else:
            self._types[match[0]] = super().parse_optional_type()
        return self._types[match[0]]

    def parse_optional_str_literal(self) -> str | None:
        # The printer escapes non-ASCII names, and the lexer then takes them for bytes.
        if (raw := self.parse_optional_bytes_literal()) is not None:
            return raw.decode(errors="replace")
        return super().parse_optional_str_literal()

    @cached_property
    def _location_aliases(self) -> dict[str, int]:
        """Where each is defined, which MLIR does after the module that uses it."""
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self._text)}

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text in self._location_aliases:
            if token.text not in self._locations:
                self._resume_from(self._location_aliases[token.text])
                self._locations[token.text] = self._parse_location()
            self._resume_from(token.span.end)
            return self._locations[token.text]
        if self.parse_optional_keyword("fused"):
            return self._parse_fused_location()
        location = super()._parse_location()
        if self.parse_optional_keyword("to"):  # the end of a range: `to 4:9` or `to :9`
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return location

    def _parse_fused_location(self) -> LocationAttr:
        if self.parse_optional_punctuation("<"):  # metadata, which names no node
            self.parse_attribute()
            self.parse_punctuation(">")
        if match := _PLAIN_NAMES.match(self._text, self.pos):  # most of a large model's text
            self._resume_from(match.end())
            parts = [self._named(name) for name in match[0].split('"')[1::2]]
        else:
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return FusedLoc(ArrayAttr(parts), NoneAttr())

    def _named(self, name: str) -> LocationAttr:
        if name not in self._names:
            self._names[name] = NameLoc(StringAttr(name), NoneAttr())
        return self._names[name]


def parse_text(context: Context, text: str, name: str) -> ModuleOp:
    try:
        parser = _Parser(context, text, name)
        try:
            return parser.parse_module()
        except RecursionError:
            message = "regions or expressions are nested too deeply"
        except GeError as error:
            message = error.message
        except (DiagnosticException, ValueError, IndexError, KeyError, AssertionError) as error:
            message = f"cannot parse it: {str(error)[:300]}"
        raise ParseError(parser.current_span, message)
    except ParseError as error:
        refusal = GeError(error.msg, _hint_for(error.msg))
        refusal.position = position_at(error.span)
        raise refusal from None


def _hint_for(message: str) -> str | None:
    if not message.endswith("is not registered"):
        return None
    if "ascend." in message:
        return "if it is a custom op, load it with --plugin or extend.load_plugin"
    return "load its dialect with --plugin, or give ge-opt --allow-unregistered-dialect"
