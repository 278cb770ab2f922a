"""Checks that a program's streams, events and waits put its uses of device memory in order.

The simulator runs each piece of work when it is put on a stream, so a missing wait changes no value
here, though it does on a device. The host and each stream therefore have a vector clock, and two
accesses race if one writes and neither's clock has seen the other.
"""

from collections import defaultdict
from typing import NamedTuple

from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.global_memory import GlobalTensor

HOST = -1  # streams and events go by their handles; 0 is the default stream


class DeviceAccess(NamedTuple):
    """An access of one allocation. A launch's `span` is None unless it covers all the bytes."""

    name: str
    site: Site
    writes: bool
    span: range | None


class _Earlier(NamedTuple):
    use: DeviceAccess
    queue: int
    time: int


class Streams:
    def __init__(self, report: Report) -> None:
        self.current = HOST  # whose work is being done
        self._report = report
        self._clocks: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._uses: dict[GlobalTensor, list[_Earlier]] = {}

    def begin_task(self, stream: int) -> None:
        self.current = stream
        self.wait_for(HOST)
        clock = self._clocks[stream]
        clock[stream] = clock.get(stream, 0) + 1

    def end_task(self) -> None:
        self.current = HOST

    def wait_for(self, handle: int) -> None:
        """The host, or the stream whose task this is, waits for a stream or an event."""
        clock = self._clocks[self.current]
        for queue, time in self._clocks[handle].items():
            clock[queue] = max(clock.get(queue, 0), time)

    def wait_for_all(self) -> None:
        for handle in list(self._clocks):
            self.wait_for(handle)

    def record(self, event: int) -> None:
        self._clocks[event] = dict(self._clocks[self.current])

    def use(self, tensor: GlobalTensor, use: DeviceAccess) -> None:
        """Note an access, and report each earlier one that it races with."""
        clock = self._clocks[self.current]
        known = self._uses.get(tensor, [])
        for earlier in known:
            if earlier.time > clock.get(earlier.queue, 0) and _conflict(tensor, earlier.use, use):
                self._report_race(tensor, earlier.use, use)
        # The host's own accesses are over when they return, so only a stream's are remembered.
        if self.current != HOST:
            others = [each for each in known if (each.queue, each.use) != (self.current, use)]
            self._uses[tensor] = [*others, _Earlier(use, self.current, clock[self.current])]

    def is_busy(self, tensor: GlobalTensor) -> bool:
        """Whether a stream may still be using it, for all that the host knows."""
        clock = self._clocks[HOST]
        return any(each.time > clock.get(each.queue, 0) for each in self._uses.get(tensor, []))

    def forget(self, tensor: GlobalTensor) -> None:
        self._uses.pop(tensor, None)

    def _report_race(
        self, tensor: GlobalTensor, earlier: DeviceAccess, later: DeviceAccess
    ) -> None:
        problem = (
            f"{later.name} {'writes' if later.writes else 'reads'} {tensor.name}, and nothing "
            f"waits for {earlier.name} at {earlier.site}, which "
            f"{'writes' if earlier.writes else 'reads'} it"
        )
        fix = "call aclrtSynchronizeStream between them"
        if self.current != HOST:
            fix = "use one stream, or aclrtRecordEvent on the first and aclrtStreamWaitEvent"
        self._report.add(
            Finding("race", *later.site, problem, fix, buffer=tensor.name, other=earlier.site)
        )


def _conflict(tensor: GlobalTensor, a: DeviceAccess, b: DeviceAccess) -> bool:
    """Only if it is certain that they share a byte."""
    if not (a.writes or b.writes):
        return False
    if a.span and b.span:
        return a.span.start < b.span.stop and b.span.start < a.span.stop
    return any(span and span.start == 0 and span.stop >= tensor.size for span in (a.span, b.span))
