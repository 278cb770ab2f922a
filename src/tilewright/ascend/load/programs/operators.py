"""The operators that a program can call: those that it is given, and the rest of their checkout."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.child import Limits
from tilewright.ascend.load.definition import Definition
from tilewright.ascend.load.host import Host
from tilewright.ascend.load.project import Project, same_name
from tilewright.errors import Error


class Operators:
    """Each project's host code is built when it is first asked about."""

    def __init__(
        self, projects: Sequence[Project], flags: tuple[str, ...], limits: Limits, chip: Chip
    ) -> None:
        self.projects, self._flags, self._limits, self._chip = projects, flags, limits, chip
        self.in_checkout = any(project.repository for project in projects)
        self._loaded: dict[Path, tuple[Host, list[Definition]]] = {}

    def load(self, project: Project) -> tuple[Host, list[Definition]]:
        if project.folder not in self._loaded:
            host = Host(project, self._flags, self._limits)
            self._loaded[project.folder] = host, host.definitions(self._chip)
        return self._loaded[project.folder]

    @cached_property
    def first(self) -> Definition | None:
        """Of the first project. None if there is none, or if its host code does not build."""
        with suppress(Error):
            for project in self.projects[:1]:
                definitions = self.load(project)[1]
                named = (each for each in definitions if same_name(each.name, project.folder.name))
                return next(named, next(iter(definitions), None))
        return None

    @property
    def first_type(self) -> str:
        """Its folder's name stands in for the type of an operator that does not build."""
        guessed = "".join(p.folder.name.title().replace("_", "") for p in self.projects[:1])
        return self.first.name if self.first else guessed

    def find(self, operator_type: str) -> tuple[Host, Definition] | None:
        neighbours = [
            Project(folder)
            for project in self.projects
            for name, folder in (project.repository.operators if project.repository else {}).items()
            if same_name(name, operator_type) and is_operator(folder)
        ]
        for project in [*self.projects, *neighbours]:
            host, definitions = self.load(project)
            for definition in definitions:
                if definition.name == operator_type:
                    return host, definition
        return None


def is_operator(folder: Path) -> bool:
    return (folder / "op_host").is_dir() and (folder / "op_kernel").is_dir()


def operator_around(source: Path) -> Path | None:
    """The operator whose example or test this file is."""
    owners = (each.parent for each in source.parents if each.name in ("examples", "tests"))
    return next(filter(is_operator, owners), None)
