"""Warns when an export's aclnn function has the name of one that CANN has.

`aclnn_names.txt` lists the names that CANN's API reference documents, one on each line.
"""

import warnings
from importlib.resources import files

from tilewright.errors import ExportWarning


def warn_of_namesake(operator_type: str, stacklevel: int) -> None:
    function = f"aclnn{operator_type}"
    if function in files(__package__).joinpath("aclnn_names.txt").read_text("ascii").split():
        warnings.warn(
            f"CANN has a function {function} of its own, whose parameters may differ from this "
            "export's, and its callers may reach the export once that is installed; compare the "
            f"two, or give the export another name, such as {operator_type}Custom",
            ExportWarning,
            stacklevel=stacklevel + 1,
        )
