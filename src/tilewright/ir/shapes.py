"""Shape inference, and the checks of a call's shapes against a formula.

`infer_shapes` walks a graph once, with NumPy's broadcasting for elementwise nodes. A size may be an
integer, PyTorch's symbolic integer, or a polynomial; see `sizes` and `sizing`.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

from tilewright.errors import ShapeError
from tilewright.ir import sizes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.graph import Graph
from tilewright.ir.movement_shapes import moved_shape
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, Axes, Node, Op, walk
from tilewright.ir.sizing import Sizing

Shape: TypeAlias = tuple[int, ...]
MAX_RANK = 8


def check_rank(name: str, shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise ShapeError(
            f"{name} has rank {len(shape)}, above the limit of {MAX_RANK}; "
            "merge some axes with reshape"
        )


def resolve_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    """`axes` as sorted, non-negative indices. Rank 0 accepts 0 and -1, as in PyTorch."""
    span = max(rank, 1)
    chosen: set[int] = set()
    for dim in axes.dims:
        if not -span <= dim < span:
            raise ShapeError(
                f"axis {dim} does not exist in a tensor of rank {rank}; "
                f"use an axis from {-span} to {span - 1}"
            )
        # [1, -1] is one axis at rank 2 and two at rank 3, so only a literal repeat is refused.
        if axes.dims.count(dim) > 1:
            raise ShapeError(f"axes {list(axes.dims)} name axis {dim} twice; name it once")
        chosen.add(dim % span)
    return tuple(axis for axis in range(rank) if (axis in chosen) != axes.complement)


def broadcast(shapes: Iterable[Shape]) -> Shape | None:
    """The common shape, or None if there is none."""
    result: Shape = ()
    for shape in shapes:
        # Under torch.compile each comparison of sizes is a guard, so none is made needlessly.
        if not result:
            result = shape
        elif shape and shape is not result:
            rank = max(len(shape), len(result))
            pairs = list(zip(pad(shape, rank), pad(result, rank), strict=True))
            if any(1 not in (a, b) and a != b for a, b in pairs):
                return None
            result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def broadcast_with(shapes: Iterable[Shape], sizing: Sizing) -> Shape | None:
    """As `broadcast`, for sizes that may be symbolic."""
    shapes = list(shapes)
    if all(sizes.is_known(*shape) for shape in shapes):
        return broadcast(shapes)
    rank = max(map(len, shapes))
    result = []
    for column in zip(*(pad(shape, rank) for shape in shapes), strict=True):
        if (known := broadcast((size,) for size in column if sizes.is_known(size))) is None:
            return None
        symbolic = (size for size in column if not sizes.is_known(size))
        result.append(reduce(sizing.broadcast_size, symbolic, known[0] if known else 1))
    return tuple(result)


def pad(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def reduced_shape(shape: Shape, axes: Sequence[int], keepdim: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdim or i not in axes)


def infer_shapes(
    roots: Iterable[Node],
    inputs: Mapping[Any, Shape],
    known: dict[Node, Shape] | None = None,
    sizing: Sizing | None = None,
) -> dict[Node, Shape]:
    """The shape of every node, in dependency order. Axes and keepdim must be filled in.

    Given the shapes that are `known` already, it adds the new ones to those. A graph that moves
    data needs `sizing` for the attributes that are sizes.
    """
    shapes, sizing = {} if known is None else known, sizing or Sizing()
    for node in walk(roots, shapes.__contains__):
        if node in shapes:
            continue
        if node.op is Op.INPUT:
            shapes[node] = inputs[node.value]
        elif node.op in REDUCTIONS:
            shapes[node] = _reduce(node, shapes[node.args[0]])
        elif node.op is Op.SIZE:
            shapes[node] = ()
        elif node.op in MOVEMENTS:
            tensors = [shapes[operand] for operand in node.operands]
            given = (sizing.evaluate(arg, shapes.__getitem__) for arg in node.args[len(tensors) :])
            shapes[node] = moved_shape(node, tensors, tuple(given), sizing)
        elif node.op is Op.FIT:
            shapes[node] = _fit(node, shapes, sizing)
        elif node.op is Op.UNSQUEEZE:
            model = shapes[node.args[1]]
            shapes[node] = reduced_shape(model, resolve_axes(node.args[2].value, len(model)), True)
        elif (common := broadcast_with((shapes[arg] for arg in node.args), sizing)) is not None:
            shapes[node] = common
        else:
            raise _broadcast_error(node, shapes)
    return shapes


def _broadcast_error(node: Node, shapes: Mapping[Node, Shape]) -> ShapeError:
    parts = " and ".join(_describe(arg, shapes) for arg in node.args if shapes[arg])
    fix = "counting from the last axis, sizes must be equal or 1"
    if any(each.op in REDUCTIONS and not each.args[2].value for each in walk([node])):
        fix += "; a reduction in the formula may need keepdim=True"
    return ShapeError(f"{parts} do not broadcast; {fix}")


def _reduce(node: Node, shape: Shape) -> Shape:
    axes = resolve_axes(node.args[1].value, len(shape))
    return reduced_shape(shape, axes, bool(node.args[2].value))


def _fit(node: Node, shapes: Mapping[Node, Shape], sizing: Sizing) -> Shape:
    value, model = (shapes[arg] for arg in node.args)
    # A gradient that comes in (the FIT has a value) may be broadcast, but is never summed.
    common = broadcast_with([value, model], sizing)
    if common is None or (node.value is not None and not _is_same(common, model, sizing)):
        raise ShapeError(
            f"{_describe(node.args[0], shapes)} is the gradient of a value of shape {model}; "
            "pass that shape"
        )
    return model


def _is_same(found: Shape, model: Shape, sizing: Sizing) -> bool:
    """Symbolic sizes are assumed equal, and `sizing` keeps a check of that for host code."""
    if sizes.is_known(*found, *model) or len(found) != len(model):
        return found == model
    for pair in zip(found, model, strict=True):
        sizing.check(sizes.equal(*pair), "a gradient has shape {}; pass shape {}", found, model)
    return True


def _describe(node: Node, shapes: Mapping[Node, Shape]) -> str:
    sources = ", ".join(n.value for n in walk([node]) if n.op is Op.INPUT)
    return f"shape {shapes[node]} (from {sources})"


def output_shapes(
    graph: Graph, values: Mapping[str, Value], shapes: Sequence[Shape]
) -> list[Shape]:
    """Check a call's shapes against the formula, and give the shapes of its results."""
    inputs, sizing = dict(zip(graph.inputs, shapes, strict=True)), Sizing(values)
    for name, shape in inputs.items():
        check_rank(name, shape)
    for tensor, ranks in graph.rank_requirements:
        found = infer_shapes(graph.specialise(values, roots=[tensor]), inputs, sizing=sizing)
        node = next(reversed(found))
        if len(found[node]) not in ranks:
            raise ShapeError(
                f"{_describe(node, found)} has rank {len(found[node])}, but {graph.name} takes "
                f"rank {' or '.join(map(str, ranks))}; reshape it"
            )
    outputs = graph.specialise(values)
    try:
        check_sizes(graph, values, inputs, sizing)
        found = infer_shapes(outputs, inputs, sizing=sizing)
        check_extremes(found, sizing)
    except ShapeError as error:
        axes = [(a.name, values[a.name]) for a in graph.attributes if a.kind is Kind.AXES]
        given = [f"{name}={_spell(value)}" for name, value in axes if isinstance(value, Axes)]
        call = f"{graph.name} with {', '.join(given)}" if given else graph.name
        raise ShapeError(f"{call}: {error}") from None
    return [found[output] for output in outputs]


def size_value(node: Node, inputs: Mapping[Any, Shape], sizing: Sizing) -> sizes.Size:
    """What a node that depends on sizes and attributes alone comes to."""
    return sizing.evaluate(node, infer_shapes([node], inputs, sizing=sizing).__getitem__)


def check_sizes(
    graph: Graph, values: Mapping[str, Value], inputs: Mapping[str, Shape], sizing: Sizing
) -> None:
    """What the formula requires of its sizes, and what its trace took for granted."""
    given = ", ".join(f"{name} of shape {{}}" for name in inputs)
    for condition, message in graph.size_requirements + graph.guards:
        (filled,) = graph.specialise(values, roots=[condition])
        text = message.replace("{", "{{").replace("}", "}}")
        holds = size_value(filled, inputs, sizing)
        sizing.check(holds, f"{given} cannot be used; {text}", *inputs.values())


def check_extremes(shapes: Mapping[Node, Shape], sizing: Sizing) -> None:
    """Refuse a max or min over no elements.

    Call it before decomposing: a decomposition may rely on the monoid's identity there.
    """
    for node in (node for node in shapes if node.op in (Op.MAX, Op.MIN)):
        shape = shapes[node.args[0]]
        axes = resolve_axes(node.args[1].value, len(shape))
        message = (
            f"{node.op.name.lower()} over axes {list(axes)} of shape {{}} has no element "
            "to return; pass a tensor that is not empty along them"
        )
        for axis in axes:
            sizing.check(1 - sizes.equal(shape[axis], 0), message, shape)


def _spell(axes: Axes) -> str:
    """As the caller would have written them."""
    if not axes.dims:
        return "None"
    return str(axes.dims[0] if len(axes.dims) == 1 else list(axes.dims))
