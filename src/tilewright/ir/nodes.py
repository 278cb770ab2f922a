"""Expression nodes. They are interned, so equal subexpressions are one object.

Tracing gives nodes with no dtype. `typing` rebuilds them for a call's dtypes, and from then on
each value has one, and the operands of an operation agree. Axes, keepdim, the selector of a switch,
the sizes of a view and the tensor that a SIZE measures are settings, not values, and stay without.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.ops import ANY_NUMBER, Movement, Reduction, Rule
from tilewright.ir.ops import Op as Op

ROUNDINGS = frozenset(op for op in Op if op.row.rule is Rule.ROUNDING)
REDUCTIONS = frozenset(op for op in Op if isinstance(op.row, Reduction))
NORMS = frozenset({Op.NORM, Op.NORM_SCALE, Op.NORM_SCALED})
MOVEMENTS = frozenset(op for op in Op if isinstance(op.row, Movement))
INDEX_RESULTS = frozenset({Op.ARGMAX, Op.ARGMIN, Op.CUMARGMAX, Op.CUMARGMIN, Op.ARGSORT})
CONVERSIONS = frozenset({Op.CAST, Op.REINTERPRET})


class Axes(NamedTuple):
    """A set of axes that holds for any rank: `dims`, or every axis but those."""

    dims: tuple[int, ...]
    complement: bool = False


ALL_AXES = Axes((), complement=True)


class Cases(NamedTuple):
    """The keys of a switch: an integer code each, and a name ("" where it has none)."""

    codes: tuple[int, ...]
    names: tuple[str, ...]
    has_default: bool


class Node:
    """One immutable operation. Build it with `simplify.make`; compare it with `is`."""

    __slots__ = ("__weakref__", "args", "dtype", "op", "uniform", "value")
    op: Op
    args: tuple[Node, ...]
    value: Any
    dtype: DType | None
    uniform: bool  # depends on no tensor's values, so it is one number for the whole call

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("nodes are immutable")

    @property
    def is_condition(self) -> bool:
        return self.dtype is not None and self.dtype.kind == "b"

    @property
    def operands(self) -> tuple[Node, ...]:
        """The arguments that are values, and not settings."""
        return tuple(self.args[place] for place in operand_places(self.op, len(self.args)))

    def __repr__(self) -> str:
        return f"<{self.op.name.lower()}{'' if self.value is None else f' {self.value}'}>"


def operand_places(op: Op, count: int) -> list[int]:
    """Which of an operation's `count` arguments are values."""
    if op in REDUCTIONS:
        return [0, *range(3, count)]
    if op in MOVEMENTS:
        return list(range(count if op.row.arity == ANY_NUMBER else op.row.arity))
    if op is Op.SIZE:
        return []
    if op is Op.UNSQUEEZE:
        return [0, 1]
    return list(range(1 if op is Op.SWITCH else 0, count))


def moved_rank(node: Node) -> int:
    """The rank of a movement node's result."""
    if node.op in (Op.ARANGE, Op.RESHAPE, Op.EXPAND):
        return len(node.args) - node.op.row.arity
    return int(node.value.rank) + (node.op is Op.UNFOLD)


def has_movement(roots: Iterable[Node]) -> bool:
    """Whether the graph must be placed before a target can take it; see `placing`."""
    return any(node.op in MOVEMENTS or node.op is Op.SIZE for node in walk(roots))


_interned: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()
_intern_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
    os.register_at_fork(
        before=_intern_lock.acquire,
        after_in_parent=_intern_lock.release,
        after_in_child=_intern_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


def intern(
    op: Op, args: tuple[Node, ...] = (), value: Any = None, dtype: DType | None = None
) -> Node:
    """The one node with these fields, not simplified. An operation's dtype follows from `args`."""
    if args:
        dtype = _result_dtype(op, args, value)
    # Equal keys must mean equal nodes. repr tells 0.0 from -0.0, and 1.0 from 1 and True; and
    # `dtype is None` is there because NumPy's float64 compares equal to None.
    key = (op, args, repr(value), dtype is None, dtype)
    with _intern_lock:
        node = _interned.get(key)
        if node is None:
            node = _interned[key] = Node()
            is_tensor = op is Op.INPUT or op in MOVEMENTS
            uniform = op is Op.SIZE or (not is_tensor and all(arg.uniform for arg in args))
            fields = {"op": op, "args": args, "value": value, "dtype": dtype, "uniform": uniform}
            for field, content in fields.items():
                object.__setattr__(node, field, content)
        return node


def _result_dtype(op: Op, args: tuple[Node, ...], value: Any) -> DType | None:
    if op in (Op.SIZE, Op.ARANGE):  # they have no operand, so typing names their dtype
        return dtypes.parse_dtype(value.option) if value.option else None
    dtype = args[1 if op in (Op.WHERE, Op.SWITCH) else 0].dtype
    if dtype is None:
        return None
    if op in INDEX_RESULTS:
        return dtypes.int64
    if op in CONVERSIONS:
        return dtypes.parse_dtype(value)
    return dtypes.bool_ if op.row.rule in (Rule.COMPARISON, Rule.PREDICATE) else dtype


def constant(value: float, dtype: DType | None = None) -> Node:
    """An integer wraps into `dtype`. A float keeps all its digits until a target rounds it."""
    if dtypes.is_float(dtype):
        value = float(value)
    elif dtype is not None:
        value = np.int64(value).astype(dtype).item()
    return intern(Op.CONSTANT, value=value, dtype=dtype)


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node under `roots`, arguments first. Nodes where `stop` holds count as leaves."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, expanded = pending.pop()
        if node in order:
            continue
        if expanded or (stop is not None and stop(node)):
            order[node] = None
        else:
            pending.append((node, True))
            pending.extend((arg, False) for arg in reversed(node.args))
    return list(order)


def listing(roots: Iterable[Node]) -> str:
    """The nodes as text, one a line. Equal graphs give equal text in every process."""
    roots = list(roots)
    names: dict[Node, str] = {}
    lines = []
    for node in walk(roots):
        names[node] = f"%{len(names)}"
        parts = [names[arg] for arg in node.args]
        if node.value is not None:
            parts.append(repr(node.value))
        typed = "" if node.dtype is None else f": {node.dtype.name}"
        lines.append(f"{names[node]}{typed} = {node.op.name.lower()} {', '.join(parts)}")
    return "\n".join([*lines, "return " + ", ".join(names[root] for root in roots)])
