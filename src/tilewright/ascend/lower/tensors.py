"""The tensors of one plan: from the schedule's numbers to the kernel's names for them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from tilewright.ascend.lower.work import Operand
from tilewright.ir.dtypes import float32
from tilewright.ir.nodes import Node, Op
from tilewright.schedule.symbolic import SymbolicShape
from tilewright.schedule.symbolic_fitting import FittedInput


class Use(NamedTuple):
    """A tensor that a stage reads or writes, in the shape in which it lines up with the stage."""

    tensor: int
    node: Node  # that loads it, or that is stored in it
    shape: SymbolicShape
    per_group: bool = False


class Tensors:
    """They are numbered: the sources, then the results, then the temporaries."""

    def __init__(
        self,
        sources: Sequence[FittedInput],
        inputs: Sequence[str],
        outputs: Sequence[str],
        in_place: Mapping[str, str],
    ) -> None:
        self._arguments = dict(enumerate([*(source.argument for source in sources), *outputs]))
        self._order = {name: place for place, name in enumerate([*inputs, *outputs])}
        self.first_temporary = len(self._arguments)
        self.results = range(len(sources), self.first_temporary)
        # Whoever describes a stage adds the shapes of what it writes, for the stages after it.
        self.shapes = {number: source.shape for number, source in enumerate(sources)}
        # For each result in place, the sources whose memory it takes.
        self.overwrites = {
            result: [at for at, each in enumerate(sources) if each.argument == in_place[name]]
            for result, name in zip(self.results, outputs, strict=True)
            if name in in_place
        }

    def _is_bare_shape(self, node: Node) -> bool:
        return node.value < self.first_temporary and self._arguments[node.value] is None

    def bare_shapes(self, nodes: Iterable[Node]) -> dict[int, str]:
        """Names for the inputs that are never loaded. No tensor can have such a name."""
        bare = (node.value for node in nodes if node.op is Op.INPUT and self._is_bare_shape(node))
        return {tensor: f"(shape {at})" for at, tensor in enumerate(dict.fromkeys(bare))}

    def reads(self, shapes: Mapping[Node, SymbolicShape]) -> list[Use]:
        """The arguments in their own order, and then the temporaries in the order of their use."""

        def place(use: Use) -> int:
            return self._order.get(self._arguments.get(use.tensor) or "", len(self._order))

        loads = (node for node in shapes if node.op is Op.INPUT and not self._is_bare_shape(node))
        return sorted((Use(node.value, node, shapes[node]) for node in loads), key=place)

    def operands(
        self,
        reads: Sequence[Use],
        writes: Sequence[Use],
        slots: Sequence[SymbolicShape],
        widest: Sequence[SymbolicShape],
    ) -> dict[int, Operand]:
        """By tensor. A temporary is named by its place here, so that like stages come out equal."""
        found: dict[int, Operand] = {}
        for stem, uses in ("tempIn", reads), ("tempOut", writes):
            for tensor, node, shape, per_group in uses:
                assert node.dtype is not None
                taken = {operand.name for operand in found.values()}
                if argument := self._arguments.get(tensor):
                    # A stage may read one argument in two shapes.
                    name = self._fresh(argument, taken) if argument in taken else argument
                else:
                    # A member of the kernel keeps its type, so each dtype has names of its own.
                    suffix = "" if node.dtype == float32 else f"{node.dtype.name.title()}_"
                    name = self._fresh(stem + suffix, taken)
                is_whole = list(widest) == [shape]
                slot = slots.index(shape)
                found[tensor] = Operand(
                    name, argument or name, node.dtype, slot, is_whole, per_group
                )
        return found

    def _fresh(self, stem: str, taken: Container[str]) -> str:
        names = (f"{stem}{number}" for number in count())
        return next(name for name in names if name not in taken and name not in self._order)
