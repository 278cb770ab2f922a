"""Finding an operator by the name that a user typed: a built-in, or `file.py:name`.

In a file, the name may also be that of a PyTorch function or module.
"""

import difflib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilewright.api.operator import Operator
from tilewright.errors import ArgumentValueError, Error, FileError
from tilewright.ops import BUILT_IN

NO_OPERATOR_FIX = "mark a function with @tw.operator"


def find_operator(name: str) -> Operator:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if names_a_file(name):
        found: Operator = find_in_file(name, lambda each: isinstance(each, Operator), "operator")
        return found
    close = difflib.get_close_matches(name.lower(), BUILT_IN, n=1)
    hint = f"did you mean {close[0]}?" if close else "see `tilewright list`, or give file.py:name"
    raise ArgumentValueError(f"there is no operator {name!r}; {hint}")


def names_a_file(name: str) -> bool:
    return _split(name)[0].endswith(".py")


def _split(name: str) -> tuple[str, str]:
    file, colon, wanted = name.rpartition(":")
    return (file, wanted) if colon else (name, "")


def find_in_file(name: str, accepts: Callable[[object], bool], what: str) -> Any:
    """What `file.py:name` names, if `accepts` takes it. A PyTorch function becomes an operator."""
    file, wanted = _split(name)
    names = names_in(Path(file))
    found = names.get(wanted)
    if accepts(found):
        return found
    if _is_pytorch(found):
        return _from_torch(found)
    known = [key for key, value in names.items() if accepts(value)] or _own_pytorch(names)
    fix = f"use {' or '.join(f'{file}:{each}' for each in known)}" if known else NO_OPERATOR_FIX
    raise ArgumentValueError(f"{name} names no {what}; {fix}")


def operators_in(path: Path) -> dict[str, Operator]:
    """A file's operators. If it has none: those of its PyTorch functions and modules."""
    names = names_in(path)
    if found := {name: value for name, value in names.items() if isinstance(value, Operator)}:
        return found
    for name in _own_pytorch(names):
        with suppress(Error):  # such a file has helpers too, which need not take tensors
            found[name] = _from_torch(names[name])
    return found


def _is_pytorch(value: object) -> bool:
    """Whether it is a PyTorch module, or a function of a file that imports from PyTorch."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    if not inspect.isfunction(value):
        return isinstance(value, torch.nn.Module)
    homes = (
        each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", "")
        for each in value.__globals__.values()
    )
    return any(str(home).split(".")[0] == "torch" for home in homes)


def _own_pytorch(names: dict[str, object]) -> list[str]:
    """The public PyTorch functions and modules of a file, without the functions it imports."""

    def is_imported(value: object) -> bool:
        return inspect.isfunction(value) and value.__globals__ is not names

    return [
        name
        for name, value in names.items()
        if not name.startswith("_") and _is_pytorch(value) and not is_imported(value)
    ]


def _from_torch(function: Any) -> Operator:
    from tilewright.api.from_torch import from_torch  # it imports PyTorch

    return from_torch(function)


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
