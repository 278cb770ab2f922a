"""What every instruction has: a signature, dtypes per chip, a cost, a meaning and a spelling."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import ml_dtypes
import numpy as np

from tilewright.ascend.isa import operands
from tilewright.ascend.isa.architectures import ARCHITECTURES
from tilewright.ascend.isa.chips import BLOCK, Chip
from tilewright.ascend.isa.costs import VECTOR_START_CYCLES
from tilewright.ascend.isa.operands import HardEvent, Pipe, Space, View
from tilewright.errors import KernelError
from tilewright.ir.dtypes import Array, DType, bfloat16, float16, float32

int8, uint8, int16, uint16, int32, uint32, int64, uint64 = (
    np.dtype(f"{sign}int{bits}") for bits in (8, 16, 32, 64) for sign in ("", "u")
)
REALS: tuple[DType, ...] = (float16, float32)
SIGNED: tuple[DType, ...] = (*REALS, int16, int32)
WORDS: tuple[DType, ...] = (*SIGNED, bfloat16, uint16, uint32)  # every type of 2 or 4 bytes
BYTES: tuple[DType, ...] = (int8, uint8, np.dtype(bool))
LONGS: tuple[DType, ...] = (int64, uint64, np.dtype(np.float64))
INTEGERS: tuple[DType, ...] = (int8, uint8, int16, uint16, int32, uint32, int64, uint64)
NUMBERS: tuple[DType, ...] = (*REALS, bfloat16, *INTEGERS)
e4m3, e5m2, e8m0 = FLOAT8S = tuple(
    np.dtype(getattr(ml_dtypes, f"float8_{name}")) for name in ("e4m3fn", "e5m2", "e8m0fnu")
)
STORABLE: tuple[DType, ...] = (*WORDS, *BYTES, *LONGS, *FLOAT8S)
BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}  # by their number of bytes
_LARGEST = {float16: 65504.0, bfloat16: 255 * 2.0**120}


class Rows(NamedTuple):
    """Runs of elements, `pitch` apart. They are read and written as a matrix."""

    runs: int
    length: int
    pitch: int


Where: TypeAlias = int | Rows | Array  # a view's first so many elements, or those at these indices
# Which elements hold no written data: None for none, else flags, or a mask of each one's bits.
Unwritten: TypeAlias = Array | None


@dataclass
class Registers:
    """What a core's vector unit keeps between instructions. None stands for never set."""

    compare_mask: tuple[Array, ...] | None = None  # its 16 bytes, and their unwritten bits
    total: Any = None  # of the last ReduceSum with a count
    searched: Any = None  # by the last maximum or minimum: its ufunc, elements and lanes
    saturates_halves: bool = False
    saturates_casts: bool = True


class Memory(Protocol):
    """The machine, as an instruction's meaning sees it. Every access is checked."""

    chip: Chip
    registers: Registers

    def read(self, view: View, where: Where, align: int = BLOCK) -> tuple[Array, Unwritten]: ...

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, align: int = BLOCK
    ) -> None: ...

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        align: int = BLOCK,
    ) -> None:
        """Write `function(*operands)`, where each operand is as `read` or `scalar` gave it.

        The function depends on nothing else, so the machine may run it again without `run`.
        """

    def scalar(self, value: Any, dtype: DType) -> tuple[Any, bool]:
        """`value` in `dtype`, and whether it came from unwritten memory."""

    def report(
        self, kind: str, problem: str, fix: str, view: View | None = None, harmless: bool = False
    ) -> None:
        """Add a finding, and go on. `harmless` makes it a warning."""

    def check_select_scratch(self) -> None: ...


class Refusal(Exception):
    """An instruction's arguments break its preconditions."""

    def __init__(self, problem: str, fix: str, tolerated: bool = False) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix
        self.tolerated = tolerated  # then C++ runs all the same, and `run` reports it


class Form(Enum):
    """A shape of C++ declaration that several rows share. Each names a macro of the headers."""

    UNARY = auto()
    BINARY = auto()
    BITWISE = auto()
    WITH_SCALAR = auto()
    FUNCTION = auto()  # of the library: it has no repeat form, and takes scratch memory
    BINARY_FUNCTION = auto()
    PLAIN_FUNCTION = auto()  # without scratch memory


class Overlap(Enum):
    """How an instruction's destination may lie over its sources."""

    IN_PLACE = auto()  # exactly, or not at all
    ANY = auto()  # it has read each element before it overwrites it
    DISCOURAGED = auto()  # not at all by its documentation, though exactly in place works
    POSITIVE = auto()  # likewise, but in place works only while no source is negative
    KEEPS = auto()  # not at all by its documentation, but it leaves the source as it was
    NEVER = auto()


class Barriers(Flag):
    """Where the vendor's code for an API has a PipeBarrier<PIPE_V> of its own."""

    NONE = 0
    BEFORE = auto()  # its first access to an operand
    WITHIN = auto()  # so when it ends, the vector work that came before it is complete
    AFTER = auto()  # its last access


class Work(NamedTuple):
    """What an instruction asks of its pipe. Copies are timed by their bytes."""

    pipe: Pipe
    cycles: float
    moved_bytes: int = 0
    bus_bytes: int = 0
    stores: bool = False  # for threads and scalars, whose pipe does not tell which way bytes go
    conflict_cycles: float = 0  # the part of `cycles` for which two sources contend for a bank


def everywhere(*dtypes: DType) -> dict[str, tuple[DType, ...]]:
    return {"910B": dtypes, "310B": dtypes}


@dataclass(frozen=True, eq=False)
class Instruction:
    """One row of the table. Calling it from a kernel's source records it there."""

    name: str
    signature: str  # "name: kind, ..."; a kind that ends in "?" may be left out
    dtypes: Mapping[str, tuple[DType, ...]]  # by architecture, for those that have it
    cpp: str = field(default="", kw_only=True)
    overlap: Overlap = field(default=Overlap.IN_PLACE, kw_only=True)
    rounds_up: ClassVar[bool] = False  # whether it can only read whole repeats
    reduces: ClassVar[bool] = False  # whether one result depends on many elements of a source

    def __post_init__(self) -> None:
        inherited = {
            name: self.dtypes[each.extends]
            for name, each in ARCHITECTURES.items()
            if each.extends in self.dtypes and name not in self.dtypes
        }
        object.__setattr__(self, "dtypes", {**self.dtypes, **inherited})
        TABLE[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def parameters(self) -> list[tuple[str, str]]:
        pairs = (part.partition(": ") for part in self.signature.split(", ") if part)
        return [(name, kind) for name, _, kind in pairs]

    @property
    def form(self) -> Form | None:
        """From which its C++ declaration and its value test follow. None if they are by hand."""
        return None

    @cached_property
    def ends_in_scalar(self) -> bool:
        """Whether the argument before its count only becomes the last operand of `compute`."""
        return False

    @property
    def spelling(self) -> str:
        """The C++, with a field for each argument and {args} for all that are given."""
        return self.cpp or f"AscendC::{self.name}({{args}})"

    def __call__(self, *args: Any, result: Any = None) -> None:
        """Record a call in the kernel that is being traced. `result` is the variable it sets."""
        record = RECORDER.get(None)
        if record is None:
            raise KernelError(
                f"{self.name} is used outside a kernel",
                "use it in the methods of a Kernel class, and run that with tilewright.simulate",
            )
        record(self, args, result)

    def check(self, chip: Chip, args: tuple[Any, ...]) -> None:
        """Refuse what can be refused without values: kinds of argument, dtypes and the chip."""
        if chip.architecture not in self.dtypes:
            raise Refusal(
                f"chip {chip.name} has no {self.name}",
                "use other instructions there, or leave it out of the kernel's architectures",
            )
        parameters = self.parameters
        usage = f"write {self.name}({', '.join(name for name, _ in parameters)})"
        if (
            not sum(not kind.endswith("?") for _, kind in parameters)
            <= len(args)
            <= len(parameters)
        ):
            raise Refusal(f"{self.name} is given {len(args)} arguments", usage)
        for (name, kind), arg in zip(parameters, args, strict=False):
            if not any(_is_a(arg, option) for option in kind.rstrip("?").split("|")):
                wanted = kind.rstrip("?").replace("|", " or ")
                raise Refusal(f"{name} of {self.name} is {arg!r}, but must be: {wanted}", usage)
        self.check_operands(chip, args)

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        """By default all tensors share one dtype, which the chip has."""
        self.check_dtype(chip, *(arg.dtype for arg in args if hasattr(arg, "space")))

    def check_dtype(self, chip: Chip, *dtypes: DType) -> None:
        if len(set(dtypes)) > 1:
            raise Refusal(
                f"{self.name} is given tensors of {' and '.join(sorted(set(map(str, dtypes))))}",
                "Cast them to one dtype first",
            )
        known = [d for d in self.dtypes[chip.architecture] if chip.bfloat16 or d != bfloat16]
        if dtypes and dtypes[0] not in known:
            raise Refusal(
                f"chip {chip.name} has no {self.name} for {dtypes[0]}",
                f"Cast to {' or '.join(map(str, known))} first",
            )

    def work(self, *args: Any) -> Work:
        raise NotImplementedError

    def work_on(self, chip: Chip, *args: Any) -> Work:
        """`work`, which describes the default chip, as it is on `chip`."""
        work, more = self.work(*args), chip.timing.vector_start_cycles - VECTOR_START_CYCLES
        return Work(Pipe.V, work.cycles + more) if more and work.pipe is Pipe.V else work

    def run(self, memory: Memory, *args: Any) -> Any:
        raise NotImplementedError

    def flags_after(self, chip: Chip, *args: Any) -> tuple[HardEvent, ...]:
        """The flags that the vendor's routine sets and waits for before it returns."""
        return ()

    def barriers(self, chip: Chip, *args: Any) -> Barriers:
        return Barriers.NONE

    def overlap_for(self, *args: Any) -> Overlap:
        return self.overlap


TABLE: dict[str, Instruction] = {}
# Set while a kernel is traced, so that the table need not know what a tile program is.
RECORDER: ContextVar[Callable[[Instruction, tuple[Any, ...], Any], None]] = ContextVar("recorder")

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def _is_a(arg: Any, kind: str) -> bool:
    if kind in ("number", "integer"):
        is_symbolic = getattr(arg, "kind", None) in (int, float, bool) and hasattr(arg, "op")
        return is_symbolic or (isinstance(arg, _NUMBERS) and not isinstance(arg, Enum))
    if kind == "dtype":
        return isinstance(arg, np.dtype)
    if kind in ("LocalTensor", "GlobalTensor"):
        return getattr(arg, "space", None) is Space(kind)
    if hasattr(operands, kind):
        return isinstance(arg, getattr(operands, kind))
    return kind in getattr(arg, "kinds", ()) and bool(arg.name)  # a queue or buffer, kept in self


def within(
    name: str, value: int, limit: int, fix: str = "split the work into several calls"
) -> int:
    """`value`, which the hardware keeps in a field that holds at most `limit`."""
    if not 0 <= value <= limit:
        raise Refusal(f"{name} is {value}, outside the range 0 to {limit}", fix)
    return value


def either(*flags: Unwritten) -> Unwritten:
    """The elements that are unwritten in any operand."""
    result = None
    for flag in flags:
        if flag is not None:
            result = flag != 0 if result is None else result | (flag != 0)
    return result


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype == bfloat16 or dtype in FLOAT8S


@cache
def scalar_converter(dtype: DType) -> Callable[[Any], Any]:
    """Gives a number the dtype as C++ does: an integer wraps."""
    return dtype.type if is_float(dtype) else lambda value: np.array(value).astype(dtype)[()]


def saturating(memory: Memory, dtype: DType, function: Callable[..., Any]) -> Callable[..., Any]:
    """In saturation mode a 16-bit float overflows to its largest value, and NaN becomes 0."""
    if not (memory.registers.saturates_halves and dtype in _LARGEST):
        return function

    def saturated(*operands: Any) -> Any:
        wide = np.asarray(function(*operands)).astype(float32)
        return np.nan_to_num(wide, posinf=_LARGEST[dtype], neginf=-_LARGEST[dtype]).astype(dtype)

    return saturated
