"""Finding what can run on the AI Core by the name that a user typed."""

from pathlib import Path

from tilewright import reference
from tilewright.api.operator import Operator
from tilewright.errors import ArgumentValueError
from tilewright.files.operators import find_operator, from_function, names_in
from tilewright.kernel import Kernel


def find_kernel(name: str) -> Operator | type[Kernel]:
    """An operator, a reference kernel by its class name, or a kernel class as `file.py:Name`."""
    for kernel in reference.KERNELS.values():
        if name == kernel.__name__:
            return kernel
    file, _, wanted = name.rpartition(":") if ":" in name else (name, "", "")
    if not file.endswith(".py"):
        return find_operator(name)
    names = names_in(Path(file))
    if (op := from_function(names.get(wanted))) is not None:
        return op
    found: dict[str, Operator | type[Kernel]] = {
        key: value
        for key, value in names.items()
        if isinstance(value, Operator)
        or (isinstance(value, type) and issubclass(value, Kernel) and value.inputs)
    }
    if wanted not in found:
        fix = f"use {' or '.join(f'{file}:{each}' for each in found)}"
        raise ArgumentValueError(
            f"{name} names no operator or kernel; "
            + (fix if found else "mark a function with @tw.operator, or subclass Kernel")
        )
    return found[wanted]
