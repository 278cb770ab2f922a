"""Expression nodes. They are interned, so equal subexpressions are one object."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple
from weakref import WeakValueDictionary


class Op(Enum):
    # Leaves. `value` holds a name, a float (a bool for a condition), or an `Axes`.
    INPUT = auto()
    ATTRIBUTE = auto()
    CONSTANT = auto()
    AXES = auto()

    NEG = auto()
    ABS = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SQRT = auto()
    TANH = auto()
    ERF = auto()
    RINT = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND_AWAY = auto()

    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    POW = auto()
    MINIMUM = auto()
    MAXIMUM = auto()

    LT = auto()
    LE = auto()
    EQ = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    WHERE = auto()

    SWITCH = auto()  # (attribute, one arm per case, [default]); `value` is a `Cases`

    # Reductions take (operand, axes, keepdim); the norms add (p, bias).
    SUM = auto()
    MEAN = auto()
    MAX = auto()
    MIN = auto()
    NORM = auto()

    # Only gradients have these; `fitting` removes FIT once shapes are known.
    FIT = auto()  # (value, model): summed and broadcast to the model's shape
    UNSQUEEZE = auto()  # (value, model, axes, keepdim): a reduction's axes put back, as length 1
    MARK = auto()  # a result with its named gradient; only in `Graph.marked`

    # Only `split_norms` makes these. NORM = NORM_SCALE * NORM_SCALED.
    NORM_SCALE = auto()
    NORM_SCALED = auto()
    UNSCALE = auto()  # a division whose divisor is nearly always 1


ROUNDINGS = frozenset({Op.RINT, Op.FLOOR, Op.CEIL, Op.TRUNC, Op.ROUND_AWAY})
CONDITIONS = frozenset({Op.LT, Op.LE, Op.EQ, Op.AND, Op.OR, Op.NOT})
NORMS = frozenset({Op.NORM, Op.NORM_SCALE, Op.NORM_SCALED})
REDUCTIONS = NORMS | {Op.SUM, Op.MEAN, Op.MAX, Op.MIN}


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

    __slots__ = ("__weakref__", "args", "op", "uniform", "value")
    op: Op
    args: tuple[Node, ...]
    value: Any
    uniform: bool  # depends on no tensor, so it is one number for the whole call

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("nodes are immutable")

    @property
    def is_condition(self) -> bool:
        return self.op in CONDITIONS or (self.op is Op.CONSTANT and isinstance(self.value, bool))

    @property
    def operands(self) -> tuple[Node, ...]:
        """The arguments that carry numbers: all but a reduction's axes and keepdim."""
        return self.args[:1] + self.args[3:] if self.op in REDUCTIONS else self.args

    def __repr__(self) -> str:
        return f"<{self.op.name.lower()}{'' if self.value is None else f' {self.value}'}>"


_interned: WeakValueDictionary[tuple[Op, tuple[Node, ...], str], Node] = WeakValueDictionary()
_intern_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
    os.register_at_fork(
        before=_intern_lock.acquire,
        after_in_parent=_intern_lock.release,
        after_in_child=_intern_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


def intern(op: Op, args: tuple[Node, ...] = (), value: Any = None) -> Node:
    key = (op, args, repr(value))  # repr tells 0.0 from -0.0 and 1.0 from True
    with _intern_lock:
        node = _interned.get(key)
        if node is None:
            node = _interned[key] = Node()
            uniform = op is not Op.INPUT and all(arg.uniform for arg in args)
            for field, content in (
                ("op", op),
                ("args", args),
                ("value", value),
                ("uniform", uniform),
            ):
                object.__setattr__(node, field, content)
        return node


def constant(value: float | bool) -> Node:
    return intern(Op.CONSTANT, value=value if isinstance(value, bool) else float(value))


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
        parts = [names[arg] for arg in node.args] + [repr(node.value)] * (node.value is not None)
        lines.append(f"{names[node]} = {node.op.name.lower()} {', '.join(parts)}")
    return "\n".join([*lines, "return " + ", ".join(names[root] for root in roots)])
