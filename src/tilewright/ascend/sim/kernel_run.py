"""Runs a tile program's kernel on one core: in full, from a script, or sampled for an estimate."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tilewright.ascend.program.tensors import Resource, TBuf, TPipe, TQue
from tilewright.ascend.sim.buffers import Pool, Queue, Scratch
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.events import Sample, Skip
from tilewright.ascend.sim.scripted_calls import Execute, match_calls, recording
from tilewright.ascend.sim.scripting import Scripts, script_of
from tilewright.ascend.sim.tiling import rounds
from tilewright.ascend.sim.translate import RunError


class KernelRun(NamedTuple):
    """What all the cores of a launch share."""

    function: Callable[..., Iterator[None]]  # as `translate.kernel_function` gives it
    resources: Sequence[Resource]
    tiling: Mapping[str, Any]
    arguments: Sequence[Any]
    cores: int
    samples: bool  # whether a few iterations of a loop stand for all

    def play_or_run(self, scripts: Scripts, core: Core) -> Iterator[None]:
        if not scripts.play(core, partial(match_calls, partial(self._start, core))):
            yield from self.run(core)

    def run(self, core: Core) -> Iterator[None]:
        """Yields while the core waits."""
        resources = [_instantiate(resource, core) for resource in self.resources]
        execute: Execute = core.execute
        if script := script_of(core):
            execute = recording(core, script, resources)
        try:
            yield from self._start(core, execute, resources)
        except (RunError, ArithmeticError, ValueError) as error:
            core.halt(
                "bad-argument",
                f"scalar code after this line fails: {error}",
                "check the divisors, indices and loop conditions that follow it",
            )

    def _start(self, core: Core, execute: Execute, resources: Sequence[Any]) -> Iterator[None]:
        platform = _CorePlatform(core, self.cores, self.samples, execute)
        return self.function(platform, self.tiling, resources, self.arguments)


class _CorePlatform:
    """Answers a kernel's queries."""

    rounds = staticmethod(rounds)

    def __init__(self, core: Core, cores: int, samples: bool, execute: Execute) -> None:
        self.core, self.execute = core, execute
        self.block_idx, self.block_num = lambda: core.index, lambda: cores
        self.steps: Callable[[int, int], Iterable[int]] = self._sampled if samples else range
        self._log = core.log

    def _sampled(self, start: int, stop: int) -> Iterator[int]:
        """Fill the pipeline, sample one turn of a double buffer, and skip to the last steps."""
        warm, period = 3, 2  # the third step is the first whose load waits for this loop's own work
        skipped = (stop - start - warm - period - 1) // period
        if skipped > 0:
            yield from range(start, start + warm)
            self._log.append(Sample())
            yield from range(start + warm, start + warm + period)
            self._log.append(Skip(skipped))
            start += warm + period * (1 + skipped)
        yield from range(start, stop)


def _instantiate(resource: Resource, core: Core) -> Scratch | Pool:
    if isinstance(resource, TQue):
        return Queue(resource.name, position=resource.position, depth=resource.depth)
    if isinstance(resource, TBuf):
        return Scratch(resource.name)
    return (
        Pool("UB", size=core.chip.ub_bytes) if isinstance(resource, TPipe) else Pool(resource.name)
    )
