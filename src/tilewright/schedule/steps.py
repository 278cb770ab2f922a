"""What is left of a graph once its views are folded: steps that read and write windows.

Windows are named by their number in `Folded.windows`. A step needs all before it to have ended.
"""

import itertools
from typing import Any, NamedTuple, TypeAlias

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op
from tilewright.schedule.windows import Window

# The elementwise operation behind each way in which a scatter combines.
SCATTER_OPS = {"sum": Op.ADD, "prod": Op.MUL, "amax": Op.MAXIMUM, "amin": Op.MINIMUM}


def computed_in(dtype: DType) -> DType:
    """The dtype in which a step works on an operand of this one."""
    return dtypes.arithmetic_dtype(dtype) if dtypes.is_float(dtype) else dtype


def _windows_of(step: "Scan | Sort") -> tuple[int, ...]:
    return tuple(each for each in (step.source, step.values, step.indices) if each is not None)


class Fused(NamedTuple):
    """Elementwise work and reductions, which `stages` cuts as it does a whole formula.

    An INPUT's value is the number of a window. Each root has the shape of the window that it goes
    to; one that would be smaller ends in a FIT. TAKE(input, index) reads an indexed window, and
    must stay inside it whatever the index is.
    """

    roots: dict[int, Node]  # by the window that each goes to


class Scan(NamedTuple):
    """A running sum, maximum or minimum. The source of a sum may be narrower than `values`."""

    op: Op  # CUMSUM, CUMARGMAX or CUMARGMIN
    axis: int
    source: int
    values: int | None  # None if nothing needs them
    indices: int | None

    @property
    def windows(self) -> tuple[int, ...]:
        return _windows_of(self)

    def start(self, source: DType) -> tuple[DType, float]:
        """The dtype of the running value on the CPU and CUDA, and its value before a line."""
        if self.op is Op.CUMSUM:
            return dtypes.float64 if dtypes.is_float(source) else dtypes.int64, 0
        monoid = (Op.MAX if self.op is Op.CUMARGMAX else Op.MIN).row.monoid
        assert monoid is not None
        return computed_in(source), monoid.identity(computed_in(source))


class Sort(NamedTuple):
    """A stable sort of each line. Results that are shorter than the line take its start: top-k."""

    descending: bool
    axis: int
    source: int
    values: int | None
    indices: int | None

    @property
    def windows(self) -> tuple[int, ...]:
        return _windows_of(self)


class Scatter(NamedTuple):
    """Updates `target` in place, in the order of the axis. The source may be a 16-bit float."""

    combine: str | None  # a key of `movement_meanings.COMBINERS`, or None to replace
    axis: int
    source: int
    positions: int  # int32 or int64, in the shape of the source
    target: int

    @property
    def windows(self) -> tuple[int, ...]:
        return self.source, self.positions, self.target


Step: TypeAlias = Fused | Scan | Sort | Scatter


def renumbered(step: Scan | Sort | Scatter) -> Scan | Sort | Scatter:
    """With axis 0 and its windows numbered from 0, so that like steps are equal and share a kernel.

    Each kind of step has one setting, its axis, and then its windows.
    """
    numbers = itertools.count()
    windows: list[Any] = [None if each is None else next(numbers) for each in step[2:]]
    setting: Any = step[0]
    return type(step)(setting, 0, *windows)


class Folded(NamedTuple):
    """Tensors are numbered as in `stages`: inputs, results, temporaries.

    The first windows are the whole inputs and results, and have their numbers.
    """

    steps: tuple[Step, ...]
    windows: tuple[Window, ...]
    temporaries: dict[int, Window]  # the whole of each, which is dense
