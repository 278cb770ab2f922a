"""Terms that build nodes: how the op table's derivatives and decompositions become graphs.

A `Symbol` wraps a node, and each operator or method called on it makes a new one with
`simplify.make`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, constant
from tilewright.ir.simplify import ONE, make
from tilewright.ir.term import Group, Operand, Term


class Symbol(Term):
    """A node with operators. `finish` may replace each new node, as decomposition does."""

    def __init__(
        self, node: Node, finish: Callable[[Node], Node] | None = None, hint: DType | None = None
    ) -> None:
        self.node, self._finish = node, finish
        # The dtype of `condition.where(1, 0)`: that of the values which were compared.
        self._hint = hint if node.is_condition else node.dtype

    def derive(self, node: Node) -> Symbol:
        return Symbol(
            node if self._finish is None else self._finish(node), self._finish, self._hint
        )

    def apply(self, name: str, *operands: Operand) -> Symbol:
        op = Op[name.upper()]
        args = [node_of(operand) for operand in operands]
        if op is Op.WHERE and self.node.is_condition and args[1].dtype is args[2].dtype is None:
            args[1] = constant(args[1].value, self._hint or dtypes.float32)
        return self.derive(make(op, *args))

    def convert(self, name: str, dtype: DType) -> Symbol:
        return self.derive(make(Op[name.upper()], self.node, value=dtype.name))

    @property
    def dtype(self) -> DType:
        assert self.node.dtype is not None
        return self.node.dtype

    @property
    def known(self) -> float | None:
        return self.node.value if self.node.op is Op.CONSTANT else None

    @property
    def is_unsigned(self) -> bool:
        return self.node.op in (Op.ABS, Op.EXP) or (self.known or 0) > 0


def node_of(operand: Any) -> Node:
    return operand.node if isinstance(operand, Symbol) else constant(operand)


class SymbolGroup(Group):
    def __init__(self, axes: Node, keepdim: Node) -> None:
        self._axes, self._keepdim = axes, keepdim

    def reduce(self, name: str, terms: Term, keepdim: bool = False) -> Term:
        assert isinstance(terms, Symbol)
        keeps = ONE if keepdim else self._keepdim
        return terms.derive(make(Op[name.upper()], terms.node, self._axes, keeps))
