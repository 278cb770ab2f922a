"""`load`: an Ascend C project, or a lone kernel file, as something that `simulate` takes."""

from __future__ import annotations

import inspect
import keyword
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.api.simulate import simulate
from tilewright.ascend.isa.chips import CHIPS, DEFAULT_CHIP, Chip
from tilewright.ascend.load.calls import (
    CallOptions,
    NativeCode,
    Prepared,
    SourceFile,
    file_call,
    operator_call,
)
from tilewright.ascend.load.child import Limits
from tilewright.ascend.load.definition import Attribute, Definition, Parameter
from tilewright.ascend.load.host import Host
from tilewright.ascend.load.kernel_build import build_file
from tilewright.ascend.load.project import SOURCE_SUFFIXES, Project, same_name
from tilewright.ascend.load.sources import chip_for_sources
from tilewright.errors import ArgumentTypeError, ArgumentValueError, FileError, SettingError

_DEFAULT_SECONDS = 60.0
DEFAULT_MEMORY_BYTES = 2 << 30
_MAX_SECONDS = 1e7  # about four months, so in effect no limit
_MIN_MEMORY_BYTES = 16 << 20
_FUNCTION = re.compile(r"(::)?\w+(::\w+)*(<[\w\s,:<>-]+>)?", re.ASCII)


class Loaded(NativeCode):
    """Ascend C that runs on the simulator. Calling it gives the output of `simulate`."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return simulate(self, *args, **kwargs).output


class LoadedOperator(Loaded):
    """A registered operator. What it takes is read from its own OpDef."""

    def __init__(self, host: Host, definition: Definition, options: CallOptions) -> None:
        self._host, self._definition, self._options = host, definition, options
        self.__name__ = definition.name
        self.inputs: tuple[Parameter, ...] = definition.inputs
        self.outputs: tuple[Parameter, ...] = definition.outputs
        self.attributes: tuple[Attribute, ...] = definition.attributes
        self.chips = tuple(c for c in CHIPS if c in definition.kernel_files) or (DEFAULT_CHIP,)

    def _prepare(self, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> Prepared:
        on_chip = (each for each in self._host.definitions(chip) if each.name == self.__name__)
        definition = next(on_chip, self._definition)
        return operator_call(self._host, definition, self._options, args, kwargs, chip)

    @property
    def __signature__(self) -> inspect.Signature:
        empty, names = inspect.Parameter.empty, [parameter.name for parameter in self.inputs]
        needed = max((i + 1 for i, each in enumerate(self.inputs) if not each.optional), default=0)
        defaults = {name: empty if i < needed else None for i, name in enumerate(names)}
        defaults |= {a.name: empty if a.required else a.default for a in self.attributes}
        kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature(
            [
                inspect.Parameter(name, kinds[name in names], default=default)
                for name, default in ({**defaults, "out": defaults.get("out")}).items()
                if name.isidentifier() and not keyword.iskeyword(name)
            ]
        )

    def __repr__(self) -> str:
        return f"<Ascend C operator {self.__name__}{self.__signature__}>"


class LoadedFile(Loaded):
    """A function of a direct-launch file: a kernel, or a host function that launches."""

    def __init__(self, file: SourceFile, chip: Chip) -> None:
        self._file, self.chips = file, (chip.name,)
        self.__name__ = file.entry or file.path.stem

    def _prepare(self, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> Prepared:
        return file_call(self._file, args, kwargs, chip)

    def __repr__(self) -> str:
        return f"<Ascend C function {self.__name__} of {self._file.path}>"


def load(
    path: str | os.PathLike[str],
    entry: str | None = None,
    *,
    flags: Sequence[str] = (),
    timeout: float | None = None,
    memory_bytes: int = DEFAULT_MEMORY_BYTES,
    reads_out: bool = False,
    writes_inputs: bool = False,
    zero_workspace: bool = False,
) -> LoadedOperator | LoadedFile:
    """Compile an Ascend C operator folder, or a direct-launch source file. This runs its code.

    `entry` names one of a folder's operators, or one of a file's functions. `flags` go to the C++
    compiler. `timeout`, in seconds, and `memory_bytes` limit each run of the native code. With
    `reads_out` an operator's outputs start as the arrays in `out=`, or else as zeros.
    `writes_inputs` lets its kernel store to inputs, and `zero_workspace` clears its workspace.

    The result can be called, or passed to `simulate` and `check`. See docs/ascendc-load.md.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"path is {path!r}; pass the name of a folder or of a .cpp file")
    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) for flag in flags):
        raise ArgumentTypeError(f"flags={flags!r} is not valid; pass a list, such as ['-Iinclude']")
    if entry is not None and not (isinstance(entry, str) and _FUNCTION.fullmatch(entry)):
        raise ArgumentValueError(f"entry={entry!r} is not valid; pass a name, such as 'add<half>'")
    place, limits = Path(path).absolute(), limits_of(timeout, memory_bytes)
    flags = tuple(f"-I{Path(f[2:]).absolute()}" if re.match("-I.", f) else f for f in flags)
    options = CallOptions(reads_out, writes_inputs, zero_workspace)
    if place.is_dir():
        host = Host(Project.of_operator(place.resolve()), flags, limits)
        return LoadedOperator(host, _choose(host, entry), options)
    if not place.is_file() or place.suffix not in SOURCE_SUFFIXES:
        raise FileError(
            f"cannot load {path}: it is no folder and no C++ source file; "
            "pass the folder that holds op_host and op_kernel, or a .cpp file"
        )
    if chosen := [name for name, value in options._asdict().items() if value]:
        raise ArgumentValueError(
            f"{chosen[0]}=True is for a folder; a file's arrays may all be written, and keep their "
            "values unless outputs= lists them"
        )
    chip = chip_for_sources([place], [Path(flag[2:]) for flag in flags if flag.startswith("-I")])
    build_file(place, entry, chip, flags)  # so that errors show now
    return LoadedFile(SourceFile(place, entry, flags, limits), chip)


def limits_of(timeout: float | None, memory_bytes: int) -> Limits:
    """The checked limits on native code. Without a `timeout`, the environment's counts."""
    fix = f"pass a positive number of seconds, up to {_MAX_SECONDS:g}"
    if timeout is None:
        setting = os.environ.get("TILEWRIGHT_TIMEOUT") or str(_DEFAULT_SECONDS)
        timeout = float(setting) if re.fullmatch(r"\d+(\.\d*)?", setting) else math.nan
        if not 0 < timeout <= _MAX_SECONDS:
            raise SettingError(f"TILEWRIGHT_TIMEOUT={setting} is not valid; {fix}")
    if not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_SECONDS:
        raise ArgumentValueError(f"timeout={timeout!r} is not valid; {fix}")
    if not isinstance(memory_bytes, int) or not _MIN_MEMORY_BYTES <= memory_bytes < 2**63:
        raise ArgumentValueError(
            f"memory_bytes={memory_bytes!r} is not valid; pass at least {_MIN_MEMORY_BYTES}"
        )
    return Limits(timeout, memory_bytes)


def _choose(host: Host, entry: str | None) -> Definition:
    """The operator that `entry` names; or the only one; or the one named as its folder is."""
    definitions, folder = host.definitions(), host.project.folder
    if not definitions:
        raise FileError(
            f"{folder / 'op_host'} defines no operator; derive a class from OpDef, and OP_ADD it"
        )
    if len(definitions) == 1 and entry is None:
        return definitions[0]
    for definition in definitions:
        if same_name(definition.name, entry or folder.name):
            return definition
    names = ", ".join(sorted(definition.name for definition in definitions))
    raise ArgumentValueError(f"{folder} defines {names}; pass entry= with one of these names")
