"""Carries one core's calls from native code to the simulator, and the answers back.

A message names a call, and has a token for each argument. The tokens become the simulator's
operands, and the call is checked and executed. One that would come to the same on any core is then
offered as `repeatable`, so that `known_lines` can act on its line without parsing it again.
"""

import linecache
import re
import sys
from collections.abc import Callable, Hashable
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import REPEAT, find_chip, whole_blocks
from tilewright.ascend.isa.instructions import TABLE, Instruction
from tilewright.ascend.isa.instructions.base import Refusal
from tilewright.ascend.isa.instructions.casts import Cast, convert
from tilewright.ascend.isa.instructions.copies import DataCopy, DataCopyPad
from tilewright.ascend.isa.operands import (
    DataCopyExtParams,
    HardEvent,
    Pipe,
    Position,
    RoundMode,
    Space,
    View,
)
from tilewright.ascend.load import operands, wire
from tilewright.ascend.load.address_space import UB_STRIDE, AddressSpace
from tilewright.ascend.load.known_lines import Again, CheckedCall
from tilewright.ascend.load.places import BY_ADDRESS, Places
from tilewright.ascend.load.repeat_forms import table_calls
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer, Pool, Queue, Scratch, State
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.datapath import CheckedDatapath
from tilewright.ir.dtypes import DType

_TOKENS_REMEMBERED = 4096
_ANSWER_A_WORD = (
    "GatherMask",
    "AdjustSoftMaxRes",
    "GetAccVal",
    "GetReduceMaxMinCount",
    "ReadCmpMask",
)
_UB_SLACK = 256 << 10  # bytes past UB's end that a kernel may lay out and still run on
_NAMED_ARGUMENT = re.compile(r"Init(?:Buffer|BufPool)\s*\(\s*(?:this->)?([^,()]+),")


class Bridge:
    """Most calls are rows of the instruction table. Those with a method here need more."""

    def __init__(self, core: Core, space: AddressSpace, checked: set[Hashable]) -> None:
        """`checked` has the signatures of calls that have passed their check, on any core."""
        assert isinstance(core.datapath, CheckedDatapath)
        self.core, self.datapath, self.places = core, core.datapath, Places(core, space)
        self.repeatable: CheckedCall | None = None  # the last call, if it is simple
        self._checked, self._is_plain = checked, False
        self._known: dict[bytes, Any] = {}
        self._resources: dict[int, Scratch | Pool] = {}
        self._pipes: list[Pool] = []
        self._pipe: Pool | None = None  # the one that has laid out UB
        self._is_overbooked = False
        self._methods: dict[str, Callable[..., bytes | None]] = {
            "TPipe": self._new_pipe,
            "InitQueue": self._init_queue,
            "InitBuffer": self._init_buffer,
            "InitBufPool": self._init_pool,
            "PopStackBuffer": self._free_end,
            "BorrowScratch": self._borrow,
            "Cast": self._cast,
            "MrgSort": lambda *args: wire.words(*self._call("MrgSort", *args)),
            "HasIdleBuffer": lambda q: wire.words(any(b.state is State.FREE for b in q.buffers)),
            "GetSystemCycle": lambda: wire.words(len(core.log)),
            "DataSyncBarrier": core.complete_scalar_accesses,
            "GetSpr": lambda: core.order(HardEvent.V_S),
            "GetPhyAddr": self.places.expose,
            "MaskLeftCounting": lambda: core.report_mode("SetMaskCount", "SetMaskNorm", core.site),
            "LoopsLeftOn": lambda: core.report_mode(
                "SetLoopModePara", "ResetLoopModePara", core.site
            ),
            "InitGlobalMemory": self._fill_global,
            "CleanEntireCache": lambda: self.datapath.clean_cache(None),
            "ScalarCast": _cast_scalar,
            "DumpTensor": self._dump,
            "Finding": core.report,
            "Trap": lambda: core.halt("crash", "the kernel calls Trap", "see what leads there"),
        }
        for name in _ANSWER_A_WORD:
            self._methods[name] = partial(self._answer, name)
        for name in ("AllocTensor", "EnQue", "DeQue", "FreeTensor"):
            self._methods[name] = partial(self._use_queue, name)

    def close(self) -> None:
        """Its methods refer to it, which would keep all of GM alive until the next collection."""
        self._methods.clear()

    def perform(self, name: str, site: Site, tokens: list[bytes]) -> bytes | None:
        """Gives the answer, if the call waits for one."""
        self.core.site, self._is_plain = site, True
        self.repeatable = None
        known = self._known
        args = [known[token] if token in known else self._decode(token) for token in tokens]
        if method := self._methods.get(name):
            return method(*args)
        self._repeatable_row(name, *args)
        return None

    def _answer(self, name: str, *args: Any) -> bytes:
        return wire.words(self._call(name, *args) or 0)

    def _call(self, name: str, *args: Any) -> Any:
        core, row = self.core, TABLE[name]
        if (signature := _signature(row, args)) not in self._checked:
            self._check(row, args, signature)
        return core.execute(row, core.site, *args)

    def _check(self, row: Instruction, args: tuple[Any, ...], signature: Hashable) -> None:
        core = self.core
        try:
            row.check(core.chip, args)
            self._checked.add(signature)
        except Refusal as refusal:
            self._is_plain = False
            if not refusal.tolerated:
                if not _is_on_910b(row, args):
                    core.halt("bad-argument", refusal.problem, refusal.fix)
                core.report("bad-argument", refusal.problem, refusal.fix)  # its meaning is known

    # Calls that are made again, on this core or another

    def _offer(
        self,
        row: Instruction,
        args: tuple[Any, ...],
        in_gm: int | None = None,
        route: Position | None = None,
        has_scalar: bool = False,
    ) -> None:
        numbers = []
        for at, arg in enumerate(args):
            if type(arg) is View and arg.space is Space.UB:
                numbers.append((at, self.places.number_of(arg.owner)))
            elif isinstance(arg, Scratch | Pool):
                numbers += [(at, n) for n, each in self._resources.items() if each is arg]
        site = self.core.site
        self.repeatable = CheckedCall(row, site, args, numbers, in_gm, route, has_scalar)

    def bind(self, call: CheckedCall) -> Again | None:
        """None if this core has set up the call's queue in another way."""
        core, args = self.core, list(call.args)
        core.site = call.site
        for at, number in call.numbers:
            if type(view := args[at]) is View:
                args[at] = View(view.space, self.places.buffer(number), view.address, view.dtype)
            else:
                args[at] = self._resource(number)
        if call.route and (args[0].position is not call.route or _is_foreign(*args)):
            return None
        if call.has_scalar:
            start = partial(core.execute, call.row, call.site, *args[:-2])
            return lambda scalar: partial(start, scalar, args[-1])
        if call.in_gm is None:
            return partial(core.execute, call.row, call.site, *args)
        return partial(_copy_again, core, call.row, call.site, tuple(args), call.in_gm)

    # Operands

    def _decode(self, token: bytes) -> Any:
        if token.startswith(b"Bytes:"):
            return wire.plain(token)
        tag, values = wire.split(token)
        value: Any
        if tag == b"Local" and values[0] == BY_ADDRESS:  # its owner can change, so is not kept
            self._is_plain = False
            address, dtype = values[1] % UB_STRIDE, operands.dtype_of(values[2])
            return View(Space.UB, self.places.buffer_at(address), address, dtype)
        if tag == b"Local":
            buffer = self.places.buffer(values[0])
            value = View(Space.UB, buffer, values[1], operands.dtype_of(values[2]))
        elif tag == b"Global":
            origin, offset, code = values
            if not self.places.space.find(origin):  # then the offset decides which tensor it is
                self._is_plain = False
            value = View(
                Space.GM, *self.places.in_gm(origin, origin + offset), operands.dtype_of(code)
            )
        elif tag == b"Resource":
            value = self._resource(*values)
        else:
            value = operands.decode(tag, values)
        if not self._is_plain:
            return value
        if len(self._known) == _TOKENS_REMEMBERED:
            self._known.clear()
        self._known[token] = value
        return value

    def _resource(self, number: int) -> Scratch | Pool:
        if number not in self._resources:
            self.core.halt(
                "unallocated",
                "a queue, buffer or pool is used that never went through InitBuffer",
                "call InitBuffer or InitBufPool for it first",
            )
        return self._resources[number]

    # Laying out UB

    def _new_pipe(self, number: int) -> None:
        if number not in self._resources:
            self._pipes.append(Pool("UB", size=self.core.chip.ub_bytes))
            self._resources[number] = self._pipes[-1]

    def _claim(self, owner: Pool) -> Pool:
        """Each TPipe lays UB out from its start, which ends the life of the one before."""
        if owner is not self._pipe and owner in self._pipes:
            if self._pipe:
                self._call("Reset", self._pipe)
                self._call("PipeBarrier", Pipe.ALL)
            self._pipe = owner
        return owner

    def _make_room(self, owner: Pool, tenant: Scratch, size: int, count: int = 1) -> None:
        """The device does not check InitBuffer, and runs while nothing touches the excess."""
        core, size = self.core, whole_blocks(size) * count
        excess = size - self._free_bytes()
        if owner is self._pipe and 0 < excess <= _UB_SLACK and not self._is_overbooked:
            fault = owner.exhausted(tenant, size)
            core.report(fault.kind, fault.problem, fault.fix, buffer=fault.buffer)
            self._is_overbooked, owner.size = True, core.chip.ub_bytes + _UB_SLACK
            self.datapath.local.extend(owner.size)

    def _variable_name(self, number: int) -> str:
        """Of what is being set up, read off the line of the call."""
        file, line = self.core.site
        text = linecache.getline(file, line)
        found = _NAMED_ARGUMENT.findall(text) or _NAMED_ARGUMENT.findall(
            text + linecache.getline(file, line + 1)
        )
        return str(found[0]).strip() if len(found) == 1 else f"buffer {number}"

    def _init_queue(
        self, owner: Pool, number: int, position: Position, depth: int, *size: int
    ) -> bytes:
        fresh = Queue(self._variable_name(number), position=position, depth=depth or size[0])
        queue = self._resources.setdefault(number, fresh)
        if size[1] == 0:  # the device does not mind, while the queue stays unused
            problem = f"{queue.name} asks for buffers of 0 bytes"
            self.core.report(
                "bad-argument", problem, "ask for at least one", buffer=queue.name, harmless=True
            )
        assert isinstance(queue, Queue)
        self._make_room(self._claim(owner), queue, size[1], size[0])
        self._call("InitQueue", owner, queue, size[0], size[1] or 1)
        return self.places.number(*queue.buffers)

    def _init_buffer(self, owner: Pool, number: int, size: int) -> bytes:
        scratch = self._resources.setdefault(number, Scratch(self._variable_name(number)))
        assert isinstance(scratch, Scratch)
        self._make_room(self._claim(owner), scratch, size)
        self._call("InitBuffer", owner, scratch, size)
        return self.places.number(scratch.buffers[0])

    def _init_pool(self, owner: Pool, number: int, size: int, *shared: Pool) -> None:
        pool = self._resources.setdefault(number, Pool(self._variable_name(number)))
        self._call("InitBufPool", self._claim(owner), pool, size, *shared)

    def _free_bytes(self) -> int:
        return max(0, self.core.chip.ub_bytes - (self._pipe.used if self._pipe else 0))

    def _free_end(self) -> bytes:
        size = self._free_bytes()
        start = self.core.chip.ub_bytes - size
        return self.places.number(self.core.unmanaged("the free end of UB", start, size))

    def _borrow(self, routine: str) -> None:
        if self._free_bytes() < REPEAT:
            self.core.halt(
                "ub-exhausted",
                f"{routine} takes its scratch memory from the free end of UB, "
                f"which has {self._free_bytes()} bytes",
                "leave room after the last InitBuffer, or pass it a tmp tensor",
            )

    def _use_queue(self, name: str, position: Position, queue: Queue, operand: Any) -> None:
        queue.producer, queue.consumer = position.value  # EnQue<from, to> chooses them per call
        if _is_foreign(queue, operand):
            self._use_other_queue(name, queue, operand)
        else:
            self._call(name, queue, operand)
            if self._is_plain and position is queue.position:
                self._offer(TABLE[name], (queue, operand), route=position)
        queue.producer, queue.consumer = queue.position.value

    def _use_other_queue(self, name: str, queue: Queue, tensor: View) -> None:
        """A queue of the same position raises the same flags, so the run can go on."""
        own, buffer = queue.buffers, tensor.owner
        queues = (each for each in self._resources.values() if isinstance(each, Queue))
        if any(buffer in each.buffers and each.position is queue.position for each in queues):
            self.core.report(
                "queue-misuse",
                f"{name} of {queue.name} is given a tensor of {buffer.name}",
                "return each tensor to the queue that it came from",
                buffer=buffer.name,
                harmless=name == "FreeTensor",  # that marks the buffer itself, not the queue
            )
            queue.buffers = [*own, buffer]
        self._call(name, queue, tensor)
        queue.buffers = own

    # Data

    def _fill_global(self, dst: View, count: int, value: Any) -> None:
        """Through the free end of UB. Its stores may still be reading that when it returns."""
        self._borrow("InitGlobalMemory")
        core, size = self.core, self._free_bytes()
        buffer = Buffer.over("the free end of UB", core.chip.ub_bytes - size, size, len(core.log))
        tile, step = View(Space.UB, buffer, buffer.start, dst.dtype), size // dst.dtype.itemsize
        # Filling it again with the same bytes cannot disturb those stores.
        filled = min(whole_blocks(count * dst.dtype.itemsize), size) // dst.dtype.itemsize
        kept = self.datapath.count_holding(tile, value, filled)
        self._call("Duplicate", tile.at(kept), value, filled - kept)
        core.order(HardEvent.V_MTE3)
        for done in range(0, count, step):
            length = min(step, count - done) * dst.dtype.itemsize
            self._call("DataCopyPad", dst.at(done), tile, DataCopyExtParams(1, length))
        self._call("PipeBarrier", Pipe.MTE3)
        core.forget_shortcuts(buffer)

    def _cast(self, dst: View, src: View, mode: RoundMode, extent: Any) -> None:
        """A cast that the chip lacks compiles, and does nothing there. So the run goes on."""
        try:
            Cast.check_operands(self.core.chip, (dst, src, mode, 0))
        except Refusal as refusal:
            self.core.report("bad-argument", refusal.problem, refusal.fix)
        else:
            self._repeatable_row("Cast", dst, src, mode, extent)

    def _row(self, name: str, *args: Any) -> None:
        for each in table_calls(self.core, TABLE[name], args):
            self._call(name, *each)

    def _repeatable_row(self, name: str, *args: Any) -> None:
        """`_row`, where that is all that the message asks for."""
        core, row = self.core, TABLE[name]
        findings, calls = core.finding_count, list(table_calls(core, row, args))
        self._is_plain &= len(calls) == 1 and findings == core.finding_count
        for each in calls:
            self._call(name, *each)
        if not self._is_plain:
            return
        in_gm = [i for i, arg in enumerate(args[:2]) if type(arg) is View and arg.space is Space.GM]
        is_copy = in_gm and row in (DataCopy, DataCopyPad)
        has_scalar = row.ends_in_scalar and isinstance(args[-2], int | float | np.float32)
        self._offer(row, calls[0], in_gm[0] if is_copy else None, has_scalar=has_scalar)

    def _dump(self, view: View, label: int, count: int) -> None:
        values = np.array2string(self.datapath.peek(view, count), threshold=count)
        print(f"{self.core.site}: core {self.core.index}, dump {label}: {values}", file=sys.stderr)


def _signature(row: Instruction, args: tuple[Any, ...]) -> Hashable:
    """All that the check of a call looks at, given that C++ has fixed the shape of its Repeat."""
    parts: list[Any] = [row]
    for arg in args:
        if type(arg) is View:
            parts += arg.space, arg.dtype
        else:
            parts.append(arg if isinstance(arg, Enum | np.dtype) else type(arg))
    return tuple(parts)


def _is_foreign(queue: Queue, operand: Any) -> bool:
    return type(operand) is View and operand.owner not in queue.buffers


def _copy_again(
    core: Core, row: Instruction, site: Site, args: tuple[Any, ...], side: int, distance: int
) -> None:
    space, tensor, address, dtype = args[side]
    moved = View(space, tensor, address + distance, dtype)
    core.execute(row, site, *args[:side], moved, *args[side + 1 :])


def _is_on_910b(row: Instruction, args: tuple[Any, ...]) -> bool:
    try:
        row.check(find_chip("910B"), args)
    except Refusal:
        return False
    return True


def _cast_scalar(value: Any, source: DType, target: DType, mode: RoundMode) -> bytes:
    return wire.to_word(convert(np.array([value], source), target, mode)[0], target)
