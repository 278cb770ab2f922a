"""A stage's roots with their norms expanded (see `ir/norms.py`), and the passes of each form.

The fast form sums the powers as they are. Its guard tells for which groups that sum has left the
safe range, and the safe form, which first finds a scale, is run for those.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tilewright.ir.decompose import decompose
from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.norms import expand_norms, safe_form
from tilewright.ir.simplify import rewrite
from tilewright.schedule.passes import Passes, schedule
from tilewright.schedule.specialise import is_overridden, norm_orders


class Form(NamedTuple):
    roots: tuple[Node, ...]
    passes: Passes
    first_step: int  # of a split reduction: the launch that does the first pass
    slots: dict[Node, int]  # likewise: where each reduction keeps its partial results

    @property
    def last_step(self) -> int:
        """The launch that writes the results."""
        return self.first_step + len(self.passes.reductions)


class StageForms(NamedTuple):
    fast: Form
    guard: Node | None  # per group: 1 where the safe form is needed, else 0
    safe: Form | None
    is_per_group: tuple[bool, ...]  # of each root

    @property
    def nodes(self) -> list[Node]:
        """The roots of everything that the kernel may compute."""
        rest = [] if self.guard is None or self.safe is None else [self.guard, *self.safe.roots]
        return [*self.fast.roots, *rest]

    @property
    def last_step(self) -> int:
        return (self.safe or self.fast).last_step

    @property
    def slot_count(self) -> int:
        return 1 + max((self.safe or self.fast).slots.values())


@lru_cache(maxsize=256)
def forms_of(roots: tuple[Node, ...]) -> StageForms:
    orders, per_group = norm_orders(roots), schedule(roots).ready_after
    is_per_group = tuple(root in per_group for root in roots)
    fast, guard, _ = expand_norms(_unscaled(roots), orders)
    fast = decompose(fast, is_overridden)
    if guard is None:
        return StageForms(_form(fast, schedule(fast)), None, None, is_per_group)
    (guard,) = decompose([guard], is_overridden)
    first = _form(fast, schedule([*fast, guard]))
    safe = decompose(safe_form(roots, orders), is_overridden)
    second = _form(safe, schedule(safe), first.last_step, len(first.slots))
    return StageForms(first, guard, second, is_per_group)


def _form(roots: tuple[Node, ...], passes: Passes, step: int = 0, slot: int = 0) -> Form:
    reductions = (node for nodes in passes.reductions for node in nodes)
    return Form(roots, passes, step, {node: at for at, node in enumerate(reductions, slot)})


def _unscaled(roots: Sequence[Node]) -> tuple[Node, ...]:
    """The roots for the groups whose norms all have the scale 1."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.NORM_SCALE:
            return constant(1, node.dtype)
        if node.op is Op.NORM_SCALED:
            return intern(Op.NORM, args)
        chose_scales = node.op is Op.WHERE and node.args[1] is not node.args[2]
        return args[1] if chose_scales and args[1] is args[2] else None

    return rewrite(roots, rule)
