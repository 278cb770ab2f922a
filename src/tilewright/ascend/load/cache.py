"""The cache of what the C++ compiler has built.

Each product has a manifest with the digests of the files that it was made from, and stands while
they are unchanged. Products are written under another name and then renamed, so processes can
share the cache.
"""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

_MANIFEST_VERSION = 2
_SETTLED_SECONDS = 2  # a file that is newer may change again, and keep its coarse time stamp


class Built(NamedTuple):
    files: list[Path]  # those that the product was made from
    warnings: list[str]


def cached(identity: object, build: Callable[[Path], Built]) -> Path:
    """The file that `build` writes, at the path that it is given in an empty folder."""
    product = _path_for(identity)
    manifest = product.with_suffix(".json")
    with suppress(OSError, ValueError, KeyError, TypeError):
        files = json.loads(manifest.read_bytes())["files"]
        if str(product) in files and all(digest(Path(name)) == files[name] for name in files):
            return product
    with tempfile.TemporaryDirectory(dir=product.parent) as scratch:
        draft, notes = Path(scratch, "product"), Path(scratch, "manifest")
        sources, warnings = build(draft)
        files = {str(path): digest(path) for path in sources} | {str(product): digest(draft)}
        notes.write_text(
            json.dumps({"version": _MANIFEST_VERSION, "files": files, "warnings": warnings})
        )
        draft.replace(product)
        notes.replace(manifest)
    return product


def warnings_of(product: Path) -> list[str]:
    return list(json.loads(product.with_suffix(".json").read_bytes())["warnings"])


def cached_folder(identity: object, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` fills once. It may depend on nothing but `identity`."""
    folder = _path_for(identity)
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "folder")
            draft.mkdir()
            fill(draft)
            with suppress(OSError):  # another process has been faster
                draft.rename(folder)
    return folder


def cached_copy(folder: Path) -> Path:
    """A lasting copy. Equal folders get the same one, and so share what is built from them."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    identity = [(str(path.relative_to(folder.parent)), digest(path)) for path in files]

    def fill(copy: Path) -> None:
        shutil.copytree(folder, copy / folder.name)

    return cached_folder(identity, fill) / folder.name


def linked_folder(links: Mapping[str, Path], subfolder: str) -> Path:
    """A folder of symbolic links, and of one empty subfolder."""

    def fill(folder: Path) -> None:
        (folder / subfolder).mkdir(parents=True)
        for name, target in links.items():
            (folder / name).symlink_to(target)

    return cached_folder((sorted(links.items()), subfolder), fill)


def digest(path: Path) -> str:
    """Every launch asks for those of a few hundred headers, so they are remembered."""
    status = path.stat()
    if time.time() - status.st_ctime < _SETTLED_SECONDS:
        return _digest.__wrapped__(path)
    return _digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=4096)
def _digest(path: Path, version: object = None) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _path_for(identity: object) -> Path:
    return _cache_dir() / hashlib.sha256(ascii(identity).encode()).hexdigest()


def _cache_dir() -> Path:
    with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        root = os.environ.get("TILEWRIGHT_CACHE_DIR") or Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilewright"
        )
        folder = Path(root, "ascendc").absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _passing_cache_dir()


@cache
def _passing_cache_dir() -> Path:
    """Where there is no cache to write to, builds last as long as this process."""
    folder = tempfile.mkdtemp(prefix="tilewright-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
