"""Sorts, and their first k elements.

Each element becomes an integer *key* that orders as the element should. An *item* has the key in
its upper half and the position in its lower, so no two are equal and any sort of them is stable.
Quicksort partitions the items without branching, and skips the parts that lie past k.

For a small k, most elements never become items. The line is dealt into 2k piles, and the k-th
smallest of the piles' smallest keys is a bound that at least k keys meet, and seldom many more.
"""

from tilewright.cpu.codegen import convert
from tilewright.cpu.codegen.access import Lanes, Run
from tilewright.cpu.codegen.builder import LlvmFunction, Module, Value
from tilewright.cpu.codegen.lines import LineFrame
from tilewright.cpu.codegen.types import I64, Type, bits_of, integer, vector
from tilewright.cpu.kernel import Access
from tilewright.cpu.line_kernel import LineKernel
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.schedule.steps import Sort, computed_in

_SHORT = 8  # so few items are ranked by comparing every pair
_MIN_PILE = 3  # with fewer keys in each pile, the bound is not worth finding
_MIX = 0x2545F4914F6CDD1D  # an odd multiplier, for pivots that no ordinary pattern defeats


def write(kernel: LineKernel, machine: Machine, name: str) -> str:
    frame = LineFrame(kernel, machine, name)
    sorter = _Sorter(frame)
    _write_quicksort(frame.code.module, sorter.item)
    with frame.tasks() as (addresses, _, _):
        sorter.make_keys(addresses[0])
        frame.code.call("quicksort", I64, sorter.items, sorter.make_items(), frame.count)
        sorter.write_results(addresses)
    return frame.finish()


class _Sorter:
    def __init__(self, frame: LineFrame) -> None:
        assert isinstance(frame.kernel.step, Sort)
        self._frame, self._step, self._code = frame, frame.kernel.step, frame.code
        self._length, self._width = frame.along.extent, frame.machine.lanes
        self._bytes = frame.kernel.key_bytes
        self._key, self.item = integer(8 * self._bytes), integer(16 * self._bytes)
        self._last_key = 2 ** (8 * self._bytes - 1) - 1
        self._keys = frame.scratch
        self.items = frame.scratch + ((self._length + 63) & -64) * self._bytes

    def make_keys(self, line: Value) -> None:
        """Lanes past the line get the last key."""
        frame, code, width = self._frame, self._code, self._width
        access = Access.CONTIGUOUS if frame.kernel.is_contiguous else Access.STRIDED
        stored = convert.stored_type(frame.dtype(0))
        run, dtype = Run(line, stored, access, frame.along.strides[0]), computed_in(frame.dtype(0))

        def store(lanes: Lanes) -> None:
            keys = self._ordered(frame.load(0, run, lanes, dtype), dtype)
            keys = keys if lanes.filled is None else lanes.mask().select(keys, self._last_key)
            self._keys.store(keys, lanes.start * self._bytes)

        whole = self._length & -width
        with code.range(0, whole, width) as start:
            store(Lanes(start, width))
        with code.when(whole < self._length):
            store(Lanes(whole, width, self._length - whole))

    def _ordered(self, x: Value, dtype: dtypes.DType) -> Value:
        keys = x
        if x.is_float:  # adding 0 turns -0 into 0; a negative float's bits count downwards
            bits, size = (x + 0.0).bits(), bits_of(x.element)
            largest = 2 ** (size - 1) - 1
            keys = x.is_nan().select(largest, bits ^ ((bits >> size - 1) & largest))
        keys = keys.cast(self._key, signed=dtype.kind != "u")
        return ~keys if self._step.descending else keys

    def _load_keys(self, start: Value) -> Value:
        return self._keys.load(vector(self._key, self._width), start * self._bytes)

    def _put(self, place: Value, key: Value, position: Value) -> None:
        item = key.cast(self.item) << 8 * self._bytes | position.cast(self.item, signed=False)
        self.items.store(item, place * (2 * self._bytes))

    def _bound(self, piles: Value) -> Value:
        code, width = self._code, self._width
        with code.range(0, piles, width) as first:
            least = code.variable(self._load_keys(first))
            with code.range(first + piles, self._length, piles) as start:
                least.set(least.get().intrinsic("smin", self._load_keys(start)))
            spilled = code.spill(least.get())
            with code.range(0, width) as lane:
                self._put(first + lane, spilled.load(self._key, lane * self._bytes), first + lane)
        code.call("quicksort", I64, self.items, piles, self._frame.count)
        kth = self.items.load(self.item, (self._frame.count - 1) * (2 * self._bytes))
        return (kth >> 8 * self._bytes).cast(self._key)

    def make_items(self) -> Value:
        """Of the keys that may be among the first k. Gives how many those are."""
        code, width = self._code, self._width
        piles, count = (self._frame.count * 2 + width - 1) & -width, code.variable(0)
        is_worth = piles * _MIN_PILE <= self._length
        with code.when(~is_worth):
            with code.range(0, self._length) as position:
                self._put(position, self._keys.load(self._key, position * self._bytes), position)
            count.set(self._length)
        with code.when(is_worth):
            bound = self._bound(piles).splat(width)
            with code.range(0, self._length, width) as start:
                exists = Lanes(start, width, (self._length - start).at_most(width)).mask()
                meets = (self._load_keys(start) <= bound) & exists
                bits = code.emit(integer(width), f"bitcast {meets} to {integer(width)}")
                left = code.variable(bits.cast(I64, signed=False))
                with code.loop(lambda: left.get().differs(0)):
                    never_zero = code.constant(1, integer(1))
                    position = start + code.overloaded("cttz", [I64], I64, left.get(), never_zero)
                    key = self._keys.load(self._key, position * self._bytes)
                    self._put(count.get(), key, position)
                    count.add(1)
                    left.set(left.get() & (left.get() - 1))
        return count.get()

    def write_results(self, line: list[Value]) -> None:
        """Values are read again, since a key keeps neither the sign of 0 nor a NaN's bits."""
        frame, step, one = self._frame, self._step, Lanes(self._code.word(0), 1)
        with self._code.range(0, frame.count) as place:
            item = self.items.load(self.item, place * (2 * self._bytes))
            position = item.cast(self._key).cast(I64, signed=False)
            at = frame.along.advance(line, place)
            if step.indices is not None:
                run = frame.run(step.indices, at[step.indices])
                frame.store(step.indices, run, one, position.splat(1), dtypes.int64)
            if step.values is not None:
                dtype, source = frame.dtype(0), line[0] + position * frame.along.strides[0]
                value = frame.load(0, frame.run(0, source), one, dtype)
                frame.store(step.values, frame.run(step.values, at[step.values]), one, value, dtype)


def _write_quicksort(module: Module, item: Type) -> None:
    """quicksort(items, count, wanted): afterwards the first `wanted` items are in their places."""
    code, size = LlvmFunction(module, "quicksort", 3), bits_of(item) // 8
    items, count, wanted = (code.variable(arg) for arg in code.args)
    with code.loop(lambda: (count.get() > _SHORT) & (wanted.get() > 0)):
        base, below = items.get(), _partition(code, items.get(), count.get(), item)
        above, rest = count.get() - below - 1, base + (below + 1) * size
        still_wanted = wanted.get() - below - 1
        # Recursing into the smaller part bounds the stack.
        is_left = below < above
        smaller = (is_left.select(a, b) for a, b in ((base, rest), (below, above)))
        code.call("quicksort", I64, *smaller, is_left.select(wanted.get(), still_wanted))
        items.set(is_left.select(rest, base))
        count.set(is_left.select(above, below))
        wanted.set(is_left.select(still_wanted, wanted.get()))
    with code.when((count.get() > 1) & (wanted.get() > 0)):
        _place_by_rank(code, items.get(), count.get(), item)
    code.finish()


def _partition(code: LlvmFunction, items: Value, count: Value, item: Type) -> Value:
    """Around the median of three items. Gives how many are below it, which is its new place."""
    size, last = bits_of(item) // 8, count - 1
    seed, third = (count + items.load(I64)) * _MIX, count // 3
    offset = (seed.shift_right_unsigned(32) * third.at_most(2**31)).shift_right_unsigned(32)
    places = [items + (offset + third * part) * size for part in range(3)]
    a, b, c = (place.load(item) for place in places)
    pivot = a.intrinsic("smin", b).intrinsic("smax", a.intrinsic("smax", b).intrinsic("smin", c))
    home = pivot.equals(a).select(places[0], pivot.equals(b).select(places[1], places[2]))
    home.store(items.load(item, last * size))
    edge = code.variable(items)
    with code.range(items, items + last * size, size) as at:
        value = at.load(item)
        at.store(edge.get().load(item))
        edge.get().store(value)
        edge.add((value < pivot).cast(I64, signed=False) * size)
    items.store(edge.get().load(item), last * size)
    edge.get().store(pivot)
    return (edge.get() - items) // size


def _place_by_rank(code: LlvmFunction, items: Value, count: Value, item: Type) -> None:
    """Each item goes to the place that the number of smaller ones gives, with no branch to miss."""
    size, largest = bits_of(item) // 8, 2 ** (bits_of(item) - 1) - 1
    spare = code.stack(size // 8)
    exists = [count > place for place in range(_SHORT)]
    # There is room past the last item, so reading there is harmless.
    values = [there.select(items.load(item, at * size), largest) for at, there in enumerate(exists)]
    for value, there in zip(values, exists, strict=True):
        smaller = (
            (other < value).cast(I64, signed=False) for other in values if other is not value
        )
        there.select(items + sum(smaller, code.word(0)) * size, spare).store(value)
