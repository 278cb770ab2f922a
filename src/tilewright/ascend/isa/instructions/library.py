"""The high-level APIs. On the chip each is a run of instructions; here it is one step.

Their costs are assumed. Results are rounded once from float64, except where the documented
formula loses accuracy that a kernel's author should see.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT
from tilewright.ascend.isa.instructions import bit_shadows
from tilewright.ascend.isa.instructions.arithmetic import Elementwise
from tilewright.ascend.isa.instructions.base import (
    BYTES,
    REALS,
    WORDS,
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Unwritten,
    Work,
    either,
    everywhere,
    int16,
    uint8,
    uint16,
    within,
)
from tilewright.ascend.isa.instructions.lanes import repeats, vector_work
from tilewright.ascend.isa.instructions.routines import ROUTINE_CYCLES
from tilewright.ascend.isa.operands import View
from tilewright.ir import meanings
from tilewright.ir.dtypes import Array, DType, bfloat16, float32

_reals = {"910B": REALS}
_TANH_LIMIT = 8.8  # tanh is all but 1 from here on, and the exponential stays finite


# The documentation lets few routines work in place. Of the others, these read a source again
# after they have written dst, and so go wrong.
_OVERLAPS = {
    **dict.fromkeys(("FasterGelu", "FasterGeluV2", "Gelu"), Overlap.IN_PLACE),
    **dict.fromkeys(("Log", "Log2", "Log10", "Round", "Trunc"), Overlap.IN_PLACE),
    **dict.fromkeys(
        ("Acos", "Asin", "Atan", "Fmod", "Sign", "Silu", "Swish", "Tan"), Overlap.NEVER
    ),
}
_LIMITED = ("Acosh", "Asinh", "Cos", "Sin", "Tan")  # documented only up to _LARGEST_INPUT
_LARGEST_INPUT = 65504


@dataclass(frozen=True, eq=False, repr=False)
class _LimitedRoutine(Elementwise):
    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, count = args
        values, unwritten = memory.read(src, within("the count", count, 2**31 - 1))
        large = np.isfinite(values) & (np.abs(values) > _LARGEST_INPUT)
        if (found := values[large if unwritten is None else large & (unwritten == 0)]).size:
            problem = f"{self.name} is given {found[0]}, for which its result is not valid"
            fix = f"bring the values within ±{_LARGEST_INPUT} first"
            memory.report("bad-argument", problem, fix, src)
        memory.write(dst, count, self.meaning(values), either(unwritten))


def _routine(
    name: str,
    function: Callable[..., Any],
    operands: str = "src: LocalTensor",
    dtypes: tuple[DType, ...] = REALS,
) -> None:
    def meaning(*values: Any) -> Array:
        exact = function(*(np.asarray(value, np.float64) for value in values))
        return np.asarray(exact).astype(values[0].dtype)

    (_LimitedRoutine if name in _LIMITED else Elementwise)(
        name,
        f"dst: LocalTensor, {operands}, count: integer",
        everywhere(*REALS) if name == "Floor" else {"910B": dtypes},
        meaning,
        ROUTINE_CYCLES,
        overlap=_OVERLAPS.get(name, Overlap.DISCOURAGED),
        needs_scratch=name not in ("Log", "Log10", "Silu"),
        has_steps=name != "Log",
    )


def _swish(x: Array, beta: Any = 1.0) -> Any:
    return x / (1 + np.exp(-beta * x))


def _tanh(x: Array) -> Any:
    e = np.exp(2 * np.clip(x, -_TANH_LIMIT, _TANH_LIMIT).astype(np.float32))
    return (e - 1) / (e + 1)


def _gelu(x: Array) -> Any:
    return x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x**3)))


def _faster_gelu_v2(x: Array) -> Any:
    parabola = 0.5 - 0.1444 * (np.minimum(np.abs(0.7071 * x), 1.769) - 1.769) ** 2
    return x * (np.sign(x) * parabola + 0.5)


def _is_pole(x: Array) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _log_gamma(x: Array) -> Any:
    return np.vectorize(math.lgamma, otypes=[float])(np.where(_is_pole(x), np.inf, x))


def _digamma(x: Array) -> Any:
    """Reflects a negative x, steps up to where the asymptotic series is exact, and sums that."""
    start = np.where(x < 0, 1 - x, x)
    z = start + 10
    series = np.log(z) - 0.5 / z - np.polyval([-1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], z**-2)
    result = series - sum(1 / (start + step) for step in range(10))
    reflected = np.where(_is_pole(x), np.nan, result - np.pi / np.tan(np.pi * (x % 1)))
    return np.where(x < 0, reflected, result)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Digamma": _digamma,
    "Erf": meanings.erf,
    "Erfc": lambda x: 1 - meanings.erf(x),
    "FasterGelu": lambda x: _swish(x, 1.702),
    "FasterGeluV2": _faster_gelu_v2,
    "Floor": np.floor,
    "Frac": lambda x: x - np.trunc(x),
    "Gelu": _gelu,
    "Lgamma": _log_gamma,
    "Log": np.log,
    "Log10": np.log10,
    "Log2": np.log2,
    "Round": np.rint,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": lambda x: (x > 0) * 1.0 - (x < 0),
    "Silu": _swish,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Tan": np.tan,
    "Tanh": _tanh,
    "Trunc": np.trunc,
}
for _name, _function in _FUNCTIONS.items():
    _routine(_name, _function)

_TWO = "src0: LocalTensor, src1: LocalTensor"
_routine("Fmod", np.fmod, _TWO)
_routine("GeGLU", lambda a, b: a * _gelu(b), _TWO)
_routine("ReGlu", lambda a, b: a * np.maximum(b, 0), _TWO, (*REALS, bfloat16))
_routine("Swish", _swish, "src: LocalTensor, beta: number")
_routine("SwiGLU", lambda a, b, beta: a * _swish(b, beta), f"{_TWO}, beta: number")
Xor = Elementwise(
    "Xor",
    f"dst: LocalTensor, {_TWO}, count: integer",
    {"910B": (int16, uint16)},
    np.bitwise_xor,
    (4, 4),
    bitwise=bit_shadows.of_any,
    overlap=Overlap.DISCOURAGED,
)


@dataclass(frozen=True, eq=False, repr=False)
class _Scratch(Instruction):
    """A routine's use of its `tmp`: of at least one repeat, which holds no data afterwards."""

    def work(self, *args: Any) -> Work:
        return vector_work(1)

    def run(self, memory: Memory, *args: Any) -> None:
        memory.write(args[0], REPEAT, 0xFF, np.ones(1, bool))


@dataclass(frozen=True, eq=False, repr=False)
class _OverRows(Instruction):
    """A routine over a matrix, whose number of rows and of columns follow dst and src."""

    def work(self, *args: Any) -> Work:
        size = args[0].dtype.itemsize
        return vector_work(repeats(args[2] * args[3], size), ROUTINE_CYCLES[size > 2])

    def check_pitch(self, memory: Memory, src: View, rows: int, pitch: int) -> None:
        if rows > 1 and (size := pitch * src.dtype.itemsize) % BLOCK:
            problem = f"the rows of {self.name} have {size} bytes, so some start inside a block"
            memory.report(
                "misaligned", problem, f"pad each row to a multiple of {BLOCK} bytes", src
            )

    def read_rows(
        self, memory: Memory, src: View, rows: int, pitch: int, used: int, axis: int = 1
    ) -> tuple[Array, Array, Unwritten]:
        """The places and values of each row's first `used` elements, and their taint by `axis`."""
        within("the number of elements", rows * pitch, memory.chip.ub_bytes)
        self.check_pitch(memory, src, rows, pitch)
        columns = within("the length of a row", used, pitch, "pad each row to at least its length")
        where = np.arange(rows)[:, None] * pitch + np.arange(columns)
        values, unwritten = memory.read(src, where)
        tainted: Any = None if unwritten is None else unwritten.any(axis, keepdims=True)
        return where, values.astype(np.float64), tainted


@dataclass(frozen=True, eq=False, repr=False)
class _AxisReduce(_OverRows):
    reduce: Callable[..., Any]
    reduces = True

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, rows, pitch, used = args[:5]
        axis = args[5] if len(args) > 5 else 1
        _, values, tainted = self.read_rows(memory, src, rows, pitch, used, axis)
        if values.size:
            results = self.reduce(values, axis)
            memory.write(dst, results.size, results, None if tainted is None else tainted.ravel())


@dataclass(frozen=True, eq=False, repr=False)
class _CumSum(_OverRows):
    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, rows, columns, along_rows = args
        count = within("the number of elements", rows * columns, memory.chip.ub_bytes)
        self.check_pitch(memory, src, rows, columns)
        values, unwritten = memory.read(src, count)
        # As documented, line by line, so that rounding errors add up as on the chip.
        sums = values.reshape(rows, columns).cumsum(along_rows, float32)
        if unwritten is not None:
            unwritten = np.logical_or.accumulate(unwritten.reshape(sums.shape), along_rows).ravel()
        memory.write(dst, count, sums.ravel(), unwritten)


@dataclass(frozen=True, eq=False, repr=False)
class _Broadcast(_OverRows):
    def overlap_for(self, *args: Any) -> Overlap:
        """A row that is repeated from its own place is overwritten only by itself."""
        dst, src, _, columns, _, source_columns = args
        return (
            Overlap.KEEPS
            if (dst.address, columns) == (src.address, source_columns)
            else self.overlap
        )

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, *sizes = args
        target, source = tuple(sizes[:2]), tuple(sizes[2:])
        count = within("the number of elements", target[0] * target[1], memory.chip.ub_bytes)
        if any(size not in (1, wanted) for size, wanted in zip(source, target, strict=True)):
            raise Refusal(f"{source} does not broadcast to {target}", "stretch axes of size 1 only")

        if source[0] == 1 < source[1]:  # a row is repeated in whole blocks
            self.check_pitch(memory, src, target[0], source[1])

        def spread(elements: Any) -> Any:
            return np.broadcast_to(elements.reshape(source), target).flatten()

        values, unwritten = memory.read(src, source[0] * source[1])
        memory.write(dst, count, spread(values), None if unwritten is None else spread(unwritten))


_MATRIX = "dst: LocalTensor, src: LocalTensor, rows: integer, columns: integer"
LibraryScratch = _Scratch("LibraryScratch", "tmp: LocalTensor", everywhere(uint8))
_AXIS = f"{_MATRIX}, used: integer, axis: integer?"
Sum = _AxisReduce("Sum", _AXIS, _reals, np.sum)
Mean = _AxisReduce("Mean", _AXIS, _reals, np.mean)
AxisMax = _AxisReduce("AxisMax", _AXIS, _reals, np.max)
AxisMin = _AxisReduce("AxisMin", _AXIS, _reals, np.min)
AxisProd = _AxisReduce("AxisProd", _AXIS, {"910B": (float32,)}, np.prod)
AxisAny = _AxisReduce("AxisAny", _AXIS, {"910B": (uint8, float32)}, np.max)  # of zeros and ones
AxisAll = _AxisReduce("AxisAll", _AXIS, {"910B": (uint8, float32)}, np.min)
CumSum = _CumSum("CumSum", f"{_MATRIX}, isLastAxis: integer", _reals)
Broadcast = _Broadcast(
    "Broadcast",
    f"{_MATRIX}, srcRows: integer, srcColumns: integer",
    {"910B": (*WORDS, *BYTES)},
    overlap=Overlap.NEVER,
)
