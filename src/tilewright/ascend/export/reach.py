"""Trims a kernel to what it can reach: the stages that are called, and the parameters they read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tilewright.ascend.export.prune import prune, reads
from tilewright.ascend.program.program import Block, If, Invoke, Loop, Stage, While, statements

_ENTRIES = ("Init", "Process")


def reachable(stages: Iterable[Stage]) -> list[Stage]:
    """The kernel's own, without those whose only calls are in branches that are never taken."""
    own = [stage for stage in stages if not stage.is_shared]
    found = {stage for stage in own if stage.name in _ENTRIES}
    pending = list(found)
    while pending:
        for each in statements(prune(pending.pop().body), into_stages=False):
            if isinstance(each, Invoke) and each.stage not in found:
                found.add(each.stage)
                pending.append(each.stage)
    return [stage for stage in own if stage in found]


def without_unread_parameters(names: Mapping[Stage, str]) -> dict[Stage, Stage]:
    """Stages of one name are versions of one function, which keeps what any of them reads."""
    kept = {name: set(range(len(stage.parameters))) for stage, name in names.items()}
    while True:
        by_stage = {stage: sorted(kept[name]) for stage, name in names.items()}
        bodies = {stage: prune(_passing(stage.body, by_stage)) for stage in names}
        needed: dict[str, set[int]] = {name: set() for name in kept}
        for stage, body in bodies.items():
            read = {v for each in statements(body, into_stages=False) for v in reads(each)}
            is_fixed = stage.name in _ENTRIES
            needed[names[stage]].update(
                at for at, each in enumerate(stage.parameters) if each in read or is_fixed
            )
        if needed == kept:
            return {
                stage: replace(
                    stage,
                    parameters=tuple(stage.parameters[at] for at in by_stage[stage]),
                    body=body,
                )
                for stage, body in bodies.items()
            }
        kept = needed


def _passing(block: Block, kept: Mapping[Stage, list[int]]) -> Block:
    """With only those arguments in its calls."""
    trimmed: Block = []
    for each in block:
        match each:
            case Invoke(stage, args) if stage in kept:
                each = each._replace(args=tuple(args[at] for at in kept[stage]))
            case Loop() | While():
                each = each._replace(body=_passing(each.body, kept))
            case If(condition, body, otherwise):
                each = If(condition, _passing(body, kept), _passing(otherwise, kept))
        trimmed.append(each)
    return trimmed
