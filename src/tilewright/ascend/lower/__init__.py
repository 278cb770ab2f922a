"""From a formula to a tile program. The pattern is read off the graph."""

from weakref import WeakKeyDictionary

from tilewright.ascend.lower.elementwise import Elementwise
from tilewright.ascend.lower.floats import keeps_integers
from tilewright.ascend.lower.foreach import Foreach
from tilewright.ascend.lower.formula import kernel_class
from tilewright.ascend.lower.reduction import Reduction
from tilewright.ascend.program.definition import build
from tilewright.ascend.program.program import Program
from tilewright.errors import DTypeError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.fitting import for_any_shape
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, walk
from tilewright.kernel import Chip, Kernel

_kernels: WeakKeyDictionary[Graph, dict[bool, type[Kernel]]] = WeakKeyDictionary()


def is_elementwise(graph: Graph) -> bool:
    return not any(node.op in REDUCTIONS for node in walk(for_any_shape(graph).outputs))


def kernel_dtypes(graph: Graph) -> tuple[DType, ...]:
    floats = dtypes.float16, dtypes.float32, dtypes.bfloat16
    return (*floats, dtypes.int16) if keeps_integers(graph) else floats


def lower(graph: Graph, dtype: DType, chip: Chip, over_lists: bool = False) -> Program:
    """The program for any shapes and attributes. Only an elementwise one can be `over_lists`."""
    graph = for_any_shape(graph)
    known = kernel_dtypes(graph)
    if dtype not in known:
        raise DTypeError(
            f"{graph.name} has no AI Core kernel for {dtype}; "
            f"convert to {' or '.join(map(str, known))}"
        )
    kernels = _kernels.setdefault(graph, {})
    if over_lists not in kernels:
        pattern = Foreach if over_lists else Elementwise if is_elementwise(graph) else Reduction
        kernels[over_lists] = kernel_class(pattern, graph, known)
    return build(kernels[over_lists], dtype, chip)
