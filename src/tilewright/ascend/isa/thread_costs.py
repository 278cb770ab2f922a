"""What SIMT threads cost on pipe V, in cycles.

Only their memory requests and barriers are counted, since native code does their arithmetic
unseen. The figures are derived from published times; docs/ascend950.md has the method.
"""

WARP = 32  # threads that issue each instruction together
THREAD_CACHE_LINE = 128  # bytes
_FIRST_BLOCK_CYCLES = 860  # a core's first block also sets up the cache
_BLOCK_CYCLES, _WARP_CYCLES = 12, 2  # to start a block, and each of its warps
_UB_REQUEST_CYCLES = 4.5
_GM_REQUEST_CYCLES, _LINE_CYCLES = 3.0, 3.0  # for a request, and for each line that it reaches


def block_cycles(threads: int, is_first: bool) -> float:
    """Of starting a block."""
    return _FIRST_BLOCK_CYCLES * is_first + barrier_cycles(threads)


def barrier_cycles(threads: int) -> float:
    """Assumed to be those of starting a block: each warp stops, and starts again."""
    return _BLOCK_CYCLES + _WARP_CYCLES * -(-threads // WARP)


def request_cycles(requests: int, lines: int, is_global: bool) -> float:
    """A request is one load or store of a whole warp. In GM it pays for each line it reaches."""
    if is_global:
        return requests * _GM_REQUEST_CYCLES + lines * _LINE_CYCLES
    return requests * _UB_REQUEST_CYCLES
