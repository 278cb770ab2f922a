"""Finding an operator by the name that a user typed: a built-in, or `file.py:name`.

In a file, the name may also be that of a PyTorch function or module.
"""

import difflib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any

from tilewright.api.operator import Operator
from tilewright.errors import ArgumentValueError, Error, FileError
from tilewright.ops import BUILT_IN


def find_operator(name: str) -> Operator:
    if name in BUILT_IN:
        return BUILT_IN[name]
    file, _, wanted = name.rpartition(":") if ":" in name else (name, "", "")
    if not file.endswith(".py"):
        close = difflib.get_close_matches(name.lower(), BUILT_IN, n=1)
        hint = (
            f"did you mean {close[0]}?" if close else "see `tilewright list`, or give file.py:name"
        )
        raise ArgumentValueError(f"there is no operator {name!r}; {hint}")
    names = names_in(Path(file))
    if (op := from_function(names.get(wanted))) is not None:
        return op
    found = {name: value for name, value in names.items() if isinstance(value, Operator)}
    if wanted not in found:
        fix = f"use {' or '.join(f'{file}:{each}' for each in found)}"
        raise ArgumentValueError(
            f"{name} names no operator; {fix if found else 'mark a function with @tw.operator'}"
        )
    return found[wanted]


def from_function(value: Any) -> Operator | None:
    """The operator of a PyTorch module, or of a function in a file that imports from PyTorch."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    known = value.__globals__.values() if inspect.isfunction(value) else ()
    homes = (v.__name__ if inspect.ismodule(v) else getattr(v, "__module__", "") for v in known)
    if isinstance(value, torch.nn.Module) or any(str(h).split(".")[0] == "torch" for h in homes):
        from tilewright.api.from_torch import from_torch

        return from_torch(value)
    return None


def operators_in(path: Path) -> dict[str, Operator]:
    return {name: value for name, value in names_in(path).items() if isinstance(value, Operator)}


def names_in(path: Path) -> dict[str, object]:
    """Runs the file, which may import its neighbours as a script would."""
    spec = importlib.util.spec_from_file_location(f"tilewright_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise FileError(f"cannot read {path}: there is no such Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Error:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == spec.origin]
        where = f"{path}:{lines[-1]}" if lines else path
        raise FileError(f"{where}: {type(error).__name__}: {error}") from error
    return vars(module)
