"""The process in which foreign code runs, with a limit on its time and on its memory."""

from __future__ import annotations

import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load import debugger, wire
from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.load.source_lines import SourceLines
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding

_SILENT_SECONDS = 10  # native code that calls nothing for so long is in a loop without end
_LAST_WORDS_SECONDS = 2  # for code that has run out of time to say where it is
_PRINTED_BYTES_KEPT, _MAX_PRINTED_BYTES = 64 << 10, 16 << 20
_MAX_FILE_BYTES = 4 << 30  # of each file that a whole program writes
_CODE_ADDRESS = "<code>"  # the file of a Site::OfCode, whose line is a return address
_DEBUGGED_SECONDS = 1e6  # no limit, in effect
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


class Invocation(NamedTuple):
    """How a program with its own `main` is started. A stream of None is this process's own."""

    arguments: Sequence[str] = ()
    folder: Path | None = None
    environment: Mapping[str, str] = {}
    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None


class Exit(Exception):
    """A whole program has ended. A negative `status` is the signal that has killed it."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Failure(Exception):
    """The child has crashed or run out of time. `kind` is that of the finding."""

    def __init__(self, kind: str, problem: str, fix: str, site: Site | None, address: int = 0):
        super().__init__(kind, problem, fix)
        self.kind, self.problem, self.fix = kind, problem, fix
        self.site, self.address = site, address

    def finding(self, otherwise: Site, core: int | None = None) -> Finding:
        return Finding(self.kind, *(self.site or otherwise), self.problem, self.fix, core)


class Child:
    """A context manager. What the code prints is passed on to stderr when it ends.

    With an `invocation` it is a whole program instead, which has its own streams and may exit.
    """

    def __init__(
        self,
        program: Path,
        chip: Chip,
        limits: Limits,
        shared: Sequence[int] = (),
        invocation: Invocation | None = None,
        is_debugged: bool = False,
    ) -> None:
        prefix = debugger.command() if is_debugged else []
        if is_debugged:
            limits = limits._replace(seconds=_DEBUGGED_SECONDS)
        self._is_debugged, self._cleanup = is_debugged, ExitStack()
        self.program, self.limits = program, limits
        self.is_whole_program = invocation is not None
        self.may_be_silent = self.is_whole_program  # its host code may compute for long
        self._socket, far_end = socket.socketpair()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        settings = (
            *(far_end.fileno(), limits.memory_bytes, math.ceil(limits.seconds) + _SILENT_SECONDS),
            _MAX_FILE_BYTES if invocation else _MAX_PRINTED_BYTES,
            *(chip.vector_cores, chip.ub_bytes - chip.ub_held_back, chip.timing.l2_bytes),
            chip.traits.system_workspace_bytes,
            chip.traits.socs[chip.soc],
        )
        printed = self._printed.fileno()
        start = invocation or Invocation(stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        if is_debugged:
            start = start._replace(stdin=None, stdout=None, stderr=None)
            self._cleanup.enter_context(debugger.interrupts_left_to_gdb())
        own = {
            "TILEWRIGHT_CHILD": " ".join(map(str, settings)),
            "TILEWRIGHT_SOC_NAME": f"Ascend{chip.name}",
        }
        with far_end:
            self._process = subprocess.Popen(
                [*prefix, program, *start.arguments],
                stdin=start.stdin,
                stdout=start.stdout,
                stderr=start.stderr,
                cwd=start.folder,
                pass_fds=(far_end.fileno(), *shared),
                env={**os.environ, **start.environment, **own},
                start_new_session=not is_debugged,  # so that what it starts can be ended with it
            )
        self._deadline = time.monotonic() + limits.seconds
        self._source_lines = SourceLines(program)
        self.locate = self._source_lines.locate
        self._lines: deque[bytes] = deque()
        self._unsent: list[bytes] = []
        self._sent_early = 0  # how many of the next answers it has already
        self._failure: Failure | Exit | None = None  # met while peeking, and due after the lines
        self._rest = self.last_line = b""
        self._files: list[str] = []
        self._sites: dict[bytes, Site] = {}

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_debugged:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._socket.close()  # which ends a debugged program; gdb itself is left to its user
        with self._cleanup:
            self._process.wait()
        self._source_lines.close()
        sys.stderr.write(self.take_printed())
        self._printed.close()

    def take_printed(self) -> str:
        """The end of what the program has printed."""
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _PRINTED_BYTES_KEPT))
        text = self._printed.read().decode(errors="replace")
        self._printed.truncate(0)
        return text

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self.limits.seconds

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """For work that is done on the child's behalf, under limits of its own."""
        start = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - start

    def send(self, data: bytes) -> None:
        """It goes out once the child's lines are used up, so that the child wakes only once."""
        if self._sent_early:
            self._sent_early -= 1
        else:
            self._unsent.append(data)

    def send_early(self, answer: bytes) -> None:
        """The answer to a line that was only peeked at. When its turn comes, it is not sent."""
        self._unsent.append(answer)
        self._sent_early += 1

    def peek(self) -> Iterator[bytes]:
        """The next lines, which stay to be received."""
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[bytes]]:
        given = 0
        while True:
            yield list(islice(self._lines, given, None))
            given = len(self._lines)
            try:
                self._await_lines()
            except (Failure, Exit) as failure:
                self._failure = failure
                while len(self._lines) > given:  # a timeout's last words are no messages
                    self._lines.pop()
                return

    def insert(self, position: int, line: bytes) -> None:
        """Among the lines that were peeked at."""
        self._lines.insert(position, line)

    def drop(self, count: int) -> None:
        """Of the lines that were peeked at, with their answers."""
        self._lines, self._sent_early = deque(islice(self._lines, count, None)), 0

    def _flush(self) -> None:
        data, self._unsent = b"".join(self._unsent), []
        self._socket.settimeout(self._patience())
        with suppress(OSError):  # the next read finds out what has become of it
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def replay(self, act: Callable[[bytes], bool]) -> None:
        """Offer the next lines to `act`, unparsed, until it declines one."""
        lines = self._lines
        while True:
            while not lines:
                self._await_lines()
            if not act(lines[0]):
                return
            lines.popleft()

    def receive(self) -> tuple[str, Site, list[bytes]]:
        """The next message: its name, the place of the call, and its arguments' tokens."""
        while True:
            while not self._lines:
                self._await_lines()
            self.last_line = self._lines.popleft()
            name, place, *tokens = self.last_line.split()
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
            site = self.locate([line]) or Site("a call through a pointer", 0)
        self._sites[place] = site
        return site

    def _patience(self) -> float:
        left = self._deadline - time.monotonic()
        is_patient = self.may_be_silent or self._is_debugged
        return max(1e-3, left if is_patient else min(_SILENT_SECONDS, left))

    def _await_lines(self) -> None:
        if self._failure:
            raise self._failure
        if self._unsent:
            self._flush()
        try:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            is_alive = self._read(self._patience())
            if not is_alive and self.may_be_silent:
                raise Exit(self._process.wait(self._patience()))
        except (TimeoutError, subprocess.TimeoutExpired):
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
        return Failure("timeout", problem, fix, self.locate(frames))

    def _raise_last_words(self, tokens: list[bytes]) -> NoReturn:
        lacked, number, address, *frames = map(wire.plain, tokens)
        site = self.locate(frames)
        if lacked:
            raise missing_api(lacked, str(site or "in the C++"))
        problem, fix = _SIGNALS.get(number, ("crashes", "check the code there"))
        name = signal.Signals(number).name
        raise Failure("crash", f"the code {problem} ({name})", fix, site, address)
