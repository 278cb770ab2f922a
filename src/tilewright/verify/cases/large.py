"""How large a case a kernel can be given at a modest cost.

Some faults need a very large tensor: a count of tiles outgrows a buffer or 8 bits, a core's offset
outgrows 16, or a count kept in float32 passes 2^24. Simulation takes time for each element and for
each transfer, so both are limited. They are counted, not timed, so that a check is repeatable.
"""

from tilewright.verify.cases.boundaries import Measure

MAX_TRANSFERS = 1 << 14  # of all cores together
_GROWTH = 8  # from one probe to the next, so that the probes cost little beside the case


def largest_length(cores: Measure, transfers: Measure, start: int, longest: int) -> int | None:
    """A length a little past a power of two, at most `longest`, that the kernel's tiling takes."""
    length = start
    while length < longest:
        count, busiest = cores(length), transfers(length)
        if count is None or busiest is None:
            break
        growth = min(_GROWTH, longest // length, MAX_TRANSFERS // max(1, count * busiest))
        if growth < 2:
            break
        length <<= growth.bit_length() - 1
    while length > start:
        past = length + length // 64
        for each in past + 1, past, length:  # with a ragged tail, if the kernel allows one
            if cores(each) is not None:
                return each
        length //= 2
    return None
