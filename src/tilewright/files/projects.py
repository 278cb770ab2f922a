"""Finding an Ascend C operator by the name that a user typed: a folder, or `folder:OpType`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tilewright.errors import ArgumentValueError
from tilewright.ops import BUILT_IN

if TYPE_CHECKING:
    from tilewright.api.load import LoadedOperator


def option_flags(options: Mapping[str, bool]) -> list[str]:
    """The options of `load` that are on, as flags of the command line."""
    return ["--" + name.replace("_", "-") for name, is_on in options.items() if is_on]


def find_project(name: str, **options: bool) -> LoadedOperator | None:
    """None if `name` is no folder. A built-in wins over a folder of its name: write ./name.

    `options` are those of `load`, from the flags of the same names.
    """
    folder, _, entry = (name, "", "") if os.path.isdir(name) else name.rpartition(":")
    if name in BUILT_IN or not os.path.isdir(folder):
        if flags := option_flags(options):
            raise ArgumentValueError(
                f"{flags[0]} is for an Ascend C folder, which {name} is not; leave it out"
            )
        return None
    from tilewright.api.load import LoadedOperator, load  # the simulator loads only now

    keywords: dict[str, Any] = options
    found = load(folder, entry or None, **keywords)
    assert isinstance(found, LoadedOperator)
    return found
