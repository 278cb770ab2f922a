"""A checkout of an operator repository, such as ops-nn, around one operator's folder.

Operators lie in `category/name` or `experimental/category/name`, and name each other by the bare
folder name. `common/` holds what all of them share.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tilewright.ascend.load.cache import linked_folder
from tilewright.errors import FileError

_CONFIG = "scripts/kernel/binary_config/ascendc_config.json"
_MARKS = (_CONFIG, "cmake/func.cmake", "common/inc")
_MAX_DEPTH = 4  # how many folders above an operator its repository's root may lie
_PARTS = ("op_host", "op_kernel")
# In the staging folder, these stand for an operator's op_kernel/ and the folders below it.
_PLACEHOLDERS = ("_", "_/_", "_/_/_")


@dataclass(frozen=True)
class Repository:
    root: Path
    category: Path  # of the operator at hand: its neighbours win where a name is used twice

    @staticmethod
    def around(folder: Path, has_dependencies: bool) -> Repository | None:
        """An operator that names others is in a repository, even if only a part was copied."""
        above = folder.parents[:_MAX_DEPTH]
        marked = [root for root in above if any((root / mark).exists() for mark in _MARKS)]
        roots = marked or list(above[1:2] if has_dependencies else ())
        # A category may have a common/inc of its own, so the configuration decides.
        roots = [root for root in roots if (root / _CONFIG).exists()] or roots[-1:]
        return Repository(roots[0], folder.parent) if roots else None

    @cached_property
    def operators(self) -> dict[str, Path]:
        """By name, each folder with host or kernel code. Every category has its own `common`."""
        found = {
            path.parent
            for depth in ("*", "*/*", "*/*/*")
            for part in _PARTS
            for path in self.root.glob(f"{depth}/{part}")
            if not any(
                name.startswith((".", "build")) or name in ("tests", "inc", "src")
                for name in path.relative_to(self.root).parts
            )
        }

        def nearness(folder: Path) -> tuple[bool, bool, Path]:
            return folder.parent == self.category, folder.parents[1] == self.category.parent, folder

        return {folder.name: folder for folder in sorted(found, key=nearness)}

    def host_folders(self) -> list[Path]:
        """The shared folders that host code includes from."""
        return [self.root / "common/inc", self.root / "common/inc/op_host", self.root]

    def shared_sources(self) -> list[Path]:
        return sorted((self.root / "common/src").rglob("*.cpp"))

    def find_host_header(self, name: str) -> Path | None:
        """A build searches the category and the op_host/ of every operator in it."""
        for folder in self.operators.values():
            for path in (folder / "op_host" / name, folder.parent / name):
                if path.is_file():
                    return path
        return None

    def kernel_folders(self) -> list[Path]:
        """Where to search, so that `../rms_norm/base.h` finds rms_norm/op_kernel/base.h.

        The build copies each op_kernel/ to `stage/name/`, and the shared one to `stage/inc/`.
        """
        links = {name: folder / "op_kernel" for name, folder in self.operators.items()}
        links["inc"] = self.root / "common/inc/op_kernel"
        stage = linked_folder({n: to for n, to in links.items() if to.is_dir()}, _PLACEHOLDERS[-1])
        return [stage, *(stage / placeholder for placeholder in _PLACEHOLDERS)]

    def settings(self, operator_type: str, soc: str) -> list[dict[str, Any]]:
        """The entries of ascendc_config.json for this operator on this chip."""
        path = self.root / _CONFIG
        if not path.is_file():
            return []
        try:
            return [
                {
                    key: value.get(soc) if isinstance(value, dict) else value
                    for key, value in entry.items()
                }
                for entry in json.loads(path.read_bytes())
                if entry.get("name") == operator_type and soc in entry.get("compute_units", [soc])
            ]
        except (ValueError, TypeError, AttributeError) as error:
            raise FileError(
                f"{path} is no JSON list of objects ({error}); mend it, as it says whether "
                "synchronisation is automatic"
            ) from None
