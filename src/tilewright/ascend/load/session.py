"""One run of a built kernel: its child process on one side, and the simulator on the other.

The two share GM and UB (`address_space`), and talk over a socket in lines of text (`wire`). Host
code's messages are served here. For a launch, the machine gives each core its turns, and
`core_messages` acts on what that core sends.
"""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.load import debugger, wire
from tilewright.ascend.load.address_space import AddressSpace
from tilewright.ascend.load.bridge import Bridge
from tilewright.ascend.load.cache import warnings_of
from tilewright.ascend.load.child import Child, Exit, Failure, Invocation, Limits
from tilewright.ascend.load.core_messages import CoreMessages, Message
from tilewright.ascend.load.diagnostics import narrowing_findings
from tilewright.ascend.load.known_lines import CheckedCalls
from tilewright.ascend.load.scripted_lines import LineMatcher
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import Halt
from tilewright.ascend.sim.global_memory import GlobalTensor, Role
from tilewright.ascend.sim.launch import Launch, summarise
from tilewright.ascend.sim.machine import Machine
from tilewright.ascend.sim.tiling import MAX_CORES, Tiling
from tilewright.errors import ArgumentTypeError, ArgumentValueError, Error
from tilewright.ir.shapes import Shape

_WORD = np.dtype(np.uint64)
_DECLARATIONS = ("Field", "TilingClass")  # host code's macros send these, before main


class TensorList(NamedTuple):
    """A list argument. The kernel is given `table`, which holds the members' addresses."""

    table: GlobalTensor
    members: Sequence[GlobalTensor]

    @staticmethod
    def of(
        machine: Machine, name: str, members: Sequence[GlobalTensor], shapes: Sequence[Shape]
    ) -> TensorList:
        records = [word for shape in shapes for word in (len(shape), *shape)] or [0]
        records[0] |= len(members) << 32
        words = [(1 + len(records)) * _WORD.itemsize, *records, *[0] * len(members)]
        return TensorList(machine.upload(name, np.array(words, _WORD)).owner, members)


# Does what a message of host code asks for. It gives the answer, if the code waits for one.
Service = Callable[[Site, list[bytes]], bytes | None]


class Session:
    """An argument is a GlobalTensor, a TensorList, None, a number, or the bytes of a struct.

    Launches are run here. Every other message of host code goes to one of `services`.
    """

    def __init__(self, machine: Machine, program: Path, limits: Limits) -> None:
        self.machine, self._program, self._limits = machine, program, limits
        self.services: dict[str, Service] = {}
        self.launches: list[Launch] = []
        self.traffic: dict[GlobalTensor, tuple[int, int]] = {}  # loaded and stored by the last one
        self.tiling_key = 0
        self.tiling_site: Site | None = None  # where an operator's host code sets the core count
        self._fields: list[dict[str, Any]] = [{}]  # the tiling data, and the structs open in it
        self._bridge: Bridge | None = None
        self._checked: set[Hashable] = set()
        self._workspace: GlobalTensor | None = None

    def run(
        self, arguments: Sequence[Any], cores: int, workspace: GlobalTensor | None = None
    ) -> bool:
        """Launch the entry, or with 0 cores call it on the host. False after a fatal finding."""
        self._workspace = workspace
        if not self._converse(None, lambda: self._enter(arguments, cores), is_lazy=cores > 0):
            return False
        self.machine.memory.check_outputs(self.machine.report, self.machine.site)
        return True

    def run_main(self, invocation: Invocation) -> int | None:
        """Run a whole program. Gives its exit status, or None after a fatal finding."""
        try:
            self._converse(invocation, self._serve)
        except Exit as end:
            return end.status
        return None

    def _converse(
        self, invocation: Invocation | None, talk: Callable[[], object], is_lazy: bool = False
    ) -> bool:
        chip = self.machine.chip
        for finding in narrowing_findings(warnings_of(self._program)):
            self.machine.report.add(finding)
        with (
            AddressSpace(self.machine.memory.tensors, is_lazy) as self.space,
            Child(
                self._program,
                chip,
                self._limits,
                [self.space.file],
                invocation,
                debugger.is_wanted(),
            ) as self.child,
        ):
            try:
                self.child.send(self.space.layout(is_closed_to_host=invocation is not None))
                self.space.base = wire.plain(self._next()[2][0])
                talk()
            except Halt:
                return False
            except Failure as failure:
                self._report_failure(failure)
                return False
        return True

    def _serve(self, until: str = "Done") -> tuple[Site, list[bytes]]:
        """Do what host code asks for, up to the message `until`."""
        while (message := self._next())[0] != until:
            name, site, tokens = message
            if name == "Launch":
                self._launch(site, wire.plain(tokens[0]))
            elif name not in self.services:
                raise Failure("crash", f"host code calls {name}", "launch it with <<<>>>", site)
            elif (answer := self.services[name](site, tokens)) is not None:
                self.child.send(answer)
        return message[1:]

    def _enter(self, arguments: Sequence[Any], cores: int) -> None:
        self.machine.site, (count,) = self._serve(until="Entry")
        if wire.plain(count) > len(arguments) or (
            wire.plain(count) < len(arguments) and not self._workspace
        ):
            raise ArgumentTypeError(
                f"the entry in {self.machine.site.file} has {wire.plain(count)} parameters, but is "
                f"given {len(arguments)} arguments; pass one for each"
            )
        workspace = self.space.address(self._workspace) if self._workspace else 0
        self.child.send(wire.words(cores, workspace))
        for position, argument in enumerate(arguments[: wire.plain(count)]):
            self.child.send(self._encode(position, argument, *map(wire.plain, self._next()[2])))
        self._serve()

    def _encode(self, position: int, value: Any, is_pointer: int, code: int, size: int) -> bytes:
        if isinstance(value, TensorList):
            addresses = list(map(self.space.address, value.members))
            words = value.table.data[: value.table.size].view(_WORD)
            words[len(words) - len(addresses) :] = addresses
            value = value.table
        dtype = wire.DTYPES.get(code)
        if isinstance(value, GlobalTensor | None) and (is_pointer or dtype == _WORD):
            return wire.words(self.space.address(value) if value else 0)
        if isinstance(value, bytes) and len(value) == size and not is_pointer:
            return value
        if dtype is not None and isinstance(value, numbers.Real | np.bool_):
            if dtype.kind not in "iub":
                with np.errstate(over="ignore"):
                    return np.array(value, dtype).tobytes()
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if isinstance(value, numbers.Integral | np.bool_) and low <= int(value) <= high:
                return np.array(value, dtype).tobytes()
        wanted = "an array or None" if is_pointer else f"the {size} bytes of a struct"
        given = "an array" if isinstance(value, GlobalTensor) else repr(value)
        raise ArgumentTypeError(
            f"argument {position} is {given}, which does not fit its parameter; "
            f"pass {wanted if dtype is None else f'a number that {dtype} holds'}"
        )

    def _launch(self, site: Site, cores: int) -> None:
        if not 0 < cores <= MAX_CORES:
            problem, fix = f"the launch asks for {cores} cores", f"launch from 1 to {MAX_CORES}"
            if self.child.is_whole_program:
                raise Failure("bad-argument", problem, fix, site)
            raise ArgumentValueError(f"{site}: {problem}; {fix}")
        machine = self.machine
        before = {t: (t.loaded_bytes, t.stored_bytes) for t in machine.memory.tensors}
        machine.cores, self._fields = [], [{}]
        self.child.may_be_silent = False
        try:
            machine.launch(partial(self._body, {}), cores)
        finally:  # a launch that a fault has ended has a timeline too
            self.traffic = {
                tensor: (tensor.loaded_bytes - loaded, tensor.stored_bytes - stored)
                for tensor, (loaded, stored) in before.items()
            }
            self.launches += [self._summarise(machine.cores, site)] if machine.cores else []
        self.child.may_be_silent = self.child.is_whole_program
        self._bridge = None
        self.child.send(wire.words(-1, 0))

    def _summarise(self, cores: list[Core], site: Site) -> Launch:
        loaded = written = 0  # the least that the launch has to move
        for tensor, (reads, writes) in self.traffic.items():
            loaded += min(tensor.size, reads) * (tensor.role is not Role.OUTPUT)
            is_result = tensor.role is not Role.INPUT and tensor is not self._workspace
            written += min(tensor.size, writes) * is_result
        size = self._workspace.size if self._workspace else 0
        mode = self.machine.schedule_mode or 0
        tiling = Tiling(len(cores), self.tiling_key, size, self._fields[0], mode)
        site = self.tiling_site or site
        launch = summarise(tiling, cores, site, loaded, written, self.machine.auto_sync)
        return replace(launch, stored_bytes={t.name: n for t, (_, n) in self.traffic.items()})

    def _body(self, calls: CheckedCalls, core: Core) -> Iterator[None]:
        """Starts a core in the child. Its lines are acted on, unless they are a script's."""
        self._note_progress()  # the core before it has ended, or has come to its first wait
        ub = self.space.take_ub(core.chip.ub_bytes)
        self.child.send(wire.words(core.index, ub.offset))
        matcher = LineMatcher(self.child, self.space, ub)
        if not self.machine.scripts.play(core, matcher.match):
            bridge = self._bridge = Bridge(core, self.space, self._checked)
            has_played = matcher.played > 0
            messages = CoreMessages(self.machine, self.child, bridge, calls, ub, has_played)
            for _ in messages.run(self._next):
                yield
                self._bridge = bridge  # other cores have run meanwhile
            bridge.close()
        self.space.give_back(ub)
        self._note_progress()

    def _note_progress(self) -> None:
        """The time limit is against endless loops, and a large call is none. Only the first launch
        gets more time, since a loop of launches might not end either."""
        if not self.launches and not self.child.is_whole_program:
            self.child.restart_clock()

    def _next(self) -> Message:
        """The next message that is not dealt with here."""
        while True:
            try:
                message = name, _, tokens = self.child.receive()
            except Error:
                raise
            except (ValueError, IndexError):
                problem = "the code has overwritten memory that is not its own"
                raise Failure("crash", problem, "check its pointers and arrays", None) from None
            if name in _DECLARATIONS:
                continue
            if name == "LogError":
                print(wire.plain(tokens[0]), file=sys.stderr)
            elif name == "Share":
                self.space.share(self.space.owners[wire.plain(tokens[0])])
                self.child.send(wire.words(0))
            elif name == "TilingField":
                field, code, is_array = wire.plain(tokens[0]), *wire.split(tokens[1])[1], tokens[2]
                values = np.frombuffer(wire.raw(tokens[3]), wire.DTYPES[code]).tolist()
                self._fields[-1][field] = values if wire.plain(is_array) else values[0]
            elif name == "TilingStruct" and (field := wire.plain(tokens[0])):
                self._fields.append(self._fields[-1].setdefault(field, {}))
            elif name == "TilingStruct":
                self._fields.pop()
            else:
                return message

    def _report_failure(self, failure: Failure) -> None:
        core = self._bridge.core if self._bridge else None
        site = failure.site or (core.site if core else self.machine.site)
        if not core and (found := self.space.find(failure.address)):
            failure.problem = f"host code reaches into {found[0].name}, which is device memory"
            failure.fix = "copy to or from it with aclrtMemcpy"
        self.machine.report.add(failure.finding(site, core.index if core else None))
