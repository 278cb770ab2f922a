"""Reading tensor files. Nothing is ever unpickled, and a size must match its header exactly."""

import math
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from tilewright.errors import FileError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape

SUFFIXES = (".npy", ".npz", ".safetensors", ".bin")
_AGAIN = "save or copy it again"

Choose = Callable[[list[str]], list[str]]


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(f"{path} has no known ending; use one of {', '.join(SUFFIXES)}")
    return path.suffix.lower()


def split_name(argument: str) -> tuple[Path, str | None]:
    """`weights.npz:name` picks one tensor."""
    for suffix in SUFFIXES:
        end = argument.lower().find(f"{suffix}:") + len(suffix)
        if end >= len(suffix) and not os.path.exists(argument):
            return Path(argument[:end]), argument[end + 1 :]
    return Path(argument), None


def read_tensors(
    path: Path, dtype: DType | None = None, shape: Shape | None = None, choose: Choose = list
) -> dict[str, Array]:
    """A file's tensors, by name. Only a raw .bin file needs `dtype` and `shape`.

    `choose` is given all the names, and only those that it returns are read.
    """
    suffix = suffix_of(path)
    # A lone tensor is named after its file, whose name need not be text, as a tensor's must.
    stem = path.stem.encode(errors="surrogateescape").decode(errors="backslashreplace")
    try:
        with path.open("rb") as stream:
            size = path.stat().st_size
            if suffix == ".bin":
                return {n: _read_raw(path, stream, size, dtype, shape) for n in choose([stem])}
            if not size:
                raise FileError(f"{path} is empty; {_AGAIN}")
            if suffix == ".npy":
                return {name: _read_npy(str(path), stream, size) for name in choose([stem])}
            return (_read_npz if suffix == ".npz" else _read_safetensors)(path, stream, choose)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None
    except MemoryError:
        raise FileError(f"{path} does not fit in memory; split it") from None


def _check_size(name: str, found: int, dtype: DType, shape: Shape, fix: str) -> None:
    needed = math.prod(shape) * dtype.itemsize
    if found != needed:
        problem = "truncated" if found < needed else "too long"
        raise FileError(
            f"{name} is {problem}: it holds {found} bytes of data, but {dtype.name} of shape "
            f"{shape} takes {needed}; {fix}"
        )


def _read_raw(
    path: Path, stream: IO[bytes], size: int, dtype: DType | None, shape: Shape | None
) -> Array:
    if dtype is None or shape is None:
        raise FileError(
            f"{path} is raw data ({size} bytes) with no header; say what it holds, "
            "as in --dtype float16 --shape 300,1001"
        )
    _check_size(str(path), size, dtype, shape, "check --dtype and --shape")
    return np.fromfile(stream, dtype).reshape(shape)


def _read_npy(name: str, stream: IO[bytes], size: int) -> Array:
    npy = np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except (ValueError, SyntaxError, TypeError, TokenError) as error:
        cause = (
            "is truncated within its header"
            if "EOF: reading" in str(error)
            else "has no valid .npy header"
        )
        raise FileError(
            f"{name} {cause}; write it with numpy.save, or name raw data .bin"
        ) from None
    if dtype.hasobject:
        raise FileError(
            f"{name} holds pickled objects, which are never loaded; save a numeric array"
        )
    if min(shape, default=0) < 0:
        raise FileError(f"{name} has the impossible shape {shape}; {_AGAIN}")
    _check_size(name, size - stream.tell(), dtype, shape, _AGAIN)
    stream.seek(0)
    try:
        array: Array = npy.read_array(stream, allow_pickle=False)
    except ValueError as error:
        raise FileError(f"{name} is damaged ({error}); {_AGAIN}") from None
    # The format has no name for bfloat16, so NumPy saves it as two opaque bytes.
    return array.view(dtypes.bfloat16) if dtype == np.dtype("V2") else array


def _read_npz(path: Path, stream: IO[bytes], choose: Choose) -> dict[str, Array]:
    entries, tensors = {}, {}
    try:
        with zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                name = entry.filename.removesuffix(".npy")
                if name in entries:
                    raise FileError(f"{path} holds two tensors named {name!r}; {_AGAIN}")
                entries[name] = entry
            for name in choose(list(entries)):
                with archive.open(entries[name]) as member:
                    tensors[name] = _read_npy(f"{path}:{name}", member, entries[name].file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise FileError(f"{path} is truncated, damaged or no .npz ({error}); {_AGAIN}") from None
    return tensors


def _read_safetensors(path: Path, stream: IO[bytes], choose: Choose) -> dict[str, Array]:
    try:
        with safe_open(path, framework="numpy") as archive:
            return {name: _get(path, archive, name) for name in choose(archive.offset_keys())}
    except SafetensorError as error:
        is_one = stream.read(9)[8:] in (b"{", b"")  # its JSON header follows 8 bytes of length
        problem = "is truncated, too long or damaged" if is_one else "is no .safetensors file"
        raise FileError(f"{path} {problem} ({error}); {_AGAIN}") from None


def _get(path: Path, archive: Any, name: str) -> Array:
    try:
        tensor: Array = archive.get_tensor(name)
    except (TypeError, AttributeError):  # a dtype that NumPy lacks, such as float8
        found = archive.get_slice(name).get_dtype()
        raise FileError(
            f"{path}:{name} has a dtype that is not supported ({found}); convert it"
        ) from None
    return tensor
