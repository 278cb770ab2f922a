"""The elementwise kernel: one fused pass over a flat range of elements."""

from tilewright.cpu.codegen.frame import Frame
from tilewright.cpu.codegen.writing import RunWriter
from tilewright.cpu.kernel import CpuKernel
from tilewright.cpu.machine import Machine


def write(kernel: CpuKernel, machine: Machine, name: str) -> str:
    frame = Frame(kernel, machine, name)
    with (
        frame.runs(frame.addresses, frame.kept, frame.begin, frame.end) as (addresses, length),
        frame.hoisting(addresses),
    ):
        RunWriter(frame, dict(enumerate(kernel.roots)), addresses, length).write()
    return frame.finish()
