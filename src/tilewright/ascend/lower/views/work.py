"""What planning hands to code generation: tasks, each some work over some windows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple, Protocol

from tilewright.ascend.lower.work import Operand
from tilewright.ir.dtypes import DType, float32
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Op, intern
from tilewright.ir.sizes import Size
from tilewright.schedule.windows import Window

# FIT(value, ANY_SHAPE) is a value that fills the tile, even if it is the same everywhere.
ANY_SHAPE = intern(Op.INPUT, value="(shape)", dtype=float32)


class TaskWork(Protocol):
    """All that a task's kernel code depends on. Tasks with equal work share their code."""

    @property
    def reads(self) -> tuple[Operand, ...]: ...

    @property
    def writes(self) -> tuple[Operand, ...]: ...

    def __hash__(self) -> int: ...


class Task(NamedTuple):
    work: TaskWork
    shape: Shape  # what it loops over
    marks: tuple[Size, ...]  # for each axis: whether it is reduced, or the one that a step is along
    windows: tuple[Window, ...]  # by the operands' slots; each has a stride for every axis

    def tensors(self, operands: Sequence[Operand]) -> set[int | None]:
        return {self.windows[operand.slot].tensor for operand in operands}

    @property
    def written(self) -> set[int | None]:
        return self.tensors(self.work.writes)

    @property
    def read(self) -> set[int | None]:
        written = {operand.slot for operand in self.work.writes}
        return {each.tensor for slot, each in enumerate(self.windows) if slot not in written}


def temporary_name(dtype: DType) -> str:
    """All temporaries of one dtype are parts of one tensor of the kernel: the workspace."""
    return f"workspace{dtype.name.title()}"


class Operands:
    """Gives a task's windows their slots, and their names in the kernel."""

    def __init__(self, arguments: Mapping[int, str], input_count: int) -> None:
        self._arguments, self._input_count = arguments, input_count
        self.windows: list[Window] = []
        self._names: set[str] = set()

    def read(self, window: Window) -> Operand:
        return self._add(window, "In")

    def written(self, window: Window) -> Operand:
        return self._add(window, "Out")._replace(is_whole=True)

    def _add(self, window: Window, direction: str) -> Operand:
        """A queue keeps its direction and a member its dtype, so each has names of its own."""
        tensor = self._arguments.get(-1 if window.tensor is None else window.tensor)
        if window.tensor is None or tensor is None:
            tensor = temporary_name(window.dtype)
            stem = f"temp{direction}{window.dtype.name.title()}_"
        else:
            is_read_back = direction == "In" and window.tensor >= self._input_count
            stem = tensor + "In" * is_read_back
        # No operand takes the name of another, or of an argument that is not its own tensor.
        others = self._names | (set(self._arguments.values()) - {tensor})
        names = (f"{stem}{number or ''}".removesuffix("_") for number in count())
        name = next(name for name in names if name not in others)
        self._names.add(name)
        self.windows.append(window)
        return Operand(name, tensor, window.dtype, len(self.windows) - 1, is_whole=False)
