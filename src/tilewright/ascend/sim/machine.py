"""The chip: GM, and cores that take turns. One runs at a time, so every run is the same."""

from collections.abc import Callable, Iterator

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.datapath import CheckedDatapath, EmptyDatapath, Progress
from tilewright.ascend.sim.findings import Halt, Report
from tilewright.ascend.sim.global_memory import GlobalMemory, GlobalTensor, Role
from tilewright.ir.dtypes import Array, DType

# Runs a kernel on a core through `Core.call`, and yields after each SyncAll.
Body = Callable[[Core], Iterator[None]]


class Machine:
    """For one launch. `site` is where the kernel is defined."""

    def __init__(
        self,
        chip: Chip,
        site: Site,
        report: Report,
        auto_sync: bool = True,
        progress: Progress | None = None,
    ) -> None:
        self.chip, self.site, self.report = chip, site, report
        self.auto_sync, self.progress = auto_sync, progress
        self.memory = GlobalMemory()
        self.cores: list[Core] = []
        self.schedule_mode: int | None = None  # as host tiling has set it, if there is any
        self.slack = 0  # bytes past each new tensor in which an overrun does not end the launch

    def upload(self, name: str, array: Array) -> View:
        """Copy an input to GM."""
        return self._add(
            GlobalTensor(name, Role.INPUT, array.nbytes, array.itemsize, array, self.slack),
            array.dtype,
        )

    def allocate(self, name: str, role: Role, dtype: DType, count: int) -> View:
        """Fresh, poisoned GM."""
        return self._add(
            GlobalTensor(name, role, count * dtype.itemsize, dtype.itemsize, None, self.slack),
            dtype,
        )

    def _add(self, tensor: GlobalTensor, dtype: DType) -> View:
        self.memory.tensors.append(tensor)
        return View(Space.GM, tensor, 0, dtype)

    def who_wrote(self, view: View) -> Array:
        """A row for each run that one store wrote: first element, core (or -1), access number."""
        tensor: GlobalTensor = view.owner
        numbers = tensor.writers[: tensor.size // tensor.unit]
        starts = np.flatnonzero(np.r_[numbers.size > 0, numbers[1:] != numbers[:-1]])
        cores = [self.memory.accesses[number].core for number in numbers[starts].tolist()]
        return np.stack([starts, cores, numbers[starts]], 1).astype(np.int64)

    def run(self, body: Body, cores: int) -> bool:
        """Launch `body` on so many cores. False if a fatal finding ended it."""
        try:
            self.launch(body, cores)
        except Halt:
            return False
        self.memory.check_outputs(self.report, self.site)
        return True

    def launch(self, body: Body, cores: int) -> None:
        """One of several launches that share GM: outputs are not checked, and `Halt` passes."""
        with np.errstate(all="ignore"):
            try:
                waiting = self._take_turns((self._start(body, i) for i in range(cores)), cores)
                if waiting and cores > 1 and self.schedule_mode == 0:
                    _report_schedule_mode(waiting[0][0])
                while waiting:
                    waiting = self._take_turns(iter(waiting), cores)
            except Halt:
                self.report.stopped_early = True
                raise

    def _start(self, body: Body, index: int) -> tuple[Core, Iterator[None]]:
        core = Core(index, self.chip, self.auto_sync, self.report, self.site)
        core.datapath = CheckedDatapath(core, self.memory, self.progress)
        self.cores.append(core)
        return core, body(core)

    def _take_turns(
        self, turns: Iterator[tuple[Core, Iterator[None]]], cores: int
    ) -> list[tuple[Core, Iterator[None]]]:
        """Run each core up to its next SyncAll, and give those that wait there."""
        waiting, returned = [], []
        for core, steps in turns:
            self.memory.begin_turn(new_phase=core.index == 0)
            if next(steps, False) is None:
                waiting.append((core, steps))
                if cores > self.chip.vector_cores:
                    core.halt(
                        "deadlock",
                        f"SyncAll waits for {cores} cores, but chip {self.chip.name} "
                        f"runs only {self.chip.vector_cores} at a time",
                        "launch at most host.cores",
                    )
            else:
                core.finish()
                core.datapath = EmptyDatapath()  # lets its UB go
                returned.append(core.index)
        if waiting and returned:
            waiting[0][0].halt(
                "deadlock",
                f"SyncAll waits for ever: core {returned[0]} has returned without reaching it",
                "let every core call SyncAll equally often, even one that has no data",
            )
        return waiting


def _report_schedule_mode(core: Core) -> None:
    core.report(
        "schedule-mode",
        "SyncAll needs all cores at once, but without batch mode a kernel on another stream can "
        "hold some of them, and both then wait for ever",
        "call context->SetScheduleMode(1) in the tiling function",
    )
