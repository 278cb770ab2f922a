"""The kernels that go along one axis: scans, scatters and sorts.

A scan takes GROUPS lines in a program, WIDTH elements at a time. A scatter that sums uses atomics;
any other walks its lines in order, so that the last of equal indices stays. A sort is a merge sort
with a launch for each doubling of the runs, in which every element finds its own place by a binary
search of the other run.
"""

from tilewright.gpu.kernel import Batch, SortPhase, TritonKernel
from tilewright.gpu.writer import Writer, literal, triton_type
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op
from tilewright.schedule.steps import SCATTER_OPS, Scan, Scatter, Sort, computed_in


def write(kernel: TritonKernel, batch: Batch | None) -> str:
    lines = _LineWriter(kernel, batch)
    if isinstance(kernel.line, Scan):
        lines.scan(kernel.line)
    elif isinstance(kernel.line, Scatter):
        lines.scatter(kernel.line)
    else:
        assert kernel.line is not None
        lines.sort(kernel.line)
    return str(lines.code)


class _LineWriter:
    def __init__(self, kernel: TritonKernel, batch: Batch | None) -> None:
        self._kernel = kernel
        self.code = code = Writer(kernel, batch, ["GROUPS", "WIDTH"], ())
        code.line("group = program // tasks * GROUPS + tl.arange(0, GROUPS)[:, None]")
        self._origins = [code.name(at) for at in code.offsets("group", "kept", kernel.kept_loops)]

    def _elements(self, start: str) -> None:
        self.code.line(f"index = {start} + tl.arange(0, WIDTH)[None, :].to({self.code.index_type})")
        self.code.line("inside = (group < groups) & (index < length)")

    def _pointer(self, operand: int, index: str) -> str:
        return f"tensor{operand} + ({self._origins[operand]} + {index} * reduced0_stride{operand})"

    def _load(self, operand: int, dtype: DType, index: str = "index") -> str:
        pointer = self._pointer(operand, index)
        return self.code.name(f"tl.load({pointer}, mask=inside).to({triton_type(dtype)})")

    def _store(self, operand: int | None, value: str, index: str = "index") -> None:
        if operand is None:
            return
        dtype = self._kernel.dtypes[operand]
        stored = f"{value}.to({triton_type(computed_in(dtype))}).to({triton_type(dtype)})"
        self.code.line(f"tl.store({self._pointer(operand, index)}, {stored}, mask=inside)")

    def scan(self, step: Scan) -> None:
        code = self.code
        dtype, identity = step.start(self._kernel.dtypes[step.source])
        code.line(f"carry = tl.broadcast_to({literal(identity, dtype)}, (GROUPS, 1))")
        code.line("carry_at = tl.zeros((GROUPS, 1), tl.int64)")
        with code.block("for start in range(0, length, WIDTH)"):
            self._elements("start")
            x = self._load(step.source, dtype)
            if step.op is Op.CUMSUM:
                code.line(f"value = carry + tl.cumsum(tl.where(inside, {x}, 0), 1)")
            else:
                combine = "device.later_" + ("maximum" if step.op is Op.CUMARGMAX else "minimum")
                code.line("at = tl.broadcast_to(index.to(tl.int64), (GROUPS, WIDTH))")
                code.line(f"value, at = tl.associative_scan(({x}, at), 1, {combine})")
                code.line(f"value, at = {combine}(carry, carry_at, value, at)")
                code.line("carry_at = device.last_column(at, WIDTH)")
                self._store(step.indices, "at")
            code.line("carry = device.last_column(value, WIDTH)")
            self._store(step.values, "value")

    def scatter(self, step: Scatter) -> None:
        code, dtype = self.code, computed_in(self._kernel.dtypes[step.target])

        def target_and_term() -> tuple[str, str]:
            index = self._load(step.positions, dtypes.int64)
            safe = code.name(f"device.checked({index}, count, inside, fault)")
            return safe, self._load(step.source, dtype)

        if self._kernel.is_atomic:
            self._elements("program % tasks * WIDTH")
            at, term = target_and_term()
            code.line(f"tl.atomic_add({self._pointer(step.target, at)}, {term}, mask=inside)")
            return
        with code.block("for start in range(0, length)"):
            self._elements("start")
            at, value = target_and_term()
            if step.combine is not None:
                old = self._load(step.target, dtype, at)
                combine = SCATTER_OPS[step.combine].name.lower()
                value = code.name(f"device.{combine}({old}, {value})")
            self._store(step.target, value, at)
            code.line("tl.debug_barrier()  # another thread may read this element next")

    def sort(self, step: Sort) -> None:
        """`partials` has two sides, which take turns. Each has all keys, then their positions."""
        code, dtype = self.code, self._kernel.dtypes[step.source]
        self._elements("program % tasks * WIDTH")
        code.line("total = tl.full((), 1, tl.int64) * groups * length")
        code.line("line = partials + side * 2 * total + group.to(tl.int64) * length")
        if self._kernel.step == SortPhase.KEYS:
            key = code.name(f"device.sort_key({self._load(step.source, computed_in(dtype))})")
            code.line(f"tl.store(line + index, {'~' * step.descending}{key}, mask=inside)")
            code.line("tl.store(line + total + index, index, mask=inside)")
        elif self._kernel.step == SortPhase.MERGE:
            code.line("other = line + (2 - 4 * side) * total")
            code.line("device.merge(line, other, total, index, inside, length, count)")
        else:
            code.line("inside = inside & (index < count)")
            code.line("position = tl.load(line + total + index, mask=inside, other=0)")
            self._store(step.indices, "position")
            self._store(step.values, self._load(step.source, dtype, "position"))
