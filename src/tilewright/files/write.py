"""Writing tensor files, in the format that each one's ending names: all of them, or none."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import IO, cast

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from tilewright.errors import FileError
from tilewright.files.read import suffix_of
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array
from tilewright.writing import Drafts

_LONGEST_ZIP_NAME = 0xFFFF  # bytes


def write_tensors(files: Mapping[Path, Mapping[str, Array]]) -> None:
    """No file is replaced until all of them are written."""
    for path, tensors in files.items():
        _check_names(path, list(tensors))
    with Drafts() as drafts:
        for path, tensors in files.items():
            plain = {
                n: np.asarray(t, dtypes.native(t.dtype), order="C") for n, t in tensors.items()
            }
            try:
                with drafts.of(path) as draft:
                    _write(draft, suffix_of(path), plain)
            except SafetensorError as error:
                raise FileError(f"cannot write {path}: {error}") from None


def _check_names(path: Path, names: list[str]) -> None:
    """Refuse what the format would lose, or could not read back."""
    suffix = suffix_of(path)
    if suffix in (".npy", ".bin") and len(names) != 1:
        raise FileError(
            f"{path} can hold one tensor, but there are {len(names)}; "
            "name a .npz or .safetensors file, or give -o once for each"
        )
    for name in names:
        if suffix == ".safetensors" and name == "__metadata__":
            other = ".npz"
        elif suffix == ".npz" and ("\0" in name or len(f"{name}.npy".encode()) > _LONGEST_ZIP_NAME):
            other = ".safetensors"
        else:
            continue
        raise FileError(
            f"{path} cannot hold a tensor named {name[:80]!r}; rename it, or name a {other} file"
        )


def _write(draft: Path, suffix: str, tensors: dict[str, Array]) -> None:
    if suffix == ".safetensors":
        save_file(tensors, draft)
    elif suffix == ".npz":  # numpy.savez would take a tensor named "file" for its own argument
        with zipfile.ZipFile(draft, "w") as archive:
            for name, tensor in tensors.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, tensor, allow_pickle=False)
    else:
        (tensor,) = tensors.values()
        with draft.open("wb") as stream:
            if suffix == ".bin":
                stream.write(tensor.reshape(-1).view(np.uint8).data)
            else:
                # Given a real file, NumPy writes through C's stdio and misses a full disk.
                only_write = cast(IO[bytes], SimpleNamespace(write=stream.write))
                np.save(only_write, tensor, allow_pickle=False)
