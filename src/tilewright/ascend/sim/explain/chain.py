"""Walks back through a recording, from one element of a result to the inputs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.explain import scalars
from tilewright.ascend.sim.explain.nodes import (
    STARTS,
    Element,
    Node,
    as_step,
    fault_of,
    index_of,
    kept_values,
    plain_number,
    value_of,
)
from tilewright.ascend.sim.explain.probing import ALL_BITS, Probe
from tilewright.ascend.sim.explain.recording import Access, Call, Recording
from tilewright.ascend.sim.explain.steps import Explanation, Step
from tilewright.ascend.sim.global_tensor import GlobalTensor
from tilewright.ir.dtypes import Array, DType

_MOST_STEPS = 200  # beyond these, only NaN, infinite and unwritten values are followed
_MOST_FOLLOWED = 3  # elements of one source; more are a reduction, of which one is followed
_LEAST_ROUNDS = 4  # of an accumulation that is summarised
_WIDTH_RATIOS = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)  # between two dtypes


def explain(recording: Recording, tensor: GlobalTensor, index: int, kernel: Site) -> Explanation:
    dtype = recording.dtypes[tensor]
    address = index * dtype.itemsize
    if store := recording.last_write(tensor, address, recording.time + 1):
        return _Walk(recording).run(Element(store, address, dtype))
    place, note = f"{tensor.name}[{index}]", "no core stores it"
    if tensor.unwritten[address]:
        return Explanation(
            [Step(1, *kernel, "unwritten", None, place, None, (), note, "unwritten")]
        )
    value = plain_number(tensor.data[address : address + dtype.itemsize].view(dtype)[0])
    return Explanation([Step(1, *kernel, "input", None, place, value, (), note, fault_of(value))])


class _Walk:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._nodes: dict[tuple[Element, str], Node] = {}
        self._pending: deque[Node] = deque()

    def run(self, last: Element) -> Explanation:
        self._pending.append(self._node(last, last.access.call.name))
        while self._pending:
            node = self._pending.popleft()
            if len(self._nodes) < _MOST_STEPS or fault_of(node.value):
                node.sources = list(dict.fromkeys(self._sources(node)))
            else:
                node.notes.append("not followed further")
        nodes = sorted(
            self._nodes.values(),
            key=lambda node: (node.element.access.time, node.instruction not in STARTS),
        )
        numbers = {node: number for number, node in enumerate(nodes, 1)}
        return Explanation(as_step(node, numbers) for node in nodes)

    def _node(self, element: Element, instruction: str) -> Node:
        if (element, instruction) not in self._nodes:
            self._nodes[element, instruction] = Node(element, instruction, value_of(element))
        return self._nodes[element, instruction]

    def _followed(self, element: Element) -> Node:
        is_new = (element, element.access.call.name) not in self._nodes
        node = self._node(element, element.access.call.name)
        if is_new:
            self._pending.append(node)
        return node

    def _producer(self, read: Element, time: int | None = None) -> Node:
        """What has put there what an access finds."""
        access, address, dtype, bits = read
        write = self._recording.last_write(access.memory, address, time or access.time)
        if write is None:
            return self._node(read, "unwritten" if value_of(read) is None else "input")
        own = write.view.dtype
        if bits != ALL_BITS:  # one bit of a mask, which each instruction may see in other words
            byte, bit = divmod(bits.bit_length() - 1, 8)
            address, dtype, bits = address + byte, np.dtype(np.uint8), 1 << bit
        if write.call.instruction and not (own.kind in "iu" and own.itemsize < dtype.itemsize):
            within = (address - write.region.start) % own.itemsize  # else it only moves the bytes
            address, dtype = address - within, own
            bits = bits if bits == ALL_BITS else bits << 8 * within
        return self._followed(Element(write, address, dtype, bits))

    def _sources(self, node: Node) -> Iterator[Node]:
        write = node.element.access
        call = write.call
        if write in call.reads:  # of the scalar pipe or of native code
            source = self._producer(node.element)
            node.value = source.value if source.element.dtype == node.element.dtype else node.value
            yield source
        elif call.instruction is None:
            yield from self._inferred(node, scalars.likely_reads(self._recording, call))
        else:
            yield from self._operands(node)
            yield from self._scalars(node)

    def _operands(self, node: Node) -> Iterator[Node]:
        write, address, dtype, bits = node.element
        probe = Probe(write, write.position_of(address) or 0, bits)
        if probe.reaches(None):
            node.notes.append("filler or scratch, which is nothing to rely on")
            return
        if write.call.is_atomic:
            node.notes.append("combined atomically with what was there")
            if self._recording.last_write(write.memory, address, write.time):
                yield self._before_rounds(node, node.element)
        for read in (read for read in write.call.reads if read.time < write.time):
            for position in self._positions(node, probe, read):
                seen_as = dtype if read.view.dtype == write.view.dtype else read.view.dtype
                used = probe.bits_used(read, position)
                source = Element(read, read.address_of(position), seen_as, used)
                is_in_place = read.memory is write.memory and source.address == address
                yield self._before_rounds(node, source) if is_in_place else self._producer(source)

    def _positions(self, node: Node, probe: Probe, read: Access) -> list[int]:
        """Those that the node is made of. Of many, the one that tells most."""
        if probe.holds_addresses(read):
            write, address, _, _ = node.element
            return [write.position_of(address) or 0] * (read.count == write.count)
        found: list[int] = []
        rest = np.arange(read.count)
        while len(found) <= _MOST_FOLLOWED and (at := probe.first(read, rest)) is not None:
            found.append(int(rest[at]))
            rest = rest[at + 1 :]
        if len(found) <= _MOST_FOLLOWED:
            return found
        backwards = np.arange(read.count)[::-1]
        last = int(backwards[probe.first(read, backwards) or 0])
        ranked = _by_interest(kept_values(read).ravel(), read.unwritten, node.value)
        chosen = int(ranked[probe.first(read, ranked) or 0])
        first, last = (
            index_of(read, read.address_of(p), read.view.dtype) for p in (found[0], last)
        )
        node.notes.append(f"of {read.view.owner.name}[{first}] to [{last}]; one is followed")
        return [chosen]

    def _before_rounds(self, node: Node, source: Element) -> Node:
        """Of a loop that accumulates in one place, only the round that tells most is followed."""
        call, rounds, time = node.element.access.call, [], source.access.time
        memory, address = source.access.memory, source.address
        while (write := self._recording.last_write(memory, address, time)) and _is_round(
            write, call
        ):
            rounds.append(write)
            time = write.time
        if len(rounds) < _LEAST_ROUNDS:
            return self._producer(source)
        values = [value_of(node.element._replace(access=write)) for write in rounds]
        faulty = [write for write, value in zip(rounds, values, strict=True) if fault_of(value)]
        # The first bad round; or the last good one, if the node is the first bad; or the start.
        chosen = faulty[-1] if faulty else rounds[0 if fault_of(node.value) else -1]
        if skipped := rounds.index(chosen):
            node.notes.append(f"after {skipped:,} more rounds of this line")
        return self._producer(source, chosen.time + 1)

    def _scalars(self, node: Node) -> Iterator[Node]:
        recording, call = self._recording, node.element.access.call
        for scalar in call.scalars:
            spelled = f"{scalar:.9g}" if isinstance(scalar, float | np.floating) else scalar
            node.notes.append(f"with the scalar {spelled}")
            if equal := scalars.equal_read(recording, call, scalar):
                yield self._direct(equal[0], equal[0].address_of(equal[1]), node.element.dtype)
            elif scalars.is_constant(recording, call, scalar) or not (
                reads := scalars.likely_reads(recording, call)
            ):
                node.is_constant = node.value == scalar
            else:
                yield from self._inferred(node, reads, False)

    def _inferred(self, node: Node, reads: list[Access], by_place: bool = True) -> Iterator[Node]:
        """A read of as many elements as the write is taken to line up with it."""
        write, address, dtype, _ = node.element
        if reads:
            node.notes.append("sources inferred from the reads before it")
        for read in reads:
            size, ratio = read.view.dtype.itemsize, read.region.size / write.region.size
            offset = write.offset_of(address)
            if by_place and ratio in _WIDTH_RATIOS and write.region.size > 8:
                yield self._direct(read, read.address_at(int(offset * ratio)), dtype)
                continue
            seen_as = self._dtype_at(read, read.region.start, dtype)
            values = np.frombuffer(
                kept_values(read).tobytes(), seen_as, read.region.size // seen_as.itemsize
            )
            flags = read.unwritten if size == seen_as.itemsize else None
            chosen = int(_by_interest(values, flags, node.value)[0]) if values.size else 0
            source = self._direct(read, read.address_at(chosen * seen_as.itemsize), dtype)
            if values.size > 1:
                source.notes = [f"one of the {values.size:,} elements that the line reads"]
            yield source

    def _direct(self, read: Access, address: int, dtype: DType) -> Node:
        return self._followed(Element(read, address, self._dtype_at(read, address, dtype)))

    def _dtype_at(self, read: Access, address: int, otherwise: DType) -> DType:
        """Native code tells only the size of an access, so the data's last writer is asked."""
        if read.call.instruction:
            return read.view.dtype
        write = self._recording.last_write(read.memory, address, read.time)
        if write and write.call.instruction:
            return write.view.dtype
        return self._recording.dtypes.get(read.view.owner, otherwise)


def _is_round(write: Access, like: Call) -> bool:
    """Whether it is the same call, on what the last round has left."""
    call = write.call
    is_same = (call.site, call.name) == (like.site, like.name)
    return is_same and (
        call.is_atomic or (call.args[0] == like.args[0] and call.args[0] in call.args[1:])
    )


def _by_interest(values: Array, unwritten: Array | None, result: Any) -> Array:
    """Positions: the result itself first, and then by size. A bad result has bad ones first."""
    wide = values.astype(np.float64)
    if not fault_of(result):
        return np.lexsort((-np.abs(wide), wide != result))
    junk = np.zeros(wide.size, bool) if unwritten is None else unwritten.ravel() != 0
    return np.lexsort((-np.abs(wide), ~np.isnan(wide), ~junk))
