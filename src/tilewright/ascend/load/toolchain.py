"""Drives the system's C++ compiler. A unit that fails is tried again with what could mend it."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tilewright._version import __version__
from tilewright.ascend.load import debugger, diagnostics
from tilewright.ascend.load.cache import Built, cached, cached_folder, digest, warnings_of
from tilewright.errors import CompileError

INCLUDE_DIR = Path(__file__).with_name("include")
_RUNTIME_DIR = Path(__file__).with_name("runtime")
_COMPILE_SECONDS = 300
_MAX_ATTEMPTS = 32
_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/")
_CPP17, _CPP20 = "-std=gnu++17", "-std=gnu++20"
# Kernels pun types, narrow in braces and lean on a compiler that is laxer than g++.
_DIALECT = (
    *("-fpermissive", "-fno-strict-aliasing", "-fsigned-char", "-fwrapv"),
    *("-ffp-contract=off", "-Wno-error=narrowing", "-g1", "-fno-pie"),
)
_LENIENT_LINK = ("-Wl,--warn-unresolved-symbols,--no-demangle",)
_UNDEFINED = re.compile(r"undefined reference to [`']([\w.$]+)'")
_precompiling = threading.Lock()
# A hook sees each load and store of a kernel: runtime/raw_pointers.h.
HOOKED = (
    *("-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"),
    *("-U__SANITIZE_THREAD__", "-fno-omit-frame-pointer", "--param=tsan-distinguish-volatile=1"),
)
_HOOKED_LINK = "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset"
# Flags that cost time or can do harm, each with the complaint after which it is tried.
_REMEDIES = {
    "-DTILEWRIGHT_STANDARD_HEADERS": re.compile(
        r"'std'|std::|incomplete type|(undeclared identifier|type name|template named) '[a-z]"
        r"|'([a-z]\w*|[A-Z\d_]+)' (was not declared|does not name)|identifier '[A-Z\d_]+'|PRI[diux]"
    ),
    "-DTILEWRIGHT_OWN_EPSILON": re.compile(r"unqualified-id before numeric constant"),
    "-DTILEWRIGHT_CONFIGS_BY_VALUE": re.compile(r"in tsubst, at|^Segmentation fault"),
    "-DTILEWRIGHT_BUILT_IN_HALF": re.compile(r"operands to '\?:'|conditional expression is ambig"),
}


class Unit(NamedTuple):
    """A translation unit. `rewrite` edits it after the preprocessor has run."""

    text: str
    flags: tuple[str, ...] = ()
    rewrite: Callable[[str], str] | None = None
    variant: str = ""  # what `rewrite` depends on, besides the text
    api: str = "tilewright/host.h"
    find_header: Callable[[str], Path | None] | None = None  # for one that the search paths miss
    precompiled: bool = False  # whether it starts with all the standard headers, built once


class _Complaints(Exception):
    """The compiler has failed. The argument is what it has said."""


def including(path: Path) -> str:
    """A header name has no escapes, so a path that would need one is refused."""
    if re.search(r'["\n\r]', str(path)):
        raise CompileError(
            f"cannot compile {str(path)!r}; take quotes and line ends out of the path"
        )
    return f'#include "{path}"\n'


def runtime_unit(name: str) -> Unit:
    is_hot = name in ("kernel", "kernel_with_threads", "process", "registers")
    flags = ("-O2", "-fno-omit-frame-pointer") if is_hot else ()
    return Unit(including(_RUNTIME_DIR / f"{name}.cpp"), flags)


def build_program(units: Sequence[Unit], runtime: str, libraries: Sequence[str] = ()) -> Path:
    """An executable of `units` and of our runtime, which is "host" or one for kernels."""
    own = map(runtime_unit, (runtime, "process"))
    libraries = [*libraries, *[_HOOKED_LINK] * (runtime != "host")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(_object, [*units, *own]))

    def link(target: Path) -> Built:
        try:
            _, said = _run(
                ["-no-pie", *map(str, objects), *libraries, "-o", str(target)], target.parent
            )
        except _Complaints as complaints:
            raise diagnostics.explain(str(complaints), INCLUDE_DIR) from None
        compiled = [line for each in objects for line in warnings_of(each)]
        return Built(objects, [*compiled, *said.splitlines()])

    return _cached(repr([*objects, *libraries]), link)


def undefined_symbols(
    units: Sequence[Unit], runtime: str, libraries: Sequence[str] = ()
) -> list[str]:
    """What `build_program` would miss, in mangled names."""
    program = build_program(units, runtime, (*libraries, *_LENIENT_LINK))
    return sorted(set(_UNDEFINED.findall("\n".join(warnings_of(program)))))


def compiles(unit: Unit) -> bool:
    try:
        _object(unit)
    except CompileError:
        return False
    return True


def _object(unit: Unit) -> Path:
    if unit.rewrite and debugger.is_wanted():  # a kernel, whose variables gdb should show
        unit = unit._replace(flags=(*unit.flags, "-g2"))

    def build(target: Path) -> Built:
        remedies: list[str] = []
        cause = ""  # much code includes atvoss and needs none of it; if it fails, that is why
        for _ in range(_MAX_ATTEMPTS):
            try:
                return _compile(unit, target, remedies)
            except _Complaints as complaints:
                output = str(complaints)
            cause = cause or output * diagnostics.lacks_atvoss(output)
            if not _remedy(unit, output, target.parent, remedies):
                break
        raise diagnostics.explain(cause or output, INCLUDE_DIR)

    return _cached(repr((unit.text, unit.flags, unit.variant, unit.precompiled)), build)


def _remedy(unit: Unit, output: str, scratch: Path, remedies: list[str]) -> bool:
    """Prepare another attempt, if something that is yet untried could mend the first error."""
    if header := diagnostics.unknown_header(output):
        meant = _meant_header(unit, header)
        if meant:
            stand_in = scratch / "headers" / header
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            stand_in.write_bytes(os.fsencode(including(meant)))
        return bool(meant)
    error = diagnostics.first_error(output)
    options = [flag for flag, complaint in _REMEDIES.items() if complaint.search(error)]
    # The toolkit reads ASCENDC_TPL_SEL as text, so it may hold names that nothing defines.
    if "was not declared" in error and "tilewright::KeyParameter" in output:
        options.insert(0, "-DTILEWRIGHT_SELECTS_ALL")
    # Host code that serves all chips may include the 950's formula, which it need not compile.
    if not unit.rewrite and (guard := diagnostics.failed_formula_guard(output)):
        options.insert(0, f"-D{guard}")
    # The device compiler's C++17 has parts of C++20: it finds Add<half>(...) by its arguments'
    # namespace. Rewritten specialisations need C++20 too.
    options += [_CPP20] * bool(unit.rewrite)
    untried = [flag for flag in options if flag not in remedies]
    remedies += untried[:1]
    return bool(untried)


def _meant_header(unit: Unit, name: str) -> Path | None:
    """A project that has left its repository still names its own files by their path there."""
    if ".." in name or name.startswith("/"):
        return None
    if unit.find_header and (path := unit.find_header(name)):
        return path
    # The toolkit has more header names than we ship.
    return INCLUDE_DIR / unit.api if diagnostics.is_toolkit_header(name) else None


def _compile(unit: Unit, target: Path, remedies: Sequence[str]) -> Built:
    scratch = target.parent
    source, listing = scratch / "unit.cpp", scratch / "unit.d"
    source.write_bytes(os.fsencode(unit.text))
    common = [_CPP17, *_DIALECT, *unit.flags]
    search = [flag for flag in remedies if flag != _CPP20]
    search += [f"-I{INCLUDE_DIR}", f"-I{scratch / 'headers'}"]
    search += ["-include", str(_standard_headers())] if unit.precompiled else []
    search += ["-MD", "-MT", "unit", "-MF", str(listing)]
    if unit.rewrite is None:
        _, said = _run([*common, *search, "-w", "-c", str(source), "-o", str(target)], scratch)
    else:
        expanded, _ = _run([*common, *search, "-w", "-E", str(source)], scratch)
        source = scratch / "unit.ii"
        source.write_bytes(os.fsencode(unit.rewrite(_unstaged(expanded))))
        _, said = _run([*common, *remedies, "-c", str(source), "-o", str(target)], scratch)
    unchanging = (*_SYSTEM_HEADERS, str(scratch))
    files = [path for path in _dependencies(listing) if not str(path).startswith(unchanging)]
    return Built(files, diagnostics.narrowing_warnings(said, INCLUDE_DIR))


def _unstaged(text: str) -> str:
    """With line markers that name the checkout's files, where they went through a staging link."""

    def resolved(marker: re.Match[str]) -> str:
        return marker[1] + os.path.realpath(marker[2]).replace("\\", "\\\\")

    return re.sub(r'(?m)^(# \d+ ")(/[^"\\\n]*/\.\./[^"\\\n]*)(?=")', resolved, text)


def _standard_headers() -> Path:
    """Precompiled. That takes seconds, and pays for a repository's many sources."""
    text = (INCLUDE_DIR / "tilewright/standard_library.h").read_text()

    def fill(folder: Path) -> None:
        (folder / "all.h").write_text(text)
        _run([_CPP17, *_DIALECT, "-w", "-xc++-header", str(folder / "all.h")], folder)

    with _precompiling:
        return cached_folder((_compiler_identity(), _DIALECT, text), fill) / "all.h"


def _dependencies(listing: Path) -> list[Path]:
    """The files in a rule that the compiler wrote for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(listing.read_bytes()).replace("\\\n", " "))
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words[1:]]


def _compiler() -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    for command in [shlex.split(chosen)] if chosen else [["g++"], ["c++"], ["clang++"]]:
        if found := shutil.which(command[0]):
            return [found, *command[1:]]
    wanted = f"CXX={chosen} is not found" if chosen else "no C++ compiler is found"
    raise CompileError(
        f"{wanted}, and running Ascend C needs one; install g++ 11 or newer "
        "(on Debian or Ubuntu: apt install g++), or name yours in CXX"
    )


def _run(arguments: Sequence[str], scratch: Path) -> tuple[str, str]:
    """The compiler's output, and its warnings."""
    with subprocess.Popen(
        [*_compiler(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"LC_ALL": "C", "TMPDIR": str(scratch)},
        start_new_session=True,  # so that its own children can be ended with it
    ) as process:
        try:
            output, complaints = process.communicate(timeout=_COMPILE_SECONDS)
        except subprocess.TimeoutExpired:
            raise CompileError(
                f"the compiler has run for {_COMPILE_SECONDS} s; look for a template without end"
            ) from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise _Complaints(complaints.decode(errors="replace"))
    return os.fsdecode(output), os.fsdecode(complaints)


def _cached(description: str, build: Callable[[Path], Built]) -> Path:
    return cached((_own_version(), _compiler_identity(), description), build)


def _compiler_identity() -> object:
    compiler = _compiler()
    return compiler, os.stat(compiler[0]).st_mtime_ns


@cache
def _own_version() -> str:
    """Includes the text of what writes C++, which changes between commits of one version."""
    names = (
        "toolchain",
        "rewrite",
        "rewrite_simt",
        "kernel_build",
        "tiling_structs",
        "diagnostics",
    )
    writers = [Path(__file__).with_name(f"{name}.py") for name in names]
    return " ".join([__version__, *map(digest, writers)])
