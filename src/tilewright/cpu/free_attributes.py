"""The attributes whose value a plan does not depend on, such as a learning rate.

A float given for one is left out of a call's key, and the runtime passes it straight to the
kernels. So a new value costs no more than a repeated call.
"""

from functools import lru_cache

from tilewright.ir.attributes import Kind
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import MOVEMENTS, NORMS, Node, Op, walk


@lru_cache(maxsize=512)
def free_attributes(graph: Graph) -> frozenset[str]:
    if graph.reads_indices:  # the error for a bad index is worked out from the plan's own values
        return frozenset()
    checks = graph.requirements + graph.size_requirements + graph.guards
    read_by_python: list[Node] = [check.condition for check in checks]
    for node in walk(graph.outputs):
        if node.op in NORMS:
            read_by_python.append(node.args[3])  # the class of p is compiled in
        elif node.op in MOVEMENTS:
            read_by_python += node.args[len(node.operands) :]  # its sizes
    numbers = {each.name for each in graph.attributes if each.kind in (Kind.NUMBER, Kind.UNUSED)}
    read = {node.value for node in walk(read_by_python) if node.op is Op.ATTRIBUTE}
    return frozenset(numbers - read)
