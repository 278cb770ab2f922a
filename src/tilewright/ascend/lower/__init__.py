"""From a formula to a tile program.

`variants` splits the formula by its switches, and `plans` has the schedule cut each variant into
stages. Each kind of stage has a file (`map_stage`, `reduce_stage`, `slice_stage`), and is made of
shared parts: a split among cores and a tile walk (`runs`, `rectangles`), `buffers`, and a `body`.
`host_tiling` emits the host code, and `kernel` puts it all together. A formula that moves data has
its own plans and host code, in `views`.
"""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from tilewright.ascend.lower.attribute_tensors import check_shapes_are_known
from tilewright.ascend.lower.design import AttributeTensor, Design
from tilewright.ascend.lower.kernel import FormulaKernel
from tilewright.ascend.lower.primitives import keeps_integers
from tilewright.ascend.lower.variants import camel
from tilewright.ascend.lower.views.cases import case_of, needs_sizes
from tilewright.ascend.lower.views.kernel import kernel_for
from tilewright.ascend.program.definition import build
from tilewright.ascend.program.program import Program
from tilewright.errors import DTypeError, UnsupportedError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, walk
from tilewright.kernel import Chip, Kernel

_kernels: WeakKeyDictionary[Graph, dict[object, type[Kernel]]] = WeakKeyDictionary()


def is_elementwise(graph: Graph) -> bool:
    """Over lists, such a formula needs each tensor in the shape of its partners."""
    return not any(node.op in REDUCTIONS for node in walk(graph.outputs))


def kernel_dtypes(graph: Graph) -> tuple[DType, ...]:
    floats = dtypes.float16, dtypes.float32, dtypes.bfloat16
    return (*floats, dtypes.int16) if keeps_integers(graph) else floats


def lower(
    graph: Graph,
    tensors: Sequence[TensorType],
    chip: Chip,
    over_lists: bool = False,
    one_shape: bool = False,
    attribute_tensors: tuple[AttributeTensor, ...] = (),
    as_case: bool = False,
) -> Program:
    """The program for inputs of these dtypes, and any shapes and attributes.

    With `one_shape` it takes only inputs that all have the same shape, and so has less code.
    With `as_case`, as for any graph that needs sizes, it takes only the ranks of `tensors`.
    """
    if as_case or needs_sizes(graph):
        if over_lists or attribute_tensors:
            what = "lists" if over_lists else f"{attribute_tensors[0].name} as a tensor"
            raise UnsupportedError(
                f"{graph.name} reads sizes or moves data, so its AI Core kernel cannot take "
                f"{what}; export it for plain tensors and attributes"
            )
        return lower_traces([(graph, tensors)], chip, one_shape)
    kernels = _kernels.setdefault(graph, {})
    key = tuple(tensors), over_lists, one_shape, attribute_tensors
    if key not in kernels:
        _check_dtypes(graph, tensors)
        # A flat run through lists cannot broadcast.
        design = Design.of(
            graph, tensors, over_lists, one_shape or (over_lists and is_elementwise(graph))
        )
        if attribute_tensors:
            design = replace(design, attribute_tensors=attribute_tensors)
            check_shapes_are_known(design)
        kernels[key] = _kernel_class(design, tensors)
    return build(kernels[key], tensors[0].dtype, chip)


def lower_traces(
    traces: Sequence[tuple[Graph, Sequence[TensorType]]], chip: Chip, one_shape: bool = False
) -> Program:
    """For graphs that `needs_sizes`: one program for these traces, whose dtypes are the same."""
    graph, tensors = traces[0]
    _check_dtypes(graph, tensors)
    kernels = _kernels.setdefault(graph, {})
    key = tuple((None if each is graph else each, tuple(own)) for each, own in traces), one_shape
    if key not in kernels:
        kernels[key] = kernel_for([case_of(each, tuple(own), one_shape) for each, own in traces])
    return build(kernels[key], tensors[0].dtype, chip)


def _check_dtypes(graph: Graph, tensors: Sequence[TensorType]) -> None:
    if any(dtype == dtypes.float64 for dtype, _ in tensors):
        raise DTypeError(f"{graph.name} has no AI Core kernel for float64; convert to float32")


def _kernel_class(design: Design, tensors: Sequence[TensorType]) -> type[Kernel]:
    graph, outputs = design.graph, design.planner.outputs
    names = (*graph.inputs, *outputs)
    own = (*(tensor.dtype for tensor in tensors), *design.result_dtypes)
    inputs, fixed = list(graph.inputs), dict(zip(names, own, strict=True))
    attributes = {attribute.name: attribute for attribute in graph.attributes}
    attribute_inputs = {}
    for name, position, dtype in design.attribute_tensors:
        inputs.insert(position, name)
        fixed[name] = dtype
        attribute_inputs[name] = attributes.pop(name)
    members = {
        "__doc__": str(graph),
        "design": design,
        "inputs": tuple(inputs),
        "outputs": outputs,
        "lists": names if design.over_lists else (),
        "_list_limit": design.member_limit,
        "_tiles_empty_calls": design.is_flat or design.is_rowwise,
        "_in_place": design.planner.in_place,
        "attributes": attributes,
        "_attribute_inputs": attribute_inputs,
        "dtypes": own[:1],
        "fixed_dtypes": fixed,
    }
    return type(camel(graph.name), (FormulaKernel,), members)
