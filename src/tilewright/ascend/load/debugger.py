"""Running native code under gdb, which the setting TILEWRIGHT_GDB asks for."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tilewright.errors import SettingError

SETTING = "TILEWRIGHT_GDB"


def is_wanted() -> bool:
    value = os.environ.get(SETTING, "")
    if value not in ("", "0", "1"):
        raise SettingError(f"{SETTING}={value} is not valid; set it to 1 or 0")
    return value == "1"


def command() -> list[str]:
    """What goes before the program and its arguments."""
    if not (gdb := shutil.which("gdb")):
        raise SettingError(f"gdb is not on PATH; install it, or leave out --gdb and {SETTING}")
    hint = r"echo Set a breakpoint, as by 'break FILE:LINE', and type 'run'.\n"
    return [gdb, "--quiet", "--eval-command", hint, "--args"]


@contextmanager
def interrupts_left_to_gdb() -> Iterator[None]:
    """Both share the terminal, and Ctrl-C there means to stop the kernel."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
