"""The operators that a program can call: those that it is given, and the rest of their checkout."""

from collections.abc import Sequence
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
        """The first project's operator. None without one, or if its host code does not build."""
        if not self.projects:
            return None
        project = self.projects[0]
        try:
            definitions = self.load(project)[1]
        except Error:
            return None
        named = [each for each in definitions if same_name(each.name, project.folder.name)]
        return next(iter(named or definitions), None)

    @property
    def first_type(self) -> str:
        """Its folder's name stands in for the type of an operator that does not build."""
        if self.first:
            return self.first.name
        return self.projects[0].folder.name.title().replace("_", "") if self.projects else ""

    def find(self, operator_type: str) -> tuple[Host, Definition] | None:
        """Among the given projects, and then among the operators of their checkouts."""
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
