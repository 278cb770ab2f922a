"""The instruction-level interface, as a kernel in another language uses it."""

import numpy as np

from tilewright.ascend.isa.chips import find_chip
from tilewright.ascend.isa.instructions import TABLE
from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Pool, Scratch
from tilewright.ascend.sim.findings import Report
from tilewright.ascend.sim.global_memory import Role
from tilewright.ascend.sim.machine import Machine
from tilewright.ir.dtypes import float32


def swap_halves(added=16, dtype=float32):
    """Each of two cores stores its half to the workspace, and then the other's to the output."""
    chip, report = find_chip("910B2"), Report()
    machine = Machine(chip, Site("swap.cpp", 1), report)
    x = machine.upload("x", np.arange(32).astype(dtype))
    y = machine.allocate("y", Role.OUTPUT, dtype, 32)
    work = machine.allocate("workspace", Role.WORKSPACE, dtype, 32)

    def body(core):
        lines = (Site("swap.cpp", line) for line in range(10, 99))
        scratch, own = Scratch("buf"), 16 * core.index
        core.execute(TABLE["InitBuffer"], next(lines), Pool("UB", size=chip.ub_bytes), scratch, 64)
        tile = core.execute(TABLE["Get"], next(lines), scratch, dtype)
        core.execute(TABLE["DataCopy"], next(lines), tile, x.at(own), 16)
        core.execute(TABLE["PipeBarrier"], next(lines), Pipe.ALL)
        core.execute(TABLE["DataCopy"], next(lines), work.at(own), tile, 16)
        core.execute(TABLE["SyncAll"], next(lines))
        yield
        core.execute(TABLE["DataCopy"], next(lines), tile, work.at(16 - own), 16)
        core.execute(TABLE["PipeBarrier"], next(lines), Pipe.ALL)
        core.execute(TABLE["Adds"], next(lines), tile, tile, 100, added)
        core.execute(TABLE["PipeBarrier"], next(lines), Pipe.ALL)
        core.execute(TABLE["DataCopy"], next(lines), y.at(own), tile, 16)

    return machine, y, machine.run(body, cores=2), report.findings


def test_cores_hand_over_at_sync_all():
    machine, y, finished, findings = swap_halves()
    assert (finished, findings) == (True, [])
    assert y.owner.data.view(float32)[:32].tolist() == [*range(116, 132), *range(100, 116)]
    assert machine.who_wrote(y)[:, :2].tolist() == [[0, 0], [16, 1]]


def test_a_bad_argument_ends_the_run_at_its_line():
    _, y, finished, (finding,) = swap_halves(added=-1)
    assert (finished, finding.file, finding.line) == (False, "swap.cpp", 18)
    assert "in Adds, the count is -1" in finding.message
    assert np.isnan(y.owner.data.view(float32)).all()  # still poisoned
