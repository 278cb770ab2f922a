"""An elementwise formula over lists, as one flat run through all their tensors.

A formula that reduces is tiled member by member instead, as if each were a call of its own.
"""

from collections.abc import Callable, Sequence

from tilewright import kernel as k
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.map_stage import MapStage
from tilewright.ascend.lower.rectangle_tiling import even_part
from tilewright.ascend.lower.runs import Runs
from tilewright.ascend.program.program import LIST_LIMIT


def measure_run(host: k.Host, core: Core, inputs: Sequence[str]) -> tuple[k.Scalar, k.Scalar]:
    """In Tiling: the run's length, and how many of its members have a tile's worth of work."""
    k.comment("Treat the list as one run, in which each tensor starts on a GM request.")
    tiling, unit, (first, *others) = core.call, Runs(core).share_unit, inputs
    counts, total = tiling.array("tensorDataNums", LIST_LIMIT), k.var("total", 0)
    for member in k.range(tiling.tensorNum, name="member"):
        counts[member] = host.shape(first, member).size
        for name in others:
            same = host.shape(name, member).size == counts[member]
            host.require(same, f"give each tensor of {name} the shape of its partner in {first}")
        total.set(total + k.align_up(counts[member], unit))
    return total, k.let("pieces", k.min(tiling.tensorNum, total // unit))


def walk_run(core: Core, stage: MapStage, bind: Callable[[k.Scalar], None]) -> None:
    """This core's share of the run. `bind` points the kernel's tensors at a member."""
    tiling, unit = core.stage, Runs(core).share_unit
    core_start, core_end = Runs(core).own_share()
    passed = k.var("passed", 0)
    for member in k.range(tiling.tensorNum, name="member"):
        size = k.let("size", tiling.tensorDataNums[member])
        start = k.let("start", k.max(core_start - passed, 0))
        end = k.let("end", k.min(core_end - passed, size))
        with k.when(start < end):
            bind(member)
            k.comment("Even tiles: a short last one would leave a buffer idle in every tensor.")
            even = k.let("even", even_part(end - start, tiling.tileLength))
            length = k.let("tileLength", k.min(k.align_up(even, unit), tiling.tileLength))
            stage.walk_run(start, end, length)
        passed.set(passed + k.align_up(size, unit))
