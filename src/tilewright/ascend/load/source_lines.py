"""From addresses in a program's code to lines of its source, by binutils' addr2line."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tilewright.ascend.load.toolchain import INCLUDE_DIR
from tilewright.ascend.program.source import Site


class SourceLines:
    """The tool is slow to start, so it runs from the first question until `close`."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._tool: subprocess.Popen[bytes] | None = None
        self._sites: dict[int, Site | None] = {}

    def locate(self, frames: Iterable[int]) -> Site | None:
        """The innermost line of a stack that is the user's."""
        for frame in frames:
            if frame not in self._sites:
                self._sites[frame] = self._look_up(frame - 1)  # each lies just past its call
            if site := self._sites[frame]:
                return site
        return None

    def _look_up(self, address: int) -> Site | None:
        if not self._tool:
            if not (tool := shutil.which("addr2line")):
                return None
            pipe, command = subprocess.PIPE, [tool, "-e", str(self._program)]
            self._tool = subprocess.Popen(command, 0, None, pipe, pipe, subprocess.DEVNULL)
        assert self._tool.stdin
        assert self._tool.stdout
        answer = ""
        with suppress(OSError):
            self._tool.stdin.write(f"{address:#x}\n".encode())
            answer = os.fsdecode(self._tool.stdout.readline()).rstrip("\n")
        file, _, line = answer.partition(" (discriminator")[0].rpartition(":")
        path = Path(os.path.normpath(file))
        is_ours = path.is_relative_to(INCLUDE_DIR.parent) or "c++" in path.parts
        if line.isdecimal() and int(line) and not is_ours and path.is_file():
            return Site(str(path), int(line))
        return None

    def close(self) -> None:
        if self._tool:
            self._tool.communicate()
