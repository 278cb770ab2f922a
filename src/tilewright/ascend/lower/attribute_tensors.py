"""Attributes that callers pass as tensors of one element, which only the kernel can read.

Init reads each from GM. What host code would have computed from it, the kernel's scalar unit
computes. If it selects the variant, the host tiles so that every variant fits, and Process branches
on it once. Shapes cannot depend on it, since the host must know those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from tilewright import kernel as k
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.design import Design
from tilewright.ascend.lower.uniforms import compute
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.program.program import expressions
from tilewright.ascend.program.scalars import HOST_FUNCTIONS, apply, convert
from tilewright.errors import UnsupportedError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Attribute, Kind
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk

_FIX = "make it a tensor of the formula, or an attribute in the prototype"


def check_shapes_are_known(design: Design) -> None:
    """Refuse a formula whose shapes or stages depend on an attribute that is a tensor."""
    settings = [
        arg
        for node in walk(root for variant in design.plans for root in variant.roots)
        for arg in (node.args[1:3] if node.op in REDUCTIONS else ())
    ]
    layouts = {
        (design.planner.result_shapes(variant), tuple(plan.geometry for plan in plans))
        for variant, plans in design.plans.items()
    }
    if len(layouts) > 1:
        settings += [variant.condition for variant in design.plans]
    if names := design.read_by_kernel(settings):
        raise UnsupportedError(
            f"{names[0]} is a tensor, whose value only the kernel sees, but the shapes or the "
            f"stages of {design.graph.name} depend on it; make it an attribute in the prototype"
        )


def host_parts(design: Design, nodes: Iterable[Node]) -> list[Node]:
    """Of scalars that the kernel needs, the largest parts that the host can compute."""
    if not design.attribute_tensors:
        return list(nodes)

    def is_known(node: Node) -> bool:
        return not design.read_by_kernel([node])

    return [n for n in walk(nodes, stop=is_known) if is_known(n) and n.op is not Op.CONSTANT]


def read_attribute(core: Core, attribute: Attribute, tensor: k.Tensor) -> None:
    """In Init: keep its value in a member of the kernel class."""
    value, member = _first_element(tensor, core.chip), f"{attribute.name}Value"
    setattr(core.members, member, value != 0 if attribute.kind is Kind.FLAG else value)
    core.attribute_values[attribute.name] = getattr(core.members, member)


def scalar_of(core: Core, root: Node) -> k.Scalar:
    """In kernel code, a value that depends on no tensor of the formula."""
    nodes = walk([root], stop=core.uniform_fields.__contains__)
    users = Counter(arg for node in nodes if node not in core.uniform_fields for arg in node.args)
    values: dict[Node, k.Scalar] = {}
    for node in nodes:
        if node in core.uniform_fields:
            values[node] = core.uniform(node)
        elif node.op is Op.ATTRIBUTE:
            values[node] = core.attribute_values[node.value]
        else:
            value = _in_kernel(core, node, [values[arg] for arg in node.args])
            is_shared = users[node] > 1 and bool(node.args) and node.dtype is not None
            values[node] = k.let("term", value) if is_shared else value
    return convert(values[root], float) if dtypes.is_float(root.dtype) else values[root]


def _in_kernel(core: Core, node: Node, args: list[k.Scalar]) -> k.Scalar:
    if node.op is Op.ABS and args[0].kind is float:
        return k.choose(args[0] <= 0, 0.0 - args[0], args[0])  # 0.0 - (-0.0) is 0.0
    value = compute(node, args)
    if any(getattr(part, "op", "") in HOST_FUNCTIONS for part in expressions(value)):
        name = next(each.value for each in walk([node]) if each.value in core.attribute_values)
        raise UnsupportedError(
            f"{name} is a tensor, whose value only the kernel sees, and its scalar unit has no "
            f"{node.op.name.lower()} to compute with it; {_FIX}"
        )
    return value


def branches(core: Core, design: Design) -> tuple[list[Variant], list[k.Scalar]]:
    """The variants, and the condition of each. The last has none if it takes all other values."""
    variants = sorted(design.plans, key=lambda each: len(walk([each.condition])))
    # The host cannot refuse a code that a switch does not list, so then no variant runs.
    closed = (each.node for each in design.graph.attributes if each.codes is not None)
    tested = variants if design.read_by_kernel(closed) else variants[:-1]
    return variants, [scalar_of(core, each.condition) for each in tested]


def _first_element(tensor: k.Tensor, chip: k.Chip) -> k.Scalar:
    """The 310B's documents list bfloat16 for copies and Cast, but not as a scalar's type."""
    if tensor.dtype != k.bfloat16 or chip.architecture != "310B":
        return tensor.GetValue(0)
    upper_half = tensor.ReinterpretCast(k.int16).GetValue(0)  # of the float with its value
    return apply("float_from_bits", upper_half * (1 << 16))
