"""Finding what can run on the AI Core by the name that a user typed."""

from tilewright import reference
from tilewright.api.operator import Operator
from tilewright.files.operators import find_in_file, find_operator, names_a_file
from tilewright.kernel import Kernel


def find_kernel(name: str) -> Operator | type[Kernel]:
    """An operator, a reference kernel by its class name, or a kernel class as `file.py:Name`."""
    for kernel in reference.KERNELS.values():
        if name == kernel.__name__:
            return kernel
    if not names_a_file(name):
        return find_operator(name)
    found: Operator | type[Kernel] = find_in_file(name, _runs_on_a_core, "operator or kernel")
    return found


def _runs_on_a_core(value: object) -> bool:
    if isinstance(value, type) and issubclass(value, Kernel):
        return bool(value.inputs)  # a base class has none
    return isinstance(value, Operator)
