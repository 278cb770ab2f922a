"""Python's half of the ACL runtime: device memory, and the copies to and from it.

runtime/acl.cpp asks before each allocation, copy and free. The bytes themselves are moved there;
here they are checked, and the sanitizer's record of which bytes are written is kept up to date.
"""

import linecache
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, whole_blocks
from tilewright.ascend.load import wire
from tilewright.ascend.load.programs.streams import DeviceAccess, Streams
from tilewright.ascend.load.session import Service, Session
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report, describe
from tilewright.ascend.sim.global_memory import GlobalTensor, Role
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import Array

MAX_BYTES = 4 << 30  # of all the allocations that are alive
_SLACK = 256 << 10  # past an allocation, in which an overrun does not end the launch
_BYTE = np.dtype(np.uint8)
_NUMBER_BYTES = (1, 2, 4, 8)
# The variable in `aclrtMalloc(&x, ...)` or in `x = GmAlloc(...)`.
_ALLOCATED = re.compile(
    r"aclrtMalloc\s*\(.*?&\s*\(?\s*((?:[\w.]|->)+)|((?:[\w.]|->)+)\s*=[^=;]*\bGmAlloc\b"
)


class DeviceBytes(NamedTuple):
    """Some bytes of one allocation."""

    tensor: GlobalTensor
    span: slice

    @property
    def data(self) -> Array:
        return self.tensor.data[self.span]

    @property
    def unwritten(self) -> Array:
        return self.tensor.unwritten[self.span]


def service(function: Callable[..., int | None]) -> Service:
    """`function` takes the place of the call and plain values, and may answer with a number."""

    def serve(site: Site, tokens: list[bytes]) -> bytes | None:
        answer = function(site, *map(wire.plain, tokens))
        return None if answer is None else wire.words(answer)

    return serve


class DeviceMemory:
    def __init__(self, session: Session) -> None:
        self._session, self._machine = session, session.machine
        self.streams = streams = Streams(self._machine.report)
        self._launches_before: dict[int, int] = {}  # by event
        self._callers: dict[int, Site] = {}
        functions: dict[str, Callable[..., int | None]] = {
            "Allocate": self._allocate,
            "Free": self._free,
            "Copy": self._copy,
            "Fill": self._copy,
            "BeginTask": lambda _, stream: streams.begin_task(stream),
            "EndTask": lambda _: streams.end_task(),
            "Launched": self._launched,
            "Wait": lambda _, handle: streams.wait_for(handle),
            "WaitForAll": lambda _: streams.wait_for_all(),
            "Record": self._record,
            "Nanoseconds": self._nanoseconds,
        }
        self.services = {name: service(function) for name, function in functions.items()}

    def _allocate(self, site: Site, size: int, is_host_visible: int) -> int:
        machine = self._machine
        name = self._variable_name(site)
        if size + sum(tensor.size for tensor in machine.memory.tensors) > MAX_BYTES:
            raise UnsupportedError(
                f"{site}: {name} has {size:,} bytes, which takes the program past the "
                f"{MAX_BYTES:,} of simulated device memory; use smaller shapes"
            )
        machine.slack = _SLACK
        # Nothing says which allocations are inputs and which outputs, or what dtype they hold.
        tensor: GlobalTensor = machine.allocate(name, Role.WORKSPACE, _BYTE, size).owner
        if is_host_visible:  # what the host writes there cannot be seen, so all counts as written
            tensor.data[:size] = tensor.unwritten[:size] = 0
        self._session.space.add(tensor)
        return self._session.space.address(tensor)

    def _variable_name(self, site: Site) -> str:
        """Read off the line of the call, which a helper function may run for many tensors."""
        found = _ALLOCATED.search(linecache.getline(*site))
        name = (found[1] or found[2]) if found else f"the allocation of line {site.line}"
        taken = {tensor.name for tensor in self._machine.memory.tensors}
        numbered = (f"{name}[{number}]" for number in range(1, len(taken) + 1))
        return next(each for each in (name, *numbered) if each not in taken)

    def _free(self, _: Site, address: int, caller: int) -> int:
        tensor, offset = self._session.space.find(address) or (None, 0)
        if tensor is None or offset:
            problem = "aclrtFree is given an address that is freed already, or was never allocated"
            fix = "free each pointer from aclrtMalloc once"
            self.report("bad-argument", self.caller(caller), problem, fix)
            return False
        if self.streams.is_busy(tensor):  # finding the caller's line takes long
            use = DeviceAccess("aclrtFree", self.caller(caller), True, range(tensor.size))
            self.streams.use(tensor, use)
        self.streams.forget(tensor)
        self._session.space.remove(tensor)
        self._machine.memory.tensors.remove(tensor)
        return True

    def caller(self, return_address: int) -> Site:
        if return_address not in self._callers:
            found = self._session.child.locate([return_address])
            self._callers[return_address] = found or self._machine.site
        return self._callers[return_address]

    def _copy(self, site: Site, name: str, target: int, room: int, size: int, source: int) -> int:
        """A fill has a `source` of 0, and is like a copy from the host."""
        if size > room:
            problem = f"{name} is to write {size} bytes where it is told that {room} fit, and fails"
            self.report("bad-argument", site, problem, "pass the size of the destination second")
            return False
        try:
            read = self.reach(source, size, DeviceAccess(name, site, False, None))
            written = self.reach(target, size, DeviceAccess(name, site, True, None))
        except Unreachable:
            return False
        if written:
            written.unwritten[:] = read.unwritten if read else 0
        elif read and read.unwritten.any():
            self._fetch_unwritten(*read, site)
        return True

    def _fetch_unwritten(self, tensor: GlobalTensor, span: slice, site: Site) -> None:
        """Report a copy to the host of bytes that nothing has written."""
        fetched = range(span.start, min(span.stop, tensor.size))
        # A result of one number is stored and fetched as a whole block, whose rest nobody reads.
        unwritten = tensor.unwritten[span]
        is_padding = len(fetched) == BLOCK and any(
            not unwritten[:size].any() and unwritten[size:].all() for size in _NUMBER_BYTES
        )
        found = Report()
        self._machine.memory.report_unwritten(found, tensor, fetched, site)
        for finding in found.findings:
            self._machine.report.add(replace(finding, harmless=finding.harmless or is_padding))
        # Programs count on what a device's fresh memory mostly holds. They get it, and the finding.
        tensor.data[span][(tensor.unwritten[span] != 0) & (tensor.writers[span] == 0)] = 0

    def reach(self, address: int, size: int, use: DeviceAccess) -> DeviceBytes | None:
        """Check an access that the host has asked for. None stands for the host's own memory."""
        space, action = self._session.space, f"{use.name} {'writes' if use.writes else 'reads'}"
        if not 0 <= address - space.base < space.size:
            return None
        if (found := space.find(address)) is None:
            problem = f"{action} device memory that is freed, or was never allocated"
            self.report("unallocated", use.site, problem, "call aclrtFree after the last use")
            raise Unreachable
        tensor, start = found
        span = range(start, start + size)
        if start < 0 or span.stop > tensor.size:
            # aclrtMalloc is documented to round a size up to whole blocks, and to add one.
            is_padding = start >= 0 and span.stop <= whole_blocks(tensor.size) + BLOCK
            self.report(
                "padding" if is_padding else "overrun",
                use.site,
                f"{action} {describe(tensor.name, span)}, which has {tensor.size} bytes",
                "allocate as many bytes as are used",
                buffer=tensor.name,
                bytes=span,
            )
            if not is_padding:
                raise Unreachable
        self.streams.use(tensor, use._replace(span=span))
        return DeviceBytes(tensor, slice(span.start, span.stop))

    def report(self, kind: str, site: Site, problem: str, fix: str, **details: Any) -> None:
        self._machine.report.add(Finding(kind, *site, problem, fix, **details))

    # Streams

    def _launched(self, site: Site) -> None:
        for tensor, (loaded, stored) in self._session.traffic.items():
            if loaded:
                self.streams.use(tensor, DeviceAccess("the launch", site, False, None))
            if stored:
                span = range(tensor.size) if stored == tensor.size else None
                self.streams.use(tensor, DeviceAccess("the launch", site, True, span))

    def _record(self, _: Site, event: int) -> None:
        self.streams.record(event)
        self._launches_before[event] = len(self._session.launches)

    def _nanoseconds(self, _: Site, start: int, end: int) -> int:
        """The estimated time of the launches between two events."""
        between = slice(*(self._launches_before.get(event, 0) for event in (start, end)))
        launches = self._session.launches[between]
        return round(1000 * sum(launch.timeline.microseconds for launch in launches))


class Unreachable(Exception):
    """An access leaves device memory. That has been reported."""
