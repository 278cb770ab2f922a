"""The reduction kernel. A program takes GROUPS groups, and walks them WIDTH elements at a time.

With enough groups, one launch does every pass. Otherwise each group is cut into chunks: launch k
leaves the partial results of pass k in memory, and each later launch merges them for itself.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tilewright.gpu.kernel import Batch, Kernel
from tilewright.gpu.writer import Writer
from tilewright.ir import dtypes
from tilewright.ir.nodes import REDUCTIONS, Node, Op
from tilewright.schedule.passes import schedule, source_of
from tilewright.schedule.specialise import SPECIAL_P

_STEPS_PER_BLOCK = 32  # these are added in float32, and the blocks in float64
_IDENTITY = {"add": "0.0", "maximum": "-float('inf')", "minimum": "float('inf')"}
_COMBINE = {Op.MAX: "maximum", Op.MIN: "minimum", math.inf: "maximum", -math.inf: "minimum"}
Terms = Callable[[Sequence[str]], list[str]]  # from offsets
Partial = tuple[str, str]  # a norm's scale (or 1), and the running value


def partial_words(kernel: Kernel) -> int:
    """How many float64 values a split reduction keeps per group and chunk."""
    return 2 * sum(map(len, schedule(kernel.roots).reductions))


def _order(node: Node) -> float | None:
    """A norm's p, if it is one with code of its own."""
    p = node.args[3] if node.op is Op.NORM else node
    return float(p.value) if p.op is Op.CONSTANT and p.value in SPECIAL_P else None


def _combine(node: Node) -> str:
    return _COMBINE.get(_order(node) or node.op, "add")


def _has_root(node: Node) -> bool:
    return node.op is Op.NORM and _order(node) not in (0, math.inf, -math.inf)


def write(kernel: Kernel, batch: Batch | None) -> str:
    return _Reduction(kernel, batch).write()


class _Reduction:
    def __init__(self, kernel: Kernel, batch: Batch | None) -> None:
        self.kernel, self.passes = kernel, schedule(kernel.roots)
        self.code = code = Writer(kernel, batch, ["GROUPS", "WIDTH", "CHUNKS"])
        code.line("group = program // tasks * GROUPS + tl.arange(0, GROUPS)[:, None]")
        code.line("begin = program % tasks * chunk")
        code.line("end = tl.minimum(begin + chunk, length)")
        code.line("ones = tl.full((GROUPS, 1), 1.0, tl.float64)")
        self.origins = [code.name(at) for at in code.offsets("group", "kept", kernel.kept_loops)]
        self.slots = [node for reductions in self.passes.reductions for node in reductions]

    def write(self) -> str:
        code, step = self.code, self.kernel.step
        for number, reductions in enumerate(self.passes.reductions):
            if step is not None and number < step:
                partials = [self._merge(node) for node in reductions]
            else:
                partials = self._reduce(reductions)
            if number == step:
                for node, partial in zip(reductions, partials, strict=True):
                    for half, value in enumerate(partial):
                        at = self._partial_at(node, half, "program % tasks")
                        code.line(f"tl.store({at}, {value}, mask=group < groups)")
                return str(code)
            for node, partial in zip(reductions, partials, strict=True):
                self._finish(node, *partial)
            ready = [n for n in self.passes.stored if self.passes.ready_after[n] == number + 1]
            code.known.update(zip(ready, code.compute(ready), strict=True))

        per_group = [root in self.passes.ready_after for root in self.kernel.roots]
        code.store(
            [i for i, is_group in enumerate(per_group) if is_group],
            self.origins,
            "group < tl.where(begin == 0, groups, 0)",
        )
        if not all(per_group):
            with self._steps("begin", "end") as offsets:
                code.store(
                    [i for i, is_group in enumerate(per_group) if not is_group], offsets, "inside"
                )
        return str(code)

    @contextmanager
    def _steps(self, begin: str, end: str) -> Iterator[list[str]]:
        with self.code.block(f"for start in range({begin}, {end}, WIDTH)"):
            self.code.line(
                f"index = start + tl.arange(0, WIDTH)[None, :].to({self.code.index_type})"
            )
            self.code.line("inside = (group < groups) & (index < end)")
            along = self.code.offsets("index", "reduced", self.kernel.reduced_loops)
            yield [
                f"{origin} + {offset}" for origin, offset in zip(self.origins, along, strict=True)
            ]

    def _sweep(self, combines: Sequence[str], terms: Terms) -> list[str]:
        code, span = self.code, f"WIDTH * {_STEPS_PER_BLOCK}"
        totals = [code.name(f"tl.full((GROUPS, 1), {_IDENTITY[c]}, tl.float64)") for c in combines]
        with code.block(f"for first in range(begin, end, {span})"):
            running = [
                code.name(f"tl.full((GROUPS, WIDTH), {_IDENTITY[c]}, {code.arithmetic})")
                for c in combines
            ]
            with self._steps("first", f"tl.minimum(first + {span}, end)") as offsets:
                for combine, lanes, term in zip(combines, running, terms(offsets), strict=True):
                    code.line(
                        f"{lanes} = tl.where(inside, device.{combine}({lanes}, {term}), {lanes})"
                    )
            for combine, total, lanes in zip(combines, totals, running, strict=True):
                code.line(f"{total} = device.{combine}({total}, device.fold_{combine}({lanes}))")
        return totals

    def _term(self, node: Node, x: str) -> str:
        if node.op is not Op.NORM:
            return x
        if _order(node) is None:
            return f"device.norm_term(tl.abs({x}), {self.code.known[node.args[3]]})"
        forms: dict[float | None, str] = {
            0: f"({x} != 0.0).to({self.code.arithmetic})",
            2: f"{x} * {x}",
        }
        return forms.get(_order(node), f"tl.abs({x})")

    def _reduce(self, reductions: Sequence[Node]) -> list[Partial]:
        def terms(offsets: Sequence[str]) -> list[str]:
            values = self.code.compute([node.args[0] for node in reductions], offsets, "inside")
            return list(map(self._term, reductions, values))

        totals = self._sweep(list(map(_combine, reductions)), terms)
        return [
            (self._rescale(node, total) if _has_root(node) else "ones", total)
            for node, total in zip(reductions, totals, strict=True)
        ]

    def _rescale(self, node: Node, total: str) -> str:
        """Redo sums that left the safe range, divided by their extreme. Gives that scale."""
        code = self.code
        p, bias = (code.known[arg] for arg in node.args[3:])
        scale = code.name("ones")
        # float64 has no wider type to take the root in, so it is always scaled.
        test = f"device.is_unsafe({total} + {bias})"
        unsafe = code.name(
            f"(group < groups) & {test}"
            if self.kernel.arithmetic == dtypes.float32
            else "group < groups"
        )

        def operand(offsets: Sequence[str]) -> str:
            return code.compute(node.args[:1], offsets, "inside")[0]

        def signed_size(offsets: Sequence[str]) -> list[str]:
            return [f"tl.abs({operand(offsets)}) * tl.where({p} < 0.0, -1.0, 1.0)"]

        def scaled_term(offsets: Sequence[str]) -> list[str]:
            quotient = code.name(
                f"device.divide({operand(offsets)}, {scale}.to({code.arithmetic}))"
            )
            return [self._term(node, quotient)]

        with code.block(f"if tl.max({unsafe}.to(tl.int32)) > 0"):
            (extreme,) = self._sweep(["maximum"], signed_size)
            code.line(f"{scale} = device.scale_beside_bias({extreme}, {unsafe}, {bias}, {p})")
            code.line(f"{total} = {self._sweep(['add'], scaled_term)[0]}")
        return scale

    def _partial_at(self, node: Node, half: int, chunk: str) -> str:
        return (
            f"partials + ({2 * self.slots.index(node) + half} * groups + group) * chunks + {chunk}"
        )

    def _merge(self, node: Node) -> Partial:
        code, combine = self.code, _combine(node)
        chunk = code.name("tl.arange(0, CHUNKS)[None, :]")
        mask = code.name(f"(group < groups) & ({chunk} < chunks)")
        totals = code.name(
            f"tl.load({self._partial_at(node, 1, chunk)}, mask={mask}, other={_IDENTITY[combine]})"
        )
        if not _has_root(node):
            return "ones", code.name(f"device.fold_{combine}({totals})")
        scales = code.name(f"tl.load({self._partial_at(node, 0, chunk)}, mask={mask}, other=1.0)")
        merged = code.name(
            f"device.merge_scaled({scales}, {totals}, {code.known[node.args[3]]}.to(tl.float64))"
        )
        return code.name(f"{merged}[0]"), code.name(f"{merged}[1]")

    def _finish(self, node: Node, scale: str, total: str) -> None:
        code = self.code
        if node.op is not Op.NORM:
            result = f"({total} / length)" if node.op is Op.MEAN else total
            code.known[node] = code.name(f"{result}.to({code.arithmetic})")
            return
        if _has_root(node):
            p, bias = (f"{code.known[arg]}.to(tl.float64)" for arg in node.args[3:])
            total = code.name(
                f"{total} + tl.where({bias} == 0.0, 0.0, {bias} / device.power({scale}, {p}))"
            )
            roots: dict[float | None, str] = {1: total, 2: f"tl.sqrt({total})"}
            total = roots.get(_order(node), f"device.power({total}, 1.0 / {p})")
        halves = code.name(
            f"device.split_norm({scale}, tl.where(length > 0, {total}, 0.0), {code.arithmetic})"
        )
        for half in self.passes.stored:
            if half.op in REDUCTIONS and source_of(half) is node:
                code.known[half] = code.name(f"{halves}[{int(half.op is Op.NORM_SCALED)}]")
