"""The reduction kernel. A program takes GROUPS groups, and walks them WIDTH elements at a time.

With enough groups, one launch does every pass. Otherwise each group is cut into chunks: launch k
leaves the partial results of pass k in memory, and each later launch merges them for itself.

Norms run in their fast form. Where its guard fails, a program goes on through the passes of the
safe form. If groups are cut into chunks, those are further launches, which mostly end at once.

Rows of an odd width start at any offset, where no load can be wide. Such a row is cut in three: a
head up to the next aligned offset, a body of whole aligned pieces, and a tail. The loop walks the
body, and one further step takes the head and the tail side by side.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tilewright.gpu.forms import Form, forms_of
from tilewright.gpu.kernel import ALIGNED_ELEMENTS, Batch, TritonKernel
from tilewright.gpu.writer import Writer, literal, triton_type
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op

_STEPS_PER_BLOCK = 32  # floats are combined in their own dtype within a block, then in float64
_EDGE_LANES = 2 * ALIGNED_ELEMENTS  # for a head and a tail
_IN_FIRST_CHUNK = "group < tl.where(begin == 0, groups, 0)"  # masks what is done once for a group


class _Accumulator(NamedTuple):
    """A reduction's monoid in Triton. `device` has `combine`, and `fold_` + `combine`."""

    combine: str
    identity: float
    block: DType
    total: DType

    @staticmethod
    def of(node: Node) -> "_Accumulator":
        monoid, dtype = (Op.SUM if node.op is Op.MEAN else node.op).row.monoid, node.dtype
        assert monoid is not None
        assert dtype is not None
        total = dtypes.float64 if dtypes.is_float(dtype) else dtype
        # A block's product could leave the range of float32 where the group's does not.
        block = total if node.op is Op.PROD else dtype
        return _Accumulator(monoid.combine, monoid.identity(dtype), block, total)

    def fresh(self, width: str, dtype: DType) -> str:
        return f"tl.broadcast_to({literal(self.identity, dtype)}, (GROUPS, {width}))"

    def fold(self, lanes: str) -> str:
        return f"device.fold_{self.combine}({lanes}).to({triton_type(self.total)})"


def write(kernel: TritonKernel, batch: Batch | None) -> str:
    return _ReductionWriter(kernel, batch).write()


class _ReductionWriter:
    def __init__(self, kernel: TritonKernel, batch: Batch | None) -> None:
        self.kernel, self.forms = kernel, forms_of(kernel.roots)
        self.code = code = Writer(kernel, batch, ["GROUPS", "WIDTH", "CHUNKS"], self.forms.nodes)
        code.line("group = program // tasks * GROUPS + tl.arange(0, GROUPS)[:, None]")
        # A chunk is whole steps, which Triton would not know of one that comes from a table.
        code.line("begin = program % tasks * (chunk // WIDTH) * WIDTH")
        code.line("end = tl.minimum(begin + chunk, length)")
        code.line("count = tl.full((GROUPS, 1), 1.0, tl.float64) * length")
        self.origins = [code.name(at) for at in code.offsets("group", "kept", kernel.kept_loops)]
        if kernel.aligned:
            self._cut_rows()

    def _cut_rows(self) -> None:
        """Name the lengths of each row's head and body, and the elements of its edges."""
        code, piece, origin = self.code, ALIGNED_ELEMENTS, self.origins[self.kernel.aligned[0]]
        code.line(f"head = tl.minimum(-{origin} & {piece - 1}, length)")
        code.line(f"body = (length - head) // {piece} * {piece}")
        code.line(f"lane = tl.arange(0, {_EDGE_LANES})[None, :]")
        code.line(f"edge = tl.where(lane < {piece}, lane, head + body + (lane - {piece}))")
        code.line(f"on_edge = tl.where(lane < {piece}, edge < head, edge < length)")
        code.line(f"on_edge = on_edge & ({_IN_FIRST_CHUNK})")

    def write(self) -> str:
        code, (fast, guard, safe, _) = self.code, self.forms
        uniform = dict(code.known)
        if not self._run_passes(fast):
            return str(code)
        if guard is None or safe is None:
            self._store(fast)
            return str(code)
        fails = code.name(f"tl.max(tl.where(group < groups, {code.compute([guard])[0]}, 0.0))")
        if self.kernel.step in (None, safe.first_step):
            with code.block(f"if {fails} == 0.0"):
                self._store(fast)
        code.known = uniform
        with code.block(f"if {fails} > 0.0"):
            if self._run_passes(safe):
                self._store(safe)
        return str(code)

    def _run_passes(self, form: Form) -> bool:
        """False if this launch ends in one of them, having stored its partial results."""
        code, step, passes = self.code, self.kernel.step, form.passes
        for number, reductions in enumerate(passes.reductions):
            swept = [node for node in reductions if node.op is not Op.COUNT]
            if step is not None and form.first_step + number < step:
                totals = [self._merge(form, node) for node in swept]
            else:
                totals = self._sweep(swept) if swept else []
            found = dict(zip(swept, totals, strict=True))
            if form.first_step + number == step:
                for node, total in found.items():
                    at = self._partial_at(form, node, "program % tasks")
                    code.line(f"tl.store({at}, device.to_word({total}), mask=group < groups)")
                return False
            for node in reductions:
                result = f"({found[node]} / count)" if node.op is Op.MEAN else found.get(node)
                code.known[node] = code.name(f"{result or 'count'}.to({triton_type(node.dtype)})")
            ready = [node for node in passes.stored if passes.ready_after[node] == number + 1]
            code.known.update(zip(ready, code.compute(ready), strict=True))
        return True

    def _store(self, form: Form) -> None:
        roots, is_per_group = dict(enumerate(form.roots)), self.forms.is_per_group
        of_groups = {output: root for output, root in roots.items() if is_per_group[output]}
        of_elements = {output: root for output, root in roots.items() if not is_per_group[output]}
        self.code.store(of_groups, self.origins, _IN_FIRST_CHUNK)
        if of_elements:
            with self._steps("begin", "end") as offsets:
                self.code.store(of_elements, offsets, "inside")
            if self.kernel.aligned:
                self.code.store(of_elements, self._offsets("edge"), "on_edge")

    def _offsets(self, index: str) -> list[str]:
        """For each operand, where the elements at `index` of the program's groups lie."""
        along = self.code.offsets(index, "reduced", self.kernel.reduced_loops)
        return [f"{origin} + {offset}" for origin, offset in zip(self.origins, along, strict=True)]

    def _body_offsets(self) -> list[str]:
        """As `_offsets`, with `index` counted from the start of the body."""
        offsets, piece = self._offsets("(head + index)"), ALIGNED_ELEMENTS
        for operand in self.kernel.aligned:  # the same offset, in a form that shows it is aligned
            start = f"(({self.origins[operand]} + head) >> {piece.bit_length() - 1}) * {piece}"
            offsets[operand] = f"{start} + index"
        return offsets

    @contextmanager
    def _steps(self, begin: str, end: str) -> Iterator[list[str]]:
        """A loop over the elements, or over those of the body. Its mask is `inside`."""
        code, is_cut = self.code, bool(self.kernel.aligned)
        with code.block(f"for start in range({begin}, {end}, WIDTH)"):
            code.line(f"index = start + tl.arange(0, WIDTH)[None, :].to({code.index_type})")
            code.line(f"inside = (group < groups) & (index < {'body' if is_cut else 'end'})")
            yield self._body_offsets() if is_cut else self._offsets("index")

    def _sweep(self, reductions: Sequence[Node]) -> list[str]:
        """Each reduction's total over this program's chunk."""
        code, span = self.code, f"WIDTH * {_STEPS_PER_BLOCK}"
        monoids = list(map(_Accumulator.of, reductions))
        totals = [code.name(monoid.fresh("1", monoid.total)) for monoid in monoids]

        @contextmanager
        def block_of(width: str) -> Iterator[list[str]]:
            """Running values for each lane, which join the totals at the end."""
            running = [code.name(monoid.fresh(width, monoid.block)) for monoid in monoids]
            yield running
            for monoid, total, lanes in zip(monoids, totals, running, strict=True):
                code.line(f"{total} = device.{monoid.combine}({total}, {monoid.fold(lanes)})")

        def take_in(running: list[str], offsets: list[str], mask: str) -> None:
            terms = code.compute([node.args[0] for node in reductions], offsets, mask)
            for monoid, lanes, term in zip(monoids, running, terms, strict=True):
                combined = f"device.{monoid.combine}({lanes}, {term})"
                code.line(f"{lanes} = tl.where({mask}, {combined}, {lanes})")

        with (
            code.block(f"for first in range(begin, end, {span})"),
            block_of("WIDTH") as running,
            self._steps("first", f"tl.minimum(first + {span}, end)") as offsets,
        ):
            take_in(running, offsets, "inside")
        if self.kernel.aligned:
            with block_of(str(_EDGE_LANES)) as running:
                take_in(running, self._offsets("edge"), "on_edge")
        return totals

    def _partial_at(self, form: Form, node: Node, chunk: str) -> str:
        return f"partials + ({form.slots[node]} * groups + group) * chunks + {chunk}"

    def _merge(self, form: Form, node: Node) -> str:
        """The total of the partial results that an earlier launch has left."""
        code, monoid = self.code, _Accumulator.of(node)
        chunk = code.name("tl.arange(0, CHUNKS)[None, :]")
        mask = code.name(f"(group < groups) & ({chunk} < chunks)")
        words = code.name(f"tl.load({self._partial_at(form, node, chunk)}, mask={mask})")
        totals = f"device.from_word({words}, {triton_type(monoid.total)})"
        identity = literal(monoid.identity, monoid.total)
        return code.name(monoid.fold(f"tl.where({mask}, {totals}, {identity})"))
