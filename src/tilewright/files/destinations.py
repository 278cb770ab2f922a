"""What an output may not replace: an input, another output, or a file of another kind."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tilewright.errors import FileError
from tilewright.files.read import split_name, suffix_of
from tilewright.writing import check_destination


class Kind(NamedTuple):
    """A file is of this kind if it has one of the endings, or starts as ours do."""

    suffixes: tuple[str, ...]
    start: bytes | None


TRACE = Kind((".json",), b'{"displayTimeUnit"')
PAGE = Kind((".html", ".htm"), b"<!doctype html>")
JUNIT = Kind((".xml",), b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>')
PICTURE = Kind((".png",), b"\x89PNG")
_TENSOR_STARTS = {".npy": b"\x93NUMPY"}

Output = tuple[str, Path | None, Kind]  # the option, its value if given, and what it writes


def tensor_kind(path: Path) -> Kind:
    return Kind((suffix_of(path),), _TENSOR_STARTS.get(suffix_of(path)))


def check_outputs(outputs: Iterable[Output], inputs: Iterable[object] = ()) -> None:
    """Refuse an output that would destroy something.

    `inputs` are as the user gave them: paths, `FILE:NAME`, and things that are no file.
    """
    sources = [path for each in inputs if isinstance(each, str | os.PathLike) for path in _in(each)]
    earlier: dict[Path, str] = {}
    for option, path, kind in outputs:
        if path is None:
            continue
        check_destination(path)
        for other, other_option in earlier.items():
            if is_same_file(path, other):
                raise _refusal(option, path, f"is also written by {other_option}")
        earlier[path] = option
        if not path.exists():
            continue
        for source in sources:
            # A project's folder may hold its reports, beside sources with the same ending.
            inside = source.resolve() in path.resolve().parents and not _starts_as(path, kind)
            if inside or is_same_file(path, source):
                relation = "is part of" if inside else "is"
                raise _refusal(option, path, f"{relation} the input {source}")
        is_of_kind = path.resolve().suffix.lower() in kind.suffixes or _starts_as(path, kind)
        if not is_of_kind and path.stat().st_size:
            raise _refusal(option, path, f"is no {kind.suffixes[0]} file")


def is_same_file(first: Path, second: Path) -> bool:
    """Through links of both kinds. Neither has to exist."""
    with suppress(OSError):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _in(argument: str | os.PathLike[str]) -> list[Path]:
    """The files and folders that an argument may stand for."""
    text = os.fspath(argument)
    readings = text, text.rpartition(":")[0], split_name(text)[0]
    return [Path(each) for each in readings if os.path.exists(each)]


def _starts_as(path: Path, kind: Kind) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return kind.start is not None and stream.read(256).lstrip().startswith(kind.start)
    return False


def _refusal(option: str, path: Path, reason: str) -> FileError:
    named = f"{path} (a link to {path.resolve()})" if path.is_symlink() else path
    return FileError(f"{option} {named} {reason}, and would be overwritten; name another file")
