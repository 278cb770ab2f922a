"""`Expr`: the stand-in for a tensor or an attribute while a formula is traced.

Its operators record nodes. Where Python needs a real value (`if`, `range`, `len`), a size or an
attribute asks the recorder for its value in this call, and a tensor raises an error that names the
`lang` function to use instead.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tilewright.errors import FormulaError
from tilewright.ir.attributes import frozen, is_int64
from tilewright.ir.dtypes import DType
from tilewright.ir.graph import value_of
from tilewright.ir.movement import shape_of
from tilewright.ir.nodes import Node, Op, constant, walk
from tilewright.ir.shapes import check_rank
from tilewright.ir.simplify import make
from tilewright.lang import recorder
from tilewright.lang.subscripts import subscript

_USE_SWITCH = "branch on an attribute with lang.switch(attribute, {value: result, ...})"
_NO_NUMBER = (
    "Python needs a plain number here, but this value is known only when the operator runs",
    "use the lang function, such as lang.exp for math.exp and lang.floor for int",
)
_NO_ELEMENTS = (
    "a formula cannot loop over or count elements",
    "use lang.sum, mean, max or min; use x.shape for a size, and tw.foreach for lists",
)


def as_number(value: object) -> Node:
    """`value` as a node. A Python number keeps its type, which has a say in promotion."""
    if isinstance(value, Expr):
        node = value.node
        if node.op is Op.AXES or (node.op is Op.SWITCH and node.args[1].op is Op.AXES):
            raise FormulaError("axes are used as a number", "pass them as a reduction's dim")
        return node
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool):
        return constant(value)
    if isinstance(value, numbers.Real):
        return constant(operator.index(value) if is_int64(value) else float(value))  # type: ignore[arg-type]
    if hasattr(value, "shape"):
        raise FormulaError(
            "the formula uses an array from outside", "make it a positional parameter"
        )
    fix = _USE_SWITCH if isinstance(value, str) else "use parameters, numbers and lang functions"
    raise FormulaError(f"{value!r} is used where a number is needed", fix)


def record(op: Op, *args: Node, value: Any = None) -> Expr:
    return noted(make(op, *args, value=value))


def noted(node: Node) -> Expr:
    """`node` as an `Expr`, with the author's line noted for error messages."""
    if (active := recorder.active.get()) is not None:
        active.note(node)
    return Expr(node)


def apply(op: Op, *operands: object) -> Expr:
    return record(op, *map(as_number, operands))


def python_value(expr: Expr, problem: str, fix: str) -> Any:
    """What `expr` is in the call at hand, unless it depends on a tensor or a float attribute."""
    if not expr.node.uniform:
        raise FormulaError(problem, fix)
    if recorder.active.get() is None and all(n.op is not Op.ATTRIBUTE for n in walk([expr.node])):
        return value_of(expr.node, {})
    return recorder.current("an attribute").python_value(expr.node, FormulaError(problem, fix))


def _pair(op: Op) -> tuple[Callable[[Expr, Operand], Expr], Callable[[Expr, Operand], Expr]]:
    """An operator method and its reflection."""
    return lambda self, other: apply(op, self, other), lambda self, other: apply(op, other, self)


def _in_python(function: Callable[..., Any], problem: str, fix: str) -> Callable[..., Any]:
    """A method that Python needs a real answer from."""
    return lambda self, *more: function(python_value(self, problem, fix), *more)


def _refuse(problem: str, fix: str) -> Callable[..., NoReturn]:
    def method(*args: object, **kwargs: object) -> NoReturn:
        raise FormulaError(problem, fix)

    return method


class Expr:
    """A value inside a formula. Arithmetic on it is recorded, not computed.

    It has Python's operators, `x[...]`, `shape`, `ndim` and `dtype`.
    """

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node

    def __repr__(self) -> str:
        return f"Expr({self.node!r})"

    __add__, __radd__ = _pair(Op.ADD)
    __sub__, __rsub__ = _pair(Op.SUB)
    __mul__, __rmul__ = _pair(Op.MUL)
    __truediv__, __rtruediv__ = _pair(Op.DIV)
    __pow__, __rpow__ = _pair(Op.POW)
    __lt__, __gt__ = _pair(Op.LT)
    __le__, __ge__ = _pair(Op.LE)
    __floordiv__, __rfloordiv__ = _pair(Op.FLOOR_DIVIDE)
    __mod__, __rmod__ = _pair(Op.REMAINDER)
    __and__, __rand__ = _pair(Op.AND)
    __or__, __ror__ = _pair(Op.OR)
    __xor__, __rxor__ = _pair(Op.XOR)
    __lshift__, __rlshift__ = _pair(Op.LEFT_SHIFT)
    __rshift__, __rrshift__ = _pair(Op.RIGHT_SHIFT)

    @property
    def dtype(self) -> DType:
        """A NumPy dtype. A formula that reads one is traced for each combination of dtypes."""
        return recorder.current("x.dtype").type_of(as_number(self)).dtype

    @property
    def ndim(self) -> int:
        """A formula that reads a rank or a shape is traced for each combination of ranks."""
        return 0 if self.node.uniform else recorder.current("x.ndim").rank_of(self.node)

    @property
    def shape(self) -> tuple[Expr, ...]:
        """The sizes are run-time values, unless Python needs one, as in `range(x.shape[0])`."""
        return tuple(Expr(size.node) for size in shape_of(self.node, self.ndim))

    def __getitem__(self, key: Any) -> Any:
        if self.node.uniform:  # an attribute that is a list or a string
            return python_value(self, "a number is indexed", "index a tensor")[key]
        parts = list(map(_subscript, key if isinstance(key, tuple) else [key]))
        index_rank = max((Expr(part).ndim for part in parts if isinstance(part, Node)), default=0)
        found = noted(subscript(self.node, self.ndim, parts, index_rank))
        check_rank("a value in the formula", (1,) * found.ndim)
        return found

    def __eq__(self, other: object) -> Any:
        if other is None or isinstance(other, str | list | tuple | np.dtype):
            problem = f"a value is compared with {other!r}"
            return python_value(self, problem, _USE_SWITCH) == frozen("the value", other)
        return apply(Op.EQ, self, other)

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, Expr) else not equal

    def __invert__(self) -> Expr:
        return apply(Op.NOT, self)

    def __neg__(self) -> Expr:
        return apply(Op.NEG, self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return apply(Op.ABS, self)

    def __bool__(self) -> bool:
        if self.node.uniform:
            problem = "Python needs the truth of an attribute here, but one trace serves all floats"
            return bool(python_value(self, problem, "use lang.where(condition, a, b)"))
        raise FormulaError(
            "Python needs the truth of a tensor here (if, while, and, or, not, min or max)",
            "use lang.where(condition, a, b); combine conditions with &, | and ~; "
            "use lang.minimum and lang.maximum",
        )

    __index__ = _in_python(operator.index, *_NO_NUMBER)
    __int__ = __trunc__ = _in_python(int, *_NO_NUMBER)
    __float__ = _in_python(float, *_NO_NUMBER)
    __round__ = _in_python(round, *_NO_NUMBER)
    __floor__ = _in_python(math.floor, *_NO_NUMBER)
    __ceil__ = _in_python(math.ceil, *_NO_NUMBER)
    __hash__ = _in_python(hash, "a traced value is used as a key", _USE_SWITCH)
    __len__ = _in_python(len, *_NO_ELEMENTS)
    __contains__ = _in_python(operator.contains, *_NO_ELEMENTS)
    __setitem__ = _refuse(
        "a formula cannot assign to elements", "use lang.where, lang.cat or lang.scatter"
    )

    def __iter__(self) -> Iterator[Any]:
        yield from python_value(self, *_NO_ELEMENTS)

    def __getattr__(self, name: str) -> Any:
        """A string attribute has its methods, as in `mode.lower()`."""
        if not name.startswith("_") and hasattr(str, name) and self.node.op is Op.ATTRIBUTE:
            return getattr(python_value(self, f"a number has no .{name}", "pass a string"), name)
        raise AttributeError(f"a traced value has no .{name}", name=name, obj=self)

    __matmul__ = __rmatmul__ = _refuse(
        "a formula cannot multiply matrices", "for a dot product use lang.sum(a * b, dim)"
    )
    __array__ = __array_function__ = _refuse(
        "a NumPy function is called on a traced value", "use the lang function instead"
    )
    __torch_function__ = classmethod(
        _refuse(
            "a PyTorch function is called on a traced value",
            "use the lang function instead, or make the operator with tw.from_torch",
        )
    )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # A NumPy scalar on the left of an operator arrives here.
        reflected = _REFLECTED.get(ufunc)
        if reflected and method == "__call__" and not options and operands[1] is self:
            return getattr(self, reflected)(operands[0])
        raise FormulaError(
            f"numpy.{ufunc.__name__} is called on a traced value",
            "use Python's operators and the lang functions, such as lang.exp for numpy.exp",
        )


def _subscript(part: Any) -> Any:
    """A part of a key as `subscript` takes it."""
    if isinstance(part, slice):
        return slice(*map(_subscript, (part.start, part.stop, part.step)))
    if part is None or part is ...:
        return part
    if isinstance(part, numbers.Integral) and not isinstance(part, bool):
        return int(part)
    if isinstance(part, Expr) and (part.node.uniform or not _is_mask(part)):
        return part.node
    given = "a mask" if isinstance(part, Expr) else repr(part)
    raise FormulaError(
        f"{given} is used as an index",
        "use integers, slices, None, ... or an integer tensor; for a mask use lang.where",
    )


def _is_mask(index: Expr) -> bool:
    return recorder.current("an index").own_type(index.node).dtype.kind == "b"


Operand: TypeAlias = Expr | float

_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}
