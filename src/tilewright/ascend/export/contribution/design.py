"""The figures of the design note: what the tile programs do with tensors of several sizes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from tilewright.ascend.export.contribution import calls
from tilewright.ascend.export.contribution.samples import Sample
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.versions import Version
from tilewright.ascend.program.program import Call, Require, statements
from tilewright.ascend.sim.findings import Report
from tilewright.ascend.sim.launch import Launch
from tilewright.ir.shapes import Shape

_SIZES = ((4, 1000), (256, 4096), (4096, 4096))
_LONG_ROW = (1, 1 << 20)
_MOST_VERSIONS = 6  # that get estimates
_BOOKKEEPING = {"AllocTensor", "DeQue", "EnQue", "FreeTensor", "Get", "PipeBarrier"}
_BOOKKEEPING |= {"InitBuffer", "InitQueue", "FetchEventID", "SetFlag", "WaitFlag"}
_T = TypeVar("_T")
_Steps = tuple[tuple[str, tuple[str, ...]], ...]


class Estimate(NamedTuple):
    shapes: list[Shape]  # of the first input's members
    launch: Launch

    @property
    def ub_bytes(self) -> int:
        return max((each.start + each.size for each in self.launch.buffers), default=0)

    @property
    def limiting_pipe(self) -> str:
        busy = self.launch.timeline.busy
        return max(busy, key=busy.__getitem__)


def estimates_of(op: Declaration, samples: Sequence[Sample]) -> dict[Sample, list[Estimate]]:
    """For the first sample of each version, the same call at each size, on the whole chip."""
    firsts: dict[Version, Sample] = {}
    for sample in samples:
        firsts.setdefault(sample.version, sample)
    sizes = (_LONG_ROW, *_SIZES) if calls.merges_totals(op) else _SIZES
    found = {sample: _estimates(sample, sizes) for sample in list(firsts.values())[:_MOST_VERSIONS]}
    return {sample: estimates for sample, estimates in found.items() if estimates}


def _estimates(sample: Sample, sizes: Sequence[Shape]) -> list[Estimate]:
    program, estimates = sample.version.program, []
    for size in sizes:
        if call := next(calls.accepted_calls(program, sample.call.values, size), None):
            (launch,) = calls.launcher_for(program, call).estimate(Report())
            estimates.append(Estimate(call.shapes[0], launch))
    return estimates


def tile_bits(lengths: Sequence[Any], estimates: Sequence[Estimate]) -> dict[str, int]:
    """The buffers whose size follows the tile's length, each with its bits per element."""
    if not all(isinstance(each, int) and each for each in lengths) or len(set(lengths)) < 2:
        return {}
    ratios = [  # rounded down, since a buffer is rounded up to whole blocks
        {(buffer.name, 8 * buffer.size // length) for buffer in estimate.launch.buffers}
        for length, estimate in zip(lengths, estimates, strict=True)
    ]
    return {name: bits for name, bits in set.intersection(*ratios) if bits}


def steps_of(sample: Sample) -> _Steps:
    """Each stage with its own instructions, in order, but for those of buffers and flags."""
    steps = []
    for stage in sample.version.program.stages.values():
        own = statements(stage.body, into_stages=False)
        names = (each.instruction.name for each in own if isinstance(each, Call))
        working = tuple(name for name in names if name not in _BOOKKEEPING)
        if working and stage.name != "Init":
            steps.append((stage.name, working))
    return tuple(steps)


def grouped(samples: Iterable[Sample], key: Callable[[Sample], _T]) -> dict[_T, list[Sample]]:
    """Dtypes of one width often have the same steps and buffers, which the note then gives once."""
    groups: dict[_T, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(key(sample), []).append(sample)
    return groups


def adds_atomically(op: Declaration) -> bool:
    """If so, float results may depend on the order in which cores finish."""
    stages = (
        stage for version in op.versions.values() for stage in version.program.stages.values()
    )
    code = (each for stage in stages for each in statements(stage.body, into_stages=False))
    return any(isinstance(each, Call) and each.instruction.name == "SetAtomicAdd" for each in code)


def refusals_of(op: Declaration) -> list[str]:
    """The messages with which host code refuses a call."""
    programs = (version.program for version in op.versions.values())
    host_code = (each for p in programs for each in statements([*p.infer_shape, *p.tiling]))
    return list(dict.fromkeys(each.message for each in host_code if isinstance(each, Require)))
