"""Where in a kernel's source something happens."""

import linecache
import os
import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from tilewright.errors import KernelError

# The folders that implement the kernel language. A line inside them is never the user's.
_LANGUAGE = tuple(f"{Path(__file__).parents[1] / name}{os.sep}" for name in ("isa", "program"))


class Site(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def caller() -> Site:
    """The innermost line that is not part of the kernel language itself."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_LANGUAGE)
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)


def origin(error: Exception, kernel: Site) -> Site:
    """The innermost line of the user's code that `error` passed through, or else `kernel`."""
    libraries = (*_LANGUAGE, *map(sysconfig.get_path, ("stdlib", "purelib")))
    site = kernel
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file == kernel.file or not file.startswith(libraries):
            site = Site(file, line)
    return site


def mistake(problem: str, fix: str, site: Site | None = None) -> KernelError:
    """The error for a mistake at `site`, by default the line being traced."""
    file, line = site or caller()
    return KernelError(problem, fix, file, line, linecache.getline(file, line).strip())
