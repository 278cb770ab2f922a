"""What the kernels of all patterns share: variants, attributes, queues and scratch buffers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK, MAX_BUFFERS, MAX_QUEUE_BUFFERS
from tilewright.ascend.lower import floats
from tilewright.ascend.lower.banks import BANK_GAP, second_set
from tilewright.ascend.lower.geometry import Geometry, Shapes, geometry_of
from tilewright.ascend.lower.routine import LANES, Routine
from tilewright.ascend.lower.steps import Scratch
from tilewright.ascend.lower.uniforms import HostValues
from tilewright.ascend.lower.variants import Variant, camel, variants
from tilewright.ascend.program.builder import current
from tilewright.ascend.program.scalars import as_scalar, convert
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import DType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op, walk

BUFFER_NUM = 2
LONGEST_TILE = 1 << 16  # elements; keeps lengths and strides within the instructions' fields
_TOO_SMALL = "the chip's UB cannot hold one tile of this formula; use a larger UB"


class Names(NamedTuple):
    """Some of a kernel's tensors, as the argument of a stage that has a variant for them."""

    names: tuple[str, ...]
    label: str = ""


def kernel_class(
    pattern: type[FormulaKernel], graph: Graph, dtypes: Sequence[DType]
) -> type[k.Kernel]:
    stem = next(
        n for n in ("y", "z", "out") if not any(x.startswith(n) for x in graph.inputs) or n == "out"
    )
    outputs = [f"{stem}{i}" for i in range(len(graph.outputs))] if graph.returns_tuple else [stem]
    outputs = [name + "_" * (name in graph.inputs) for name in outputs]
    return type(
        camel(graph.name),
        (pattern,),
        {
            "__doc__": str(graph),
            "graph": graph,
            "inputs": graph.inputs,
            "outputs": outputs,
            "lists": (*graph.inputs, *outputs) if pattern.over_lists else (),
            "attributes": {attribute.name: attribute for attribute in graph.attributes},
            "dtypes": dtypes,
        },
    )


class FormulaKernel(k.Kernel):
    graph: Graph
    over_lists = False

    def __init__(self) -> None:
        self.variants = variants(self.graph, whole_numbers=self.dtype == k.int16)
        self.routines: list[Routine] = []
        self.tile_routines: list[list[Routine]] = []  # by variant: those that run on whole tiles
        self._fields: dict[Node, str] = {}

    @property
    def size(self) -> int:
        """Of an element in GM."""
        return self.dtype.itemsize

    @property
    def block_length(self) -> int:
        return BLOCK // self.size

    def inputs_of(self, *roots: Node) -> Names:
        used = {node.value for node in walk(roots) if node.op is Op.INPUT}
        return self.named(name for name in self.inputs if name in used)

    def named(self, inputs: Iterable[str]) -> Names:
        names = tuple(inputs)
        label = "".join(map(camel, names)) or "Nothing"
        return Names(names, "" if names == tuple(self.inputs) else label)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs_of(*(root for v in self.variants for root in v.forms.fast)).names

    # Host code.

    def InferShape(self, host: k.Host) -> None:
        self.check_call(host)
        for geometry in self.each_geometry(host):
            shapes = Shapes(host, HostValues(host))
            for name, sources in zip(self.outputs, geometry, strict=True):
                host.set_shape(name, *shapes.of(sources))

    def check_call(self, host: k.Host) -> None:
        values = HostValues(host)
        for attribute in self.graph.attributes:
            if attribute.codes is not None:
                allowed = as_scalar(False)
                for code in attribute.codes:
                    allowed = allowed | (host.attribute(attribute.name) == code)
                host.require(allowed, f"pass {attribute.name} as {attribute.expects}")
        for condition, message in self.graph.requirements:
            host.require(values.of(floats.condition(self.graph, condition)), message)
        for tensor, ranks in () if self.over_lists else self.graph.rank_requirements:
            if any(node.op is Op.SWITCH and not node.uniform for node in walk([tensor])):
                continue  # its shape depends on the variant; the Python call checks it
            rank = Shapes(host, values).of(geometry_of([tensor])[0]).rank
            allowed = as_scalar(False)
            for option in ranks:
                allowed = allowed | (rank == option)
            host.require(allowed, f"pass a tensor of rank {' or '.join(map(str, ranks))}")

    def each_geometry(self, host: k.Host) -> Iterator[Geometry]:
        """A branch of host code for each way in which the variants shape their results."""
        groups: dict[Geometry, list[Variant]] = {}
        for variant in self.variants:
            groups.setdefault(variant.geometry, []).append(variant)
        if len(groups) == 1:
            yield from groups
            return
        for geometry, members in groups.items():
            holds = as_scalar(False)
            for variant in members:
                holds = holds | HostValues(host).of(variant.condition)
            with k.when(holds):
                yield geometry

    def choose_variant(self, host: k.Host, **facts: Sequence[int]) -> None:
        """Each of `facts` has a value per variant, and `self.chosen` gets that of the chosen."""
        facts["scratchNum"] = self.tile_scratch_counts
        if len(self.variants) > 1:
            k.comment(f"Choose the kernel's variant. The first is {self.variants[0].label}.")
            self.tiling.variant = 0
        variables = {name: k.var(name, values[0]) for name, values in facts.items()}
        self.chosen: Mapping[str, k.Scalar] = variables
        for number, variant in enumerate(self.variants[1:], 1):
            with k.when(HostValues(host).of(variant.condition)):
                k.comment(variant.label)
                self.tiling.variant = number
                for name, values in facts.items():
                    if len(set(values)) > 1:
                        variables[name].set(values[number])
        if min(self.tile_scratch_counts) < self.scratch_counts[0]:
            self.tiling.scratchNum = variables["scratchNum"]

    def pass_uniforms(self, host: k.Host, known: dict[Node, k.Scalar] | None = None) -> None:
        """Put the scalars that the routines need into the tiling data."""
        nodes = dict.fromkeys(node for routine in self.routines for node in routine.uniforms)
        if nodes:
            k.comment("The parts of the formula that depend on no tensor.")
        for node in nodes:
            plain = node.op is Op.ATTRIBUTE and node.value.isidentifier()
            name = node.value if plain else f"scalar{len(self._fields)}"
            while name in current().fields or hasattr(type(self.tiling), name):
                name += "Value"
            setattr(self.tiling, name, convert(HostValues(host, known).of(node), float))
            self._fields[node] = name

    @property
    def scratch_counts(self) -> tuple[int, int]:
        """How many float buffers and how many masks the routines need."""
        return (
            max(routine.scratch_count for routine in self.routines),
            max(routine.mask_count for routine in self.routines),
        )

    @property
    def tile_scratch_counts(self) -> list[int]:
        """For each variant, how many of the float buffers must be as long as a tile."""
        return [max(routine.scratch_count for routine in own) for own in self.tile_routines]

    @property
    def scratch_bits(self) -> k.Scalar:
        """Per element of a tile of the chosen variant."""
        return 32 * self.chosen["scratchNum"] + self.scratch_counts[1]

    @cached_property
    def behind_gap(self) -> set[Hashable]:
        routines = (routine for own in self.tile_routines for routine in own)
        return second_set(pair for routine in routines for pair in routine.source_pairs)

    def usable_bytes(self, host: k.Host, more_masks: int = 0) -> k.Scalar:
        selects = self.scratch_counts[1] + more_masks > 0
        k.comment("Leave out what Select needs of UB, a block to round up each mask, and any gap.")
        spare = self.chip.select_scratch * selects + BLOCK * (self.scratch_counts[1] + more_masks)
        spare += BANK_GAP * bool(self.behind_gap)
        return k.let("usableBytes", host.ub_bytes - k.var("spareBytes", spare))

    def require_room(self, host: k.Host, elements: k.Scalar) -> None:
        host.require(elements >= LANES, _TOO_SMALL)

    # Kernel code.

    def Process(self) -> None:
        if len(self.variants) == 1:
            self.process(0)
            return
        for number, variant in enumerate(self.variants):
            with (k.else_when if number else k.when)(self.tiling.variant == number):
                self.ProcessFor(variant)

    def ProcessFor(self, variant: Variant) -> None:
        self.process(self.variants.index(variant))

    def process(self, variant: int) -> None:
        """All of a core's work, for the variant of this number."""
        raise NotImplementedError

    def bind(self, tensors: Sequence[k.Tensor]) -> None:
        self.pipe = k.TPipe()
        for name, tensor in zip((*self.inputs, *self.outputs), tensors, strict=False):
            if name in self.outputs or name in self.used_inputs:
                setattr(self, f"{name}{'List' if self.over_lists else 'Gm'}", tensor)

    def gm(self, name: str) -> k.Tensor:
        tensor: k.Tensor = getattr(self, f"{name}Gm")
        return tensor

    def queue(self, name: str) -> k.TQue:
        queue: k.TQue = getattr(self, f"{name}Queue")
        return queue

    def add_queue(self, name: str, length: k.Number) -> None:
        position = k.VECOUT if name in self.outputs else k.VECIN
        count = self.buffer_count(name)
        setattr(self, f"{name}Queue", k.TQue(position, count))
        self.pipe.InitBuffer(self.queue(name), count, length * self.size)

    def buffer_count(self, name: str) -> int:
        """Queues are double-buffered, unless that would take more event ids than there are."""
        what, peers = (
            ("results", self.outputs) if name in self.outputs else ("inputs", self.used_inputs)
        )
        if len(peers) > MAX_QUEUE_BUFFERS:
            raise UnsupportedError(
                f"{self.graph.name} has {len(peers)} {what}, but an AI Core kernel takes at most "
                f"{MAX_QUEUE_BUFFERS}; split it into several operators"
            )
        return min(BUFFER_NUM, MAX_QUEUE_BUFFERS // len(peers))

    def queue_bits(self, names: Iterable[str]) -> int:
        """Per element, for the queues of these tensors."""
        return sum(8 * self.size * self.buffer_count(name) for name in names)

    def add_buffer(self, name: str, size: k.Number, needed: k.Scalar | None = None) -> None:
        setattr(self, f"{name}Buf", k.TBuf())
        if sum(getattr(resource, "depth", 1) for resource in current().resources[1:]) > MAX_BUFFERS:
            raise UnsupportedError(
                f"{self.graph.name} keeps more values at once than the {MAX_BUFFERS} buffers of "
                "an AI Core kernel can hold; split it into several operators"
            )
        with nullcontext() if needed is None else k.when(needed):
            self.pipe.InitBuffer(getattr(self, f"{name}Buf"), size)

    def buffer(self, name: str, dtype: Any = k.float32) -> k.Tensor:
        tensor: k.Tensor = getattr(self, f"{name}Buf").Get(dtype)
        return tensor

    def add_tiles(
        self, adders: Mapping[str, Callable[[], None]], short: k.Scalar | None = None
    ) -> None:
        """Lay out these places, and scratch. What no tile needs of that is `short`, or absent."""
        buffers, masks = self.scratch_counts
        places: dict[Hashable, Callable[[], None]] = dict(adders.items())
        for number in range(buffers):
            places[Scratch(False, number)] = partial(self._add_scratch, number, short)
        for place, add in places.items():
            if place not in self.behind_gap:
                add()
        if self.behind_gap:
            k.comment("An instruction reads faster if its two sources lie either side of this gap.")
            self.add_buffer("bankGap", BANK_GAP)
        for place, add in places.items():
            if place in self.behind_gap:
                add()
        for number in range(masks):
            self.add_buffer(f"mask{number}", self.tiling.tileLength // 8)

    def _add_scratch(self, number: int, short: k.Scalar | None) -> None:
        name, length = f"scratch{number}", self.tiling.tileLength
        if number < min(self.tile_scratch_counts):
            self.add_buffer(name, length * 4)
        elif short is None:
            self.add_buffer(name, length * 4, needed=self.tiling.scratchNum > number)
        else:
            self.add_buffer(name, k.choose(self.tiling.scratchNum > number, length, short) * 4)

    def run(self, routine: Routine, given: Mapping[str, k.Tensor], length: k.Number) -> None:
        """Places that are not `given` are scratch, or the names of buffers."""
        tensors: dict[Hashable, k.Tensor] = dict(given.items())
        for place in routine.places:
            if isinstance(place, Scratch):
                stem, dtype = ("mask", k.uint8) if place.is_mask else ("scratch", k.float32)
                tensors[place] = self.buffer(f"{stem}{place.number}", dtype)
            elif place not in tensors:
                tensors[place] = self.buffer(str(place))
        routine.emit(self, tensors, self._scalar, length)

    def _scalar(self, node: Node) -> k.Number:
        value: k.Number = (
            float(node.value)
            if node.op is Op.CONSTANT
            else getattr(self.tiling, self._fields[node])
        )
        return value
