"""The elementwise kernel. Each program takes BLOCK elements."""

from tilewright.gpu.kernel import Batch, TritonKernel
from tilewright.gpu.writer import Writer


def write(kernel: TritonKernel, batch: Batch | None) -> str:
    code = Writer(kernel, batch, ["BLOCK"], kernel.roots)
    roots = dict(enumerate(kernel.roots))
    code.line("index = program * BLOCK + tl.arange(0, BLOCK)")
    offsets = code.offsets("index", "kept", kernel.kept_loops)
    # Without a mask, loads are wide whatever the tensor's length.
    with code.block("if (program + 1) * BLOCK <= groups"):
        code.store(roots, offsets, "None")
    with code.block("else"):
        code.store(roots, offsets, "index < groups")
    return str(code)
