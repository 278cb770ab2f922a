"""Keeps an instruction's two sources out of each other's banks.

UB's banks repeat every 512 bytes, and a repeat reads half of them. So buffers are laid out in
two sets, with 256 bytes between them, and an instruction is fastest with a source from each.
"""

from collections import Counter
from collections.abc import Hashable, Iterable

from tilewright.ascend.isa.chips import REPEAT
from tilewright.ascend.program.constants import constant

BANK_GAP = constant("BANK_GAP", REPEAT, "bytes; two sources that lie either side of it load faster")


def second_set(pairs: Iterable[tuple[Hashable, Hashable]]) -> set[Hashable]:
    """The places to put behind the gap, so that it separates most of the `pairs`.

    That is a maximum cut, found greedily: the place that gains most changes sides, until none does.
    """
    partners: dict[Hashable, Counter[Hashable]] = {}
    for a, b in pairs:
        if a != b:
            partners.setdefault(a, Counter())[b] += 1
            partners.setdefault(b, Counter())[a] += 1
    second: set[Hashable] = set()

    def gain(place: Hashable) -> int:
        """How many more pairs are separated if `place` changes sides."""
        return sum(
            count if (other in second) == (place in second) else -count
            for other, count in partners[place].items()
        )

    while partners and gain(best := max(partners, key=gain)) > 0:
        second ^= {best}
    return second
