"""The process in which foreign code runs, with a limit on its time and on its memory."""

from __future__ import annotations

import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load import wire
from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.load.toolchain import INCLUDE_DIR
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding

_SILENT_SECONDS = 10  # native code that calls nothing for so long is in a loop without end
_LAST_WORDS_SECONDS = 2
_PRINTED_BYTES_KEPT = 64 << 10
_SOC_VERSIONS = {"910B": 1, "310B": 3, "910_93": 4}  # as in include/tilewright/host/platform.h
_CODE_ADDRESS = "<code>"  # the file of a Site::OfCode, whose line is a return address
_POINTER_FIX = "check the pointers and array indices there"
_SIGNALS = {
    signal.SIGSEGV: ("touches memory that it does not have", _POINTER_FIX),
    signal.SIGBUS: ("touches memory that it does not have", _POINTER_FIX),
    signal.SIGFPE: ("divides an integer by zero", "check the divisors there"),
    signal.SIGABRT: ("aborts", "see what it printed; if memory ran out, raise memory_bytes"),
}


class Limits(NamedTuple):
    seconds: float
    memory_bytes: int


class Failure(Exception):
    """The child has crashed or run out of time. `kind` is that of the finding."""

    def __init__(self, kind: str, problem: str, fix: str, site: Site | None, address: int = 0):
        super().__init__(kind, problem, fix)
        self.kind, self.problem, self.fix = kind, problem, fix
        self.site, self.address = site, address

    def finding(self, otherwise: Site, core: int | None = None) -> Finding:
        return Finding(self.kind, *(self.site or otherwise), self.problem, self.fix, core)


def system_workspace_bytes(chip: Chip) -> int:
    return (16 if chip.architecture == "910B" else 2) << 20


class Child:
    """A context manager. What the program prints is passed on to stderr when it ends."""

    def __init__(self, program: Path, chip: Chip, limits: Limits, shared: Sequence[int] = ()):
        self.program, self.limits = program, limits
        self._socket, far_end = socket.socketpair()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        settings = (
            *(far_end.fileno(), limits.memory_bytes, math.ceil(limits.seconds) + _SILENT_SECONDS),
            *(chip.vector_cores, chip.ub_bytes - chip.ub_held_back, chip.timing.l2_bytes),
            system_workspace_bytes(chip),
            _SOC_VERSIONS.get(chip.name, _SOC_VERSIONS[chip.architecture]),
        )
        with far_end:
            self._process = subprocess.Popen(
                [program],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=(far_end.fileno(), *shared),
                env=os.environ | {"TILEWRIGHT_CHILD": " ".join(map(str, settings))},
            )
        self._deadline = time.monotonic() + limits.seconds
        self._lines: deque[bytes] = deque()
        self._rest = b""
        self._files: list[str] = []
        self._sites: dict[bytes, Site] = {}

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()
        sys.stderr.write(self.take_printed())
        self._printed.close()

    def take_printed(self) -> str:
        """The end of what the program has printed."""
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _PRINTED_BYTES_KEPT))
        text = self._printed.read().decode(errors="replace")
        self._printed.truncate(0)
        return text

    def send(self, data: bytes) -> None:
        self._socket.settimeout(self._patience())
        with suppress(OSError):  # the next `receive` finds out what has become of it
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self) -> tuple[str, Site, list[bytes]]:
        """The next message: its name, the place of the call, and its arguments' tokens."""
        while True:
            while not self._lines:
                self._await_lines()
            name, place, *tokens = self._lines.popleft().split()
            if name == b"File":
                self._files.append(os.fsdecode(wire.raw(tokens[0])))
            elif name in (b"Crash", b"Missing"):
                self._raise_last_words(tokens)
            else:
                return name.decode(), self._sites.get(place) or self._new_site(place), tokens

    def _new_site(self, place: bytes) -> Site:
        file, line = map(int, place.split(b":"))
        site = Site(os.path.normpath(self._files[file]), line)
        if site.file == _CODE_ADDRESS:
            site = self._locate([line]) or Site("a call through a pointer", 0)
        self._sites[place] = site
        return site

    def _patience(self) -> float:
        return max(1e-3, min(_SILENT_SECONDS, self._deadline - time.monotonic()))

    def _await_lines(self) -> None:
        try:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            is_alive = self._read(self._patience())
        except TimeoutError:
            raise self._timeout() from None
        if not is_alive:
            raise Failure(
                "crash",
                "the process ends before its work is done",
                "remove any call of exit, and raise memory_bytes if its data is large",
                None,
            )

    def _read(self, seconds: float) -> bool:
        self._socket.settimeout(seconds)
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionError:
            return False
        *lines, self._rest = (self._rest + data).split(b"\n")
        self._lines += lines
        return bool(data)

    def _timeout(self) -> Failure:
        if time.monotonic() > self._deadline:
            problem = f"the code is still running after {self.limits.seconds:g} s"
            fix = "look for a loop that never ends; if it is only slow, raise the timeout"
        else:
            problem = f"the code has run for {_SILENT_SECONDS} s without calling Ascend C"
            fix = "look for a loop that never ends"
        self._process.send_signal(signal.SIGALRM)  # it answers with where it is
        end = time.monotonic() + _LAST_WORDS_SECONDS
        with suppress(TimeoutError):
            while time.monotonic() < end and self._read(_LAST_WORDS_SECONDS):
                pass
        last = self._lines[-1].split() if self._lines else []
        frames = list(map(wire.plain, last[5:])) if last[:1] == [b"Crash"] else []
        return Failure("timeout", problem, fix, self._locate(frames))

    def _raise_last_words(self, tokens: list[bytes]) -> NoReturn:
        lacked, number, address, *frames = map(wire.plain, tokens)
        site = self._locate(frames)
        if lacked:
            raise missing_api(lacked, str(site or "in the C++"))
        problem, fix = _SIGNALS.get(number, ("crashes", "check the code there"))
        name = signal.Signals(number).name
        raise Failure("crash", f"the code {problem} ({name})", fix, site, address)

    def _locate(self, frames: Sequence[int]) -> Site | None:
        """The innermost line of a stack that is the user's."""
        tool = shutil.which("addr2line")
        if not tool or not frames:
            return None
        addresses = [hex(frame - 1) for frame in frames]  # each lies just past its call
        found = subprocess.run([tool, "-e", self.program, *addresses], capture_output=True)
        for answer in os.fsdecode(found.stdout).splitlines():
            file, _, line = answer.partition(" (discriminator")[0].rpartition(":")
            path = Path(os.path.normpath(file))
            is_ours = path.is_relative_to(INCLUDE_DIR.parent) or "c++" in path.parts
            if line.isdecimal() and int(line) and not is_ours and path.is_file():
                return Site(str(path), int(line))
        return None
