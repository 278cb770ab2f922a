"""Compiled code on disk. Whatever goes wrong here costs a compilation and nothing else.

An entry is named by a hash of the kernel, the processor and the generator's own source. It starts
with a digest of its content, so a damaged one is noticed and written again.
"""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite

from tilewright._version import __version__
from tilewright.cpu.machine import Machine

_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    if chosen := os.environ.get("TILEWRIGHT_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilewright")


@cache
def _compiler_version() -> str:
    """Includes the generator's own text, which changes between commits of one version."""
    package = Path(__file__).parents[1]
    sources = sorted(
        p for part in ("cpu", "ir", "schedule") for p in (package / part).rglob("*.py")
    )
    text = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return f"{__version__} {llvmlite.__version__} {text}"


def key_for(description: str, machine: Machine) -> str:
    return hashlib.sha256(f"{_compiler_version()}\n{machine}\n{description}".encode()).hexdigest()


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        entry = (directory() / f"{key}.cpu").read_bytes()
        if entry[:_DIGEST_BYTES] == _digest(key, entry[_DIGEST_BYTES:]):
            return entry[_DIGEST_BYTES:]
    return None


def write(key: str, code: bytes) -> None:
    with suppress(OSError, RuntimeError):
        folder = directory()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{key}.{os.getpid()}.{threading.get_ident()}.tmp"
        try:
            draft.write_bytes(_digest(key, code) + code)
            draft.replace(folder / f"{key}.cpu")
        finally:
            draft.unlink(missing_ok=True)
