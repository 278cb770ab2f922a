"""Writes the header that lists the instruction table's rows by their form of declaration.

The other headers define a macro for each form, and apply it to that form's list. The file is kept
in the repository, so that the headers stand on their own; a test holds it to the table.
"""

from tilewright.ascend.isa.instructions import TABLE
from tilewright.ascend.isa.instructions.base import Form
from tilewright.ascend.load.toolchain import INCLUDE_DIR

HEADER = INCLUDE_DIR / "tilewright" / "kernel" / "rows.h"


def rows_header() -> str:
    parts = ["// Written from the instruction table by load/declarations.py.\n#pragma once"]
    for form in Form:
        uses = [f"    X({name})" for name in sorted(TABLE) if TABLE[name].form is form]
        parts.append(" \\\n".join([f"#define TILEWRIGHT_{form.name}_ROWS(X)", *uses]))
    everything = (f"    TILEWRIGHT_{form.name}_ROWS(X)" for form in Form)
    parts.append(" \\\n".join(["#define TILEWRIGHT_ROWS(X)", *everything]))
    return "\n\n".join(parts) + "\n"
