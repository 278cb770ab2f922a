"""Host code about a call's attributes: checking them, choosing the variant, and passing scalars."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BITS_PER_BYTE
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs, TileBits
from tilewright.ascend.lower.design import Design
from tilewright.ascend.lower.host_shapes import HostShapes, any_of
from tilewright.ascend.lower.primitives import typed_condition
from tilewright.ascend.lower.uniforms import HostValues
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.program.flow import section
from tilewright.ascend.program.records import is_taken
from tilewright.ascend.program.shared import struct
from tilewright.ir.nodes import Node, Op, walk

_Key = TypeVar("_Key", bound=Hashable)
_Figures = tuple[Any, ...]
_COUNTED = "Counted from the kernel's buffers and instructions. Change them with those."
_TERMS = {  # of tileBits
    "queueBytes": "per element of a tile, over all buffers of all TQues",
    "bufferBytes": "likewise over the TBufs",
    "maskBits": "and one bit for each TBuf that holds a mask",
}


def check_attributes(host: k.Host, design: Design) -> None:
    for attribute in design.graph.attributes:
        if design.read_by_kernel([attribute.node]):
            host.require(
                host.shape(attribute.name).size == 1, f"pass one element in {attribute.name}"
            )
        elif attribute.codes is not None:
            allowed = any_of(host.attribute(attribute.name) == code for code in attribute.codes)
            host.require(allowed, f"pass {attribute.name} as {attribute.expects}")
    for condition, message in design.graph.requirements:
        if not design.read_by_kernel([condition]):
            host.require(HostValues(host).of(typed_condition(design.graph, condition)), message)


def infer_shapes(host: k.Host, design: Design, member: k.Number | None = None) -> None:
    planner, shapes = design.planner, HostShapes(host, 0 if member is None else member)
    first, *others = planner.inputs
    for name in others if design.one_shape else ():
        same = host._same_shape(first, name, 0 if member is None else member)
        host.require(same, f"pass {name} in the shape of {first}")
    for tensor, ranks in design.graph.rank_requirements:
        if any(node.op is Op.SWITCH and not node.uniform for node in walk([tensor])):
            continue  # its shape depends on the variant; the Python call checks it
        rank = shapes.of(planner.table.infer([tensor], planner.inputs)[tensor]).rank
        allowed = any_of(rank == option for option in ranks)
        host.require(allowed, f"pass a tensor of rank {' or '.join(map(str, ranks))}")
    leads = all(each.position > 0 for each in design.attribute_tensors)
    results = {variant: planner.result_shapes(variant) for variant in design.plans}
    for own, _ in each_group(host, results):
        inner = shapes.nested()
        for name, shape in zip(planner.outputs, own, strict=True):
            if (
                shape is planner.inputs[first]
                and leads
                and planner.in_place.get(name, first) == first
            ):
                continue  # every output starts with that shape
            dims = inner.of(shape)
            if name in planner.in_place:
                inner.require_equal(dims, planner.in_place[name], "its result")
            host.set_shape(name, *dims, member=member)


def each_group(host: k.Host, keys: Mapping[Variant, _Key]) -> Iterator[tuple[_Key, list[Variant]]]:
    """A branch of host code for each key, with the variants that have it."""
    groups: dict[_Key, list[Variant]] = {}
    for variant, key in keys.items():
        groups.setdefault(key, []).append(variant)
    if len(groups) == 1:
        yield from groups.items()
        return
    for key, members in groups.items():
        with k.when(any_of(HostValues(host).of(variant.condition) for variant in members)):
            yield key, members


def choose_variant(
    host: k.Host, tiling: Any, variants: Sequence[Variant]
) -> dict[Variant, k.Number]:
    """Gives each variant with the condition that it was chosen."""
    if len(variants) == 1:
        return {variants[0]: True}
    k.comment(f"Choose the kernel's variant. The first is {variants[0].label}.")
    tiling.variant = 0
    for number, variant in enumerate(variants[1:], 1):
        with k.when(HostValues(host).of(variant.condition)):
            k.comment(variant.label)
            tiling.variant = number
    return {variant: tiling.variant == number for number, variant in enumerate(variants)}


def choose_costs(options: Iterable[tuple[Any, Costs]], in_function: bool = False) -> Costs:
    """A struct that holds the costs whose condition holds."""
    conditions: dict[_Figures, list[k.Scalar]] = {}
    for condition, costs in options:
        conditions.setdefault(_figures_of(costs), []).append(condition)
    if not in_function:
        k.comment(_COUNTED)
    fields = struct("costs", Costs())
    with section("CountCosts", _COUNTED) if in_function else nullcontext():
        _set_costs(fields, conditions)
    return fields


def _figures_of(costs: Costs) -> _Figures:
    """The terms of `tileBits`, and the other costs, as plain numbers."""
    bits: Any = costs.tileBits
    terms = bits.terms if isinstance(bits, TileBits) else (0, *divmod(int(bits), 8))
    others: Any = costs._replace(tileBits=0)
    return (*terms, *(each if isinstance(each, bool) else int(each) for each in others))


def _set_costs(fields: Any, conditions: Mapping[_Figures, list[k.Scalar]]) -> None:
    """To the first figures, and then to what differs in those whose condition holds."""
    first, *others = conditions
    terms: list[Any] = [
        _noted(name, first[at], note) if any(each[at] for each in conditions) else 0
        for at, (name, note) in enumerate(_TERMS.items())
    ]

    def set_changes(figures: _Figures, before: _Figures) -> None:
        for variable, value, old in zip((*terms, *fields), figures, before, strict=True):
            if value != old:
                variable.set(value)

    def set_sum() -> None:
        queues, buffers, masks = terms
        fields.tileBits.set(BITS_PER_BYTE * (queues + buffers) + masks)

    if not others:
        set_sum()
    set_changes(first, (*first[: len(terms)], *Costs()))
    for figures in others:
        with k.when(any_of(conditions[figures])):
            set_changes(figures, first)
    if others:
        set_sum()


def _noted(name: str, value: int, note: str) -> k.Scalar:
    """A variable with a comment."""
    variable = k.var(name, value)
    variable.args[0].note = note
    return variable


def pass_uniforms(
    host: k.Host, core: Core, record: Any, nodes: Iterable[Node], known: Mapping[Node, k.Scalar]
) -> None:
    """Put the scalars that the routines need into the tiling data. `known` has the counts."""
    for number, node in enumerate(dict.fromkeys(nodes)):
        if not number:
            k.comment("The parts of the formula that depend on no tensor.")
        is_plain = node.op is Op.ATTRIBUTE and str(node.value).isidentifier()
        name = node.value if is_plain else f"scalar{number}"
        while is_taken(name):
            name += "Value"
        is_per_call = any(each in known for each in walk([node]))
        value = HostValues(host, dict(known)).of(node)
        setattr(record if is_per_call else core.members.tiling, name, value)
        core.uniform_fields[node] = name, is_per_call
