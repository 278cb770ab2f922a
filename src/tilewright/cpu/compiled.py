"""From a kernel's description to its machine code, through the disk cache."""

from collections.abc import Callable
from functools import cache

from tilewright.cpu import jit
from tilewright.cpu.kernel import CpuKernel, Pattern
from tilewright.cpu.line_kernel import LineKernel
from tilewright.cpu.machine import Machine
from tilewright.schedule.steps import Scan, Scatter, Sort


def source(kernel: CpuKernel | LineKernel, machine: Machine, name: str) -> str:
    """The kernel's LLVM IR. The generators are imported only when the cache has no answer."""
    from tilewright.cpu.codegen import elementwise, reduction, scan, scatter, sort, tiled

    if isinstance(kernel, LineKernel):
        writers = {Scan: scan.write, Sort: sort.write, Scatter: scatter.write}
        return writers[type(kernel.step)](kernel, machine, name)
    if kernel.transposed:
        return tiled.write(kernel, machine, name)
    write: Callable[[CpuKernel, Machine, str], str]
    write = elementwise.write if kernel.pattern is Pattern.ELEMENTWISE else reduction.write
    return write(kernel, machine, name)


@cache
def address(kernel: CpuKernel | LineKernel, machine: Machine) -> int:
    return jit.load(str(kernel), lambda name: source(kernel, machine, name), machine)
