"""Writes a project into a folder, and never over a file that someone has changed.

A record in the folder keeps the hash of each file as it was exported. A changed file stops the
export, unless it only supports the project, as a test or a document does. Those are meant to be
edited, so they stay and the rest is written.
"""

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tilewright.errors import ExportWarning, FileError
from tilewright.writing import Drafts

RECORD = ".tilewright-export.json"
_VERSION = 1


class Changes(NamedTuple):
    """Paths within the folder. `removed` were an earlier export's; `kept` too, but edited since."""

    written: list[str]
    unchanged: list[str]
    removed: list[str]
    kept: list[str]


def write_project(
    folder: Path, files: Mapping[str, str], force: bool, supporting: tuple[str, ...] = ()
) -> Changes:
    """`supporting` has the starts of the paths of tests and documents."""
    contents = {name: text.encode() for name, text in files.items()}
    try:
        return _write(folder, contents, force, supporting)
    except (OSError, ValueError) as error:
        if isinstance(error, FileError):
            raise
        where = getattr(error, "filename", None) or folder
        raise FileError(
            f"cannot export to {folder}: {getattr(error, 'strerror', None) or error} ({where}); "
            "name a folder that you can write to"
        ) from None


def _write(
    folder: Path, contents: dict[str, bytes], force: bool, supporting: tuple[str, ...]
) -> Changes:
    wanted = {name: _hash(content) for name, content in contents.items()}
    for name in (*wanted, RECORD):
        _check_place(folder, name)
    recorded = _read_record(folder, force)
    found = {
        name: _hash((folder / name).read_bytes())
        for name in sorted({*wanted, *recorded})
        if (folder / name).is_file() and _is_inside(folder, name)
    }
    edited = [name for name in found if found[name] not in (recorded.get(name), wanted.get(name))]
    # Changes in a header are lost, too, when the files that included it no longer do.
    replaced = [(folder / name).read_bytes() for name in found if name in wanted]
    in_the_way = [name for name in edited if name in wanted or _is_included(name, replaced)]
    # Not even `force` replaces a test or a document that the user wrote from the start.
    spared = [n for n in in_the_way if n.startswith(supporting) and not (force and n in recorded)]
    if not force and (in_the_way := [name for name in in_the_way if name not in spared]):
        raise FileError(
            f"exporting to {folder} would overwrite changes in {', '.join(in_the_way)}; "
            "name another folder, or pass --force (in Python, force=True) to lose them"
        )
    if outdated := [name for name in spared if recorded.get(name) != wanted.get(name)]:
        warnings.warn(
            f"kept your own {', '.join(outdated)} in {folder}, which may no longer fit the "
            "operator; to get the exported version of a file, move yours away and export again",
            ExportWarning,
            stacklevel=2,
        )
    changes = Changes(
        written=[name for name in wanted if found.get(name) != wanted[name] and name not in spared],
        unchanged=[name for name in wanted if found.get(name) == wanted[name]],
        removed=[name for name in found if name not in wanted and name not in edited],
        kept=[name for name in edited if name not in wanted],
    )
    hashes = {name: each for name, each in wanted.items() if name not in spared}
    hashes |= {name: recorded[name] for name in spared if name in recorded}
    record = json.dumps({"version": _VERSION, "sha256": hashes}, indent=2) + "\n"
    _replace(folder, {name: contents[name] for name in changes.written} | {RECORD: record.encode()})
    for name in changes.removed:
        _remove(folder, name)
    return changes


def _hash(content: bytes) -> str:
    # Git on Windows changes line ends, which is no edit.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_included(name: str, sources: Iterable[bytes]) -> bool:
    return any(f'#include "{Path(name).name}"'.encode() in source for source in sources)


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _check_place(folder: Path, name: str) -> None:
    path = folder / name
    blocked = [parent for parent in path.parents if parent.exists() and not parent.is_dir()]
    if blocked or (path.exists() and not path.is_file()):
        raise FileError(
            f"cannot export to {folder}: {(*blocked, path)[0]} is in the way; "
            "move it, or name another folder"
        )
    if not _is_inside(folder, name):
        raise FileError(
            f"cannot export to {folder}: a link leads {name} out of it; "
            "remove the link, or name another folder"
        )


def _read_record(folder: Path, force: bool) -> dict[str, str]:
    """Without a readable record every file counts as changed, which is the safe side."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version, hashes = record["version"], dict(record.get("sha256", {}))
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return {}
    if version != _VERSION and not force:
        raise FileError(
            f"{folder / RECORD} has version {version!r}, but this Tilewright reads {_VERSION}; "
            "upgrade it, name another folder, or pass --force"
        )
    return hashes if version == _VERSION else {}


def _replace(folder: Path, contents: Mapping[str, bytes]) -> None:
    """No file is replaced until all of them are written."""
    with Drafts() as drafts:
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with drafts.of(folder / name, executable=content.startswith(b"#!")) as draft:
                draft.write_bytes(content)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    for parent in Path(name).parents[:-1]:
        if (folder / parent).is_symlink() or any((folder / parent).iterdir()):
            break
        (folder / parent).rmdir()
