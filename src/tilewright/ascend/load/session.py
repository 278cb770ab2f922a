"""One run of a built kernel: its child process on one side, and the simulator on the other."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.load import wire
from tilewright.ascend.load.address_space import AddressSpace, whole_pages
from tilewright.ascend.load.bridge import Bridge
from tilewright.ascend.load.cache import warnings_of
from tilewright.ascend.load.child import Child, Exit, Failure, Invocation, Limits
from tilewright.ascend.load.diagnostics import missing_api, narrowing_findings
from tilewright.ascend.load.operands import Lacked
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
        self._fields: list[dict[str, Any]] = [{}]  # the tiling data, and the structs open in it
        self._bridge: Bridge | None = None
        self._opened: set[GlobalTensor] = set()
        self._in_lockstep = False
        self._workspace: GlobalTensor | None = None

    def run(
        self, arguments: Sequence[Any], cores: int, workspace: GlobalTensor | None = None
    ) -> bool:
        """Launch the entry, or with 0 cores call it on the host. False after a fatal finding."""
        self._workspace = workspace
        if not self._converse(None, lambda: self._enter(arguments, cores)):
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

    def _converse(self, invocation: Invocation | None, talk: Callable[[], object]) -> bool:
        chip = self.machine.chip
        for finding in narrowing_findings(warnings_of(self._program)):
            self.machine.report.add(finding)
        with (
            AddressSpace(self.machine.memory.tensors) as self.space,
            Child(self._program, chip, self._limits, [self.space.file], invocation) as self.child,
        ):
            try:
                self.child.send(wire.words(self.space.file, self.space.size))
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
            raise ArgumentValueError(
                f"{site}: the launch asks for {cores} cores; launch from 1 to {MAX_CORES}"
            )
        machine = self.machine
        before = {t: (t.loaded_bytes, t.stored_bytes) for t in machine.memory.tensors}
        machine.cores, self._fields = [], [{}]
        self._opened.clear()  # a launch starts with all of GM closed
        self.child.may_be_silent = False
        try:
            machine.launch(self._body, cores)
        finally:  # a launch that a fault has ended has a timeline too
            self.traffic = {
                tensor: (tensor.loaded_bytes - loaded, tensor.stored_bytes - stored)
                for tensor, (loaded, stored) in before.items()
            }
            self.launches += [self._summarise(machine.cores)] if machine.cores else []
        self.child.may_be_silent = self.child.is_whole_program
        self._bridge = None
        self.child.send(wire.words(-1))

    def _summarise(self, cores: list[Core]) -> Launch:
        loaded = written = 0  # the least that the launch has to move
        for tensor, (reads, writes) in self.traffic.items():
            loaded += min(tensor.size, reads) * (tensor.role is not Role.OUTPUT)
            is_result = tensor.role is not Role.INPUT and tensor is not self._workspace
            written += min(tensor.size, writes) * is_result
        size = self._workspace.size if self._workspace else 0
        mode = self.machine.schedule_mode or 0
        tiling = Tiling(len(cores), self.tiling_key, size, self._fields[0], mode)
        logs = [core.log for core in cores]
        launch = summarise(tiling, cores[0], logs, loaded, written, self.machine.auto_sync)
        return replace(launch, stored_bytes={t.name: n for t, (_, n) in self.traffic.items()})

    def _body(self, core: Core) -> Iterator[None]:
        bridge = Bridge(core, self.space)
        while True:
            self._bridge = bridge
            self.child.send(wire.words(core.index))
            name = ""
            while name != "SyncAll":
                name, site, tokens = self._next()
                if name == "Return":
                    return
                try:
                    answer = bridge.perform(name, site, tokens)
                except Lacked as lacked:
                    raise missing_api(str(lacked), str(site)) from None
                if answer is not None:
                    self.child.send(answer)
            yield

    def _next(self) -> tuple[str, Site, list[bytes]]:
        """The next message that is not dealt with here."""
        while True:
            try:
                message = name, _, tokens = self.child.receive()
            except Error:
                raise
            except (ValueError, IndexError):
                problem = "the code has overwritten memory that is not its own"
                raise Failure("crash", problem, "check its pointers and arrays", None) from None
            if self._in_lockstep:
                self.child.send(wire.words(0))
            if name in _DECLARATIONS:
                continue
            if name == "LogError":
                print(wire.plain(tokens[0]), file=sys.stderr)
            elif name == "RawAccess":
                self._open(wire.plain(tokens[0]))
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

    def _open(self, address: int) -> None:
        """Let a raw pointer into a tensor. One fault opens it to reads, the next to writes."""
        found = self.space.find(address)
        is_barred = self.child.is_whole_program and not self._bridge  # host code, as on a device
        if is_barred or not found or not 0 <= found[1] < whole_pages(found[0].padded_size):
            self.child.send(wire.words(0, 0, 0, 0))
            return
        tensor = found[0]
        writes = tensor in self._opened
        self._opened.add(tensor)
        if writes or tensor.role is not Role.INPUT:
            self._give_up_on(tensor, writes)
        # What a raw pointer sees must be up to date, so the child may no longer run ahead.
        self._in_lockstep |= writes or tensor.role is not Role.INPUT
        size = whole_pages(tensor.padded_size)
        self.child.send(wire.words(self.space.offsets[tensor], size, writes, self._in_lockstep))

    def _give_up_on(self, tensor: GlobalTensor, writes: bool) -> None:
        if writes:
            tensor.unwritten[:] = 0
            tensor.stored_bytes += tensor.size
        if self._bridge and tensor.stored_bytes:
            self._bridge.core.report(
                "unchecked",
                f"after this line {tensor.name} is reached through a raw pointer, "
                "which the sanitizer cannot follow",
                "use GetValue and SetValue of a GlobalTensor to have such accesses checked",
                buffer=tensor.name,
            )

    def _report_failure(self, failure: Failure) -> None:
        core = self._bridge.core if self._bridge else None
        site = failure.site or (core.site if core else self.machine.site)
        in_ub = "SIGSEGV" in failure.problem and 0 <= failure.address < self.machine.chip.ub_bytes
        if in_ub and self._bridge and self._bridge.took_ub_address:
            raise missing_api("raw pointers into UB", str(site))
        if not core and (found := self.space.find(failure.address)):
            failure.problem = f"host code reaches into {found[0].name}, which is device memory"
            failure.fix = "copy to or from it with aclrtMemcpy"
        self.machine.report.add(failure.finding(site, core.index if core else None))
