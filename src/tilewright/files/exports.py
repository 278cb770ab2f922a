"""`export`: an operator as an Ascend C project, with the interface of a prototype file if given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.api.export import export_changes
from tilewright.api.operator import Operator
from tilewright.ascend.isa.chips import DEFAULT_CHIP, Chip
from tilewright.files.prototypes import read_prototype
from tilewright.kernel import Kernel


def export(
    op: Operator | type[Kernel],
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    prototype: str | os.PathLike[str] | None = None,
    like: Sequence[Sequence[Any]] | None = None,
    broadcast: bool = True,
    layout: str = "standalone",
    chip: Chip | str | Sequence[Chip | str] = DEFAULT_CHIP,
    header: str | None = None,
    force: bool = False,
) -> Path:
    """Write an operator or a kernel class as an Ascend C project, and return its folder.

    `name` is the operator's type, such as "RmsNormV2". `like` lists example calls, which give the
    combinations of dtypes and the variants: each is a list of tensors, with None for one that is
    left out, and may end in a dict of attributes. `layout` is "standalone", "ops-nn" or "direct".
    A file that has changed since the last export, or that no export wrote, is overwritten only
    with `force`. With `broadcast=False` a formula's inputs must all have one shape, which leaves
    the stride code out; a kernel class checks its shapes itself either way.

    `prototype` is a msopgen JSON, a cann-bench proto.yaml or a *_def.cpp. The operator takes its
    type, names, dtypes and defaults, matched by position. A *_def.cpp is compiled and run.

    `chip` may be a list, such as ["910B2", "950"], for one project with a kernel for each.

    `header` is the text of a licence header for the source files. An "ops-nn" folder inside a
    checkout of that repository takes the checkout's by default. See docs/ascendc-export.md.
    """
    wanted = name if isinstance(name, str) else getattr(op, "__name__", "")
    prescribed = None if prototype is None else read_prototype(prototype, wanted)
    export_changes(
        op,
        folder,
        name=name,
        prototype=prescribed,
        like=like,
        broadcast=broadcast,
        layout=layout,
        chip=chip,
        header=header,
        force=force,
    )
    return Path(folder)
