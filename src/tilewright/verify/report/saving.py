"""Saving a failure's inputs, with the command that repeats it."""

from __future__ import annotations

import re
import shlex
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tilewright.errors import FileError
from tilewright.files.write import write_tensors
from tilewright.ir.dtypes import Array
from tilewright.verify.judge.comparison import Trial
from tilewright.verify.subject import members


def save_inputs(folder: Path, trial: Trial, names: Sequence[str]) -> list[str]:
    """One .npz, or one for each list. A name follows from the content, so no other is lost."""
    outcome, checksum = trial.outcome, 0
    for array in (array for each in trial.tensors for array in members(each)):
        checksum = zlib.crc32(repr(array.shape).encode() + array.tobytes(), checksum)
    operator = re.sub(r"\W", "_", outcome.operator)[:80]
    stem = f"{operator}-{outcome.dtype}-{checksum:08x}"
    named = dict(zip(names, trial.tensors, strict=True))
    plain = {name: each for name, each in named.items() if isinstance(each, np.ndarray)}
    files: dict[Path, Mapping[str, Array]] = {folder / f"{stem}.npz": plain}
    if any(isinstance(each, list) for each in trial.tensors):
        files = {
            folder / f"{stem}-{position}.npz": {f"{i}": a for i, a in enumerate(members(each))}
            for position, each in enumerate(trial.tensors)
            if each is not None
        }
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot create {folder}: {error.strerror}") from None
    write_tensors(files)
    return list(map(str, files))


def repeat_command(
    op: str, files: Sequence[str], attributes: Mapping[str, Any], options: Sequence[str]
) -> str:
    settings = [word for n, v in attributes.items() for word in ("-a", f"{n}={_spell(v)}")]
    return shlex.join(["tilewright", "check", op, *files, *settings, *options])


def _spell(value: Any) -> str:
    return f"[{','.join(map(_spell, value))}]" if isinstance(value, list | tuple) else str(value)
