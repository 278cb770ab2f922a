"""The chip: GM, and cores that take turns. One runs at a time, so every run is the same."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.core_flags import CoreFlags
from tilewright.ascend.sim.datapath import EmptyDatapath, Progress
from tilewright.ascend.sim.explain.recording import RECORDING, RecordingDatapath
from tilewright.ascend.sim.findings import Halt, Report
from tilewright.ascend.sim.global_memory import GlobalMemory, GlobalTensor, Role
from tilewright.ascend.sim.pipes import AT_SYNC_ALL
from tilewright.ascend.sim.polling import Polling
from tilewright.ascend.sim.scripting import Scripts
from tilewright.ir.dtypes import Array, DType

# Runs a kernel on a core through `Core.execute`, and yields while the core is `waiting`.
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
        self.memory, self._recording = GlobalMemory(), RECORDING.get()
        self.cores: list[Core] = []
        self.scripts = Scripts(self.memory, progress, 0)  # each launch has its own
        self.schedule_mode: int | None = None  # as host tiling has set it, if there is any
        self.stated_ub: int | None = None  # likewise, by SetLocalMemorySize
        self.slack = 0  # bytes past each new tensor in which an overrun does not end the launch

    def upload(self, name: str, array: Array) -> View:
        """Put an input in GM."""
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

    def overwrite(self, view: View) -> View:
        """Make an input an output too."""
        view.owner.role = Role.OUTPUT
        view.owner.make_writable()
        return view

    def _add(self, tensor: GlobalTensor, dtype: DType) -> View:
        self.memory.tensors.append(tensor)
        if self._recording:
            self._recording.dtypes[tensor] = dtype
        return View(Space.GM, tensor, 0, dtype)

    def name_results(self, outputs: Sequence[Sequence[GlobalTensor]]) -> None:
        """Each output's members, for a recording to find them by."""
        if self._recording:
            self._recording.results.append(outputs)

    def who_wrote(self, view: View) -> Array:
        """A row for each run that one store wrote: first element, core (or -1), access number."""
        tensor: GlobalTensor = view.owner
        numbers = tensor.writers[: tensor.size // tensor.unit]
        changes = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        starts = np.append(0, changes) if numbers.size else changes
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
        polling = self.memory.polling = Polling(cores)
        self.scripts = Scripts(self.memory, self.progress, cores)
        self.memory.begin_turn(new_phase=True)
        try:
            with np.errstate(all="ignore"):
                self._schedule(body, cores)
        except Halt:
            self.report.stopped_early = True
            raise
        finally:
            polling.end()

    def _schedule(self, body: Body, cores: int) -> None:
        """Go round the cores in order. One that is started keeps a physical core until it ends."""
        flags, started = CoreFlags(cores, self.schedule_mode), 0
        running: dict[Core, Iterator[None]] = {}
        while running or started < cores:
            ran = [self._take_turn(core, running) for core in list(running)]
            while started < cores and len(running) < self.chip.vector_cores:
                core = self._start(started, cores, flags)
                running[core], started = body(core), started + 1
                ran.append(self._take_turn(core, running))
            if len(running) == cores and all(core.waiting is AT_SYNC_ALL for core in running):
                flags.check_batch_mode(next(iter(running)), "SyncAll")
                self.memory.begin_turn(new_phase=True)
                for core in running:
                    core.waiting = None
            elif not any(ran):
                self._report_deadlock(list(running), cores)

    def _start(self, index: int, cores: int, flags: CoreFlags) -> Core:
        core = Core(index, self.chip, self.auto_sync, self.report, self.site, cores)
        core.controls |= flags.controls(core)
        if self._recording:
            core.datapath = RecordingDatapath(core, self.memory, self._recording)
        else:
            core.datapath = self.scripts.datapath_for(core)
        self.cores.append(core)
        return core

    def _take_turn(self, core: Core, running: dict[Core, Iterator[None]]) -> bool:
        """Run a core until it waits or returns. False if it is still waiting."""
        if core.waiting and not core.waiting.try_to_end():
            return False
        core.waiting = None
        core.log_waits()
        self.memory.begin_turn(new_phase=False)
        if next(running[core], False) is not None:
            core.finish()
            self.scripts.keep(core)
            core.datapath = EmptyDatapath()  # lets its UB go
            del running[core]
            self.memory.polling.note_progress()
        return True

    def _report_deadlock(self, running: list[Core], cores: int) -> None:
        # A core that waits at SyncAll is held up by those that wait elsewhere.
        core = next((core for core in running if core.waiting is not AT_SYNC_ALL), running[0])
        assert core.waiting
        name, fix, _ = core.waiting
        if len(running) == self.chip.vector_cores < cores:
            problem = (
                f"{name} waits for {cores} cores, but chip {self.chip.name} "
                f"runs only {self.chip.vector_cores} at a time"
            )
            core.halt("deadlock", problem, "launch at most host.cores")
        returned = min(set(range(cores)) - {each.index for each in running}, default=None)
        cause = "every core is waiting" if returned is None else f"core {returned} has returned"
        cause += " without reaching it" * (core.waiting is AT_SYNC_ALL)
        core.halt("deadlock", f"{name} waits for ever: {cause}", fix)
