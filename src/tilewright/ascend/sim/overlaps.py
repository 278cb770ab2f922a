"""The check of an instruction's destination against each of its sources."""

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import Overlap
from tilewright.ascend.isa.operands import View
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array


def check_overlap(
    core: Core, name: str, rule: Overlap, data: Array, view: View, target: Region, source: Region
) -> None:
    """`target` is about to be written in `view`, and its span meets that of `source`."""
    if type(target.where) is type(source.where) is int:
        is_in_place = target.start == source.start and target.end <= source.end
        # Widening from the destination's upper end overwrites only what it has read.
        is_in_place |= target.dtype.itemsize > source.dtype.itemsize and target.end <= source.end
    elif not (is_in_place := target.is_same(source)):
        written = np.zeros(data.size // BLOCK, bool)
        written[target.units(BLOCK)] = True
        if not written[source.units(BLOCK)].any():
            return
    if is_in_place and rule is Overlap.IN_PLACE:
        return
    works = rule is Overlap.DISCOURAGED or (
        rule is Overlap.POSITIVE and not (source.get(data) < 0).any()
    )
    span, allows_in_place = (
        target.span(view.owner.start),
        rule is Overlap.IN_PLACE and name != "Gather",
    )
    core.report(
        "overlap",
        f"{name} writes {describe(view.owner.name, span)}, which "
        f"{'are' if is_in_place else 'partly overlap'} its source, "
        f"{describe(view.owner.name, source.span(view.owner.start))}",
        "write to another buffer" + ", or exactly in place" * allows_in_place,
        buffer=view.owner.name,
        bytes=span,
        harmless=rule is Overlap.KEEPS or (is_in_place and works),
    )
