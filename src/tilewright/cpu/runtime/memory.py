"""The pool of result memory, as a NumPy allocator (NEP 49). It is used only under the GIL.

Faulting in fresh pages costs more than most operators do, so freed blocks are kept, up to a
limit, in lists by size. NumPy frees a block only when no view of the array is left.
"""

import mmap
import sys

from tilewright.cpu.codegen.builder import Module, Value
from tilewright.cpu.codegen.types import BIT, I32, I64
from tilewright.cpu.runtime.cpython import Native
from tilewright.cpu.runtime.tables import Setting

_LINE = 64
_CLASS_BITS = 6  # 64 sizes per doubling, so a block is at most 1.6 % too large
_CLASSES = 64 << (_CLASS_BITS + 1)
_HUGE_PAGE = 2 << 20
_MAPPED_BYTES = 256 << 10  # from here on, a block is a mapping of its own
_MADV_HUGEPAGE = 14
_RAW, _SIZE, _CLASS, _NEXT = range(-4, 0)  # the words before a block


def write(module: Module) -> None:
    _write_take(Native(module, "take_block", 2))
    _write_return(Native(module, "return_block", 1))
    _write_release(Native(module, "pool_release", 0))
    _write_malloc(Native(module, "pool_malloc", 2))
    _write_free(Native(module, "pool_free", 3))

    code = Native(module, "pool_calloc", 3)
    size = code.args[1] * code.args[2]
    block = code.get("pool_malloc", 0, size)
    code.leave_if(block.equals(0))
    code.finish(code.get("memset", block, code.constant(0, I32), size))

    code = Native(module, "pool_realloc", 3)
    _, old, size = code.args
    block = code.get("pool_malloc", 0, size)
    with code.when(block.differs(0) & old.differs(0)):
        code.get("memcpy", block, old, size.at_most(old[_SIZE]))
        code.get("pool_free", 0, old, 0)
    code.finish(block)


def _pool(code: Native) -> tuple[Value, Value]:
    """The first free block of each class, and the word that counts their bytes."""
    return code.static("free_blocks", _CLASSES), code.static("free_bytes", 1)


def _alignment(size: Value) -> Value:
    """Of a mapping, which is longer than its block by as much."""
    return (size < _HUGE_PAGE).select(mmap.PAGESIZE, _HUGE_PAGE)


def _write_take(code: Native) -> None:
    """take_block(size, bytes in use): a new block from the system, or 0."""
    size, used = code.args

    def finish(raw: Value, start: Value) -> None:
        block = start + _LINE
        block[_RAW], block[_SIZE] = raw, size
        code.finish(block)

    with code.when(size < _MAPPED_BYTES):
        raw = code.get("malloc", size + 2 * _LINE)
        code.leave_if(raw.equals(0))
        finish(raw, (raw + _LINE - 1) & -_LINE)
    modes = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1
    alignment = _alignment(size)
    raw = code.get("mmap", 0, size + alignment, *(code.constant(mode, I32) for mode in modes), 0)
    code.leave_if(raw.equals(-1))
    start = (raw + alignment - 1) & -alignment
    if sys.platform == "linux":  # only huge pages that will be full, so that none is wasted
        advice = code.constant(_MADV_HUGEPAGE, I32)
        code.call("madvise", I32, start, (used + _LINE) & -_HUGE_PAGE, advice)
    finish(raw, start)


def _write_return(code: Native) -> None:
    (block,) = code.args
    with code.when(block[_SIZE] < _MAPPED_BYTES):
        code.do("free", block[_RAW])
        code.finish()
    code.call("munmap", I32, block[_RAW], block[_SIZE] + _alignment(block[_SIZE]))
    code.finish()


def _write_release(code: Native) -> None:
    heads, held = _pool(code)
    released = held[0]
    with code.range(0, _CLASSES) as index, code.loop(lambda: heads[index].differs(0)):
        block = heads[index]
        heads[index] = block[_NEXT]
        code.get("return_block", block)
    held[0] = 0
    code.finish(released)


def _write_malloc(code: Native) -> None:
    heads, held = _pool(code)
    code.leave_if((code.args[1] < 0) | (code.args[1] > 1 << 60))
    last = code.args[1].at_least(2) - 1
    top_bit = 63 - code.call("llvm.ctlz.i64", I64, last, code.constant(0, BIT))
    shift = (top_bit - _CLASS_BITS).at_least(6)
    index, size = (shift << (_CLASS_BITS + 1)) + (last >> shift), ((last >> shift) + 1) << shift
    with code.when(heads[index].differs(0)):
        block = heads[index]
        heads[index], held[0] = block[_NEXT], held[0] - size
        code.finish(block)

    new = code.variable(code.get("take_block", size, code.args[1]))
    with code.when(new.get().equals(0)):
        code.get("pool_release")
        new.set(code.get("take_block", size, code.args[1]))
        code.leave_if(new.get().equals(0))
    new.get()[_CLASS] = index
    code.finish(new.get())


def _write_free(code: Native) -> None:
    heads, held = _pool(code)
    block, limit = code.args[1], code.setting(Setting.POOL_LIMIT)
    code.leave_if(block.equals(0))
    with code.when(block[_SIZE] > limit):
        code.get("return_block", block)
        code.finish()
    with code.when(held[0] + block[_SIZE] > limit):
        code.get("pool_release")  # sizes that are no longer used must not hold the room
    block[_NEXT], heads[block[_CLASS]] = heads[block[_CLASS]], block
    held[0] = held[0] + block[_SIZE]
    code.finish()
