"""Writing files whole or not at all."""

import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from tilewright.errors import FileError
from tilewright.files.read import suffix_of
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array


def check_destination(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise FileError(f"cannot write {path}: it is no regular file; name a file")
    if not path.resolve().parent.is_dir():
        raise FileError(f"cannot write {path}: the folder {path.parent} does not exist; create it")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends well."""
    check_destination(path)
    target = path.resolve()
    draft = target.with_name(f".tilewright-{secrets.token_hex(6)}.tmp")
    try:
        draft.touch(exist_ok=False)
        mode = (target if target.exists() else draft).stat().st_mode
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.chmod(mode)
        draft.replace(target)
    except (OSError, SafetensorError) as error:
        raise FileError(
            f"cannot write {path}: {getattr(error, 'strerror', None) or error}"
        ) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_tensors(files: Mapping[Path, Mapping[str, Array]]) -> None:
    """No file is replaced until all of them are written."""
    with ExitStack() as drafts:
        for path, tensors in files.items():
            suffix = suffix_of(path)
            if suffix in (".npy", ".bin") and len(tensors) != 1:
                raise FileError(
                    f"{path} can hold one tensor, but there are {len(tensors)}; "
                    "name a .npz or .safetensors file, or give -o once for each"
                )
            plain = {
                n: np.asarray(t, dtypes.native(t.dtype), order="C") for n, t in tensors.items()
            }
            _write(drafts.enter_context(replacing(path)), suffix, plain)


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
            tensor.tofile(stream) if suffix == ".bin" else np.save(
                stream, tensor, allow_pickle=False
            )
