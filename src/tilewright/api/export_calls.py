"""A formula that is exported for exactly some calls, and loaded again to run them as C++."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tilewright.api.core_graphs import Need
from tilewright.api.export import write_declared
from tilewright.api.export_examples import read_example
from tilewright.api.export_traces import Trace
from tilewright.api.export_versions import VersionSet
from tilewright.api.load import Loaded, load
from tilewright.api.operator import Operator
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.load.cache import cached_copy
from tilewright.errors import Error
from tilewright.ir.attributes import Kind
from tilewright.kernel import Chip

# A tensor or a list for each input, with None for one that is left out, and the attributes.
GivenCall: TypeAlias = tuple[Sequence[Any], Mapping[str, Any]]


class _Project(NamedTuple):
    versions: VersionSet
    declared: Declaration
    loaded: Loaded


class Reloaded:
    """Projects in the build cache. Prepared calls share them; any other call gets its own."""

    def __init__(self, op: Operator, chip: Chip) -> None:
        self._op, self._chip = op, chip
        self._projects: list[_Project] = []

    def prepare(self, calls: Iterable[GivenCall]) -> None:
        # A Float attribute cannot tell 2 from 2.0, so calls that need integers are kept apart.
        groups: dict[frozenset[str], list[Trace]] = {}
        for call in calls:
            with suppress(Error):  # `translate` will raise it for that call
                trace = self._trace(*call)
                integers = (n for n, need in trace.needs.items() if need >= Need.MEETS_TENSOR)
                groups.setdefault(frozenset(integers), []).append(trace)
        for traces in groups.values():
            versions = self._versions(traces)
            for trace in traces:
                with suppress(Error):
                    versions.add(trace)
            if any(map(versions.serves, traces)):
                with suppress(Error):  # an attribute may have types that no one project declares
                    self._export(versions)

    def translate(
        self, tensors: Sequence[Any], attributes: Mapping[str, Any]
    ) -> tuple[Loaded, dict[str, Any]]:
        """The loaded operator that serves a call of the formula, and its arguments by name."""
        trace = self._trace(tensors, attributes)
        project = next((each for each in self._projects if each.versions.serves(trace)), None)
        if project is None:
            versions = self._versions([trace])
            versions.add(trace)
            project = self._export(versions)
        inputs = zip(project.declared.inputs, tensors, strict=True)
        keywords: dict[str, Any] = {
            tensor.name: [] if tensor.is_list and given is None else given
            for tensor, given in inputs
        }
        for option, use in zip(project.declared.attributes, trace.graph.attributes, strict=True):
            is_ignored = use.kind is Kind.UNUSED and not option.takes_none
            if option.name in attributes and not (is_ignored and option.default is not None):
                keywords[option.name] = option.passed(attributes[option.name])
        return project.loaded, keywords

    def _trace(self, tensors: Sequence[Any], attributes: Mapping[str, Any]) -> Trace:
        formula = self._op._formula
        return Trace.of(formula, read_example(formula.signature, [*tensors, attributes]))

    def _versions(self, traces: Sequence[Trace]) -> VersionSet:
        return VersionSet(self._op._formula, traces, self._chip, Need.MEETS_TENSOR)

    def _export(self, versions: VersionSet) -> _Project:
        declared = Declaration(*versions.declare())
        with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
            draft = Path(scratch, "project")
            write_declared(self._op, declared, draft, "standalone", force=False)
            loaded = load(cached_copy(draft))
        self._projects.append(_Project(versions, declared, loaded))
        return self._projects[-1]
