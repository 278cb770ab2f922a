"""The one way in which an output reaches the disk: whole, or not at all.

Each file is written as a draft beside its place, flushed to the disk, and then renamed. Write a
draft through Python's own file objects, which raise on a short write; C's stdio can lose one.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tilewright.errors import FileError


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None


def check_destination(path: Path) -> None:
    with _blaming(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # fails for a loop of links, or a name that is too long
        if path.exists() and not path.is_file():
            raise FileError(f"cannot write {path}: it is no regular file; name a file")
        if not path.resolve().parent.is_dir():
            raise FileError(
                f"cannot write {path}: the folder {path.parent} does not exist; create it"
            )


class Drafts:
    """Files that take their places together, if the `with` block ends well."""

    def __init__(self) -> None:
        self._places: dict[Path, Path] = {}  # by draft

    @contextmanager
    def of(self, path: Path, executable: bool = False) -> Iterator[Path]:
        """The draft to write for `path`. A link stays one, and a file keeps its permissions."""
        check_destination(path)
        with _blaming(path):
            target = path.resolve()
            draft = target.with_name(f".tilewright-{secrets.token_hex(6)}.tmp")
            draft.touch(exist_ok=False)
            self._places[draft] = path
            mode = (target if target.exists() else draft).stat().st_mode
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())  # some file systems report a full disk only now
            draft.chmod(mode | stat.S_IXUSR if executable else mode)

    def __enter__(self) -> "Drafts":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                for draft, path in self._places.items():
                    with _blaming(path):
                        draft.replace(path.resolve())
        finally:
            for draft in self._places:
                draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends well."""
    with Drafts() as drafts, drafts.of(path) as draft:
        yield draft
