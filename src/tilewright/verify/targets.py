"""The places where an operator can run."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.api.core_calls import CoreCall
from tilewright.api.export_calls import GivenCall, Reloaded
from tilewright.api.load import load
from tilewright.api.simulate import Simulation, estimate_call, run_call
from tilewright.ascend.load.child import Failure
from tilewright.ascend.load.launchers import OperatorLauncher
from tilewright.call import tensors
from tilewright.errors import ArgumentValueError, Error, UnsupportedError
from tilewright.files.cases.model import Unusable
from tilewright.files.exports import export
from tilewright.ir.graph import Graph
from tilewright.kernel import Chip
from tilewright.verify.subject import Results, Subject, Tensors, as_results, for_each, pick

NAMES = ("cpu", "sim", "ascendc", "gpu")


class Run(NamedTuple):
    results: Results
    simulation: Simulation | None = None


@dataclass(frozen=True)
class Target:
    name: str
    subject: Subject

    def prepare(self, calls: Iterable[GivenCall]) -> None:
        """Hear of the calls to come, for a target that can serve many with one build."""

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        settings = pick(self.subject.attributes, attributes)
        return Run(as_results(self.subject.op(*self.subject.spare(given), **settings)))


@dataclass(frozen=True)
class RefusingTarget(Target):
    """One that cannot take the operator at all. Each case is skipped there."""

    reason: str

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        raise Unusable(self.reason)


@dataclass(frozen=True)
class GpuTarget(Target):
    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        settings = pick(self.subject.attributes, attributes)
        results = as_results(self.subject.op(*for_each(_upload, given), **settings))
        return Run(for_each(_download, results))


def _upload(array: Any) -> Any:
    return tensors.to_torch(np.array(array, order="C")).cuda()


def _download(tensor: Any) -> Any:
    return tensors.as_array("the result", tensor.cpu())


@dataclass(frozen=True)
class CoreTarget(Target):
    """The simulated AI Core."""

    chip: Chip
    source: Subject  # what an exported subject was made from; it tiles alike, and estimates faster

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        simulation = run_call(
            self._call(self.subject, self.source.spare(given), attributes), strict=False
        )
        return Run(as_results(simulation.output), simulation)

    def cores(self, given: Tensors, attributes: Mapping[str, Any]) -> int:
        """Takes only the host's tiling, and so much less time than `transfers`."""
        launchers = self._call(self.source, given, attributes).launchers
        return max(map(_cores, launchers), default=0)

    def transfers(self, given: Tensors, attributes: Mapping[str, Any]) -> int:
        """Those of the busiest core."""
        launches = estimate_call(self._call(self.source, given, attributes)).launches
        shares = [share for launch in launches for share in launch.timeline.shares]
        return max((share.loads + share.stores for share in shares), default=0)

    def _call(self, subject: Subject, given: Tensors, attributes: Mapping[str, Any]) -> CoreCall:
        return CoreCall.of(subject.op, (), subject.keywords(given, attributes), self.chip)


@dataclass(frozen=True)
class ExportTarget(CoreTarget):
    """A formula as Ascend C: exported for the calls that it gets, and loaded again."""

    reloaded: Reloaded

    def prepare(self, calls: Iterable[GivenCall]) -> None:
        self.reloaded.prepare(
            (given, pick(self.subject.attributes, attributes)) for given, attributes in calls
        )

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        op, keywords = self.reloaded.translate(given, pick(self.subject.attributes, attributes))
        simulation = run_call(CoreCall.of(op, (), keywords, self.chip), strict=False)
        return Run(as_results(simulation.output), simulation)


def _cores(launcher: Any) -> int:
    if not isinstance(launcher, OperatorLauncher):
        return 0 if launcher.tiling is None else int(launcher.tiling.cores)
    try:
        return launcher.tiled.cores if launcher.tiled else 0
    except Failure:
        raise Unusable("its tiling crashes") from None


def parse_targets(on: str | Sequence[str]) -> list[str]:
    parts = [on] if isinstance(on, str) else on
    names = [name.strip().lower() for part in parts for name in str(part).split(",")]
    if not names or not set(names) <= set(NAMES):
        raise ArgumentValueError(f"on={on!r} is not valid; list some of {', '.join(NAMES)}")
    return list(dict.fromkeys(names))


def default_targets(subject: Subject) -> list[str]:
    return ["cpu", "sim"] if subject.graph else ["ascendc" if subject.is_project else "sim"]


def open_targets(
    names: Sequence[str], subject: Subject, formula: Graph | None, chip: Chip, cleanup: ExitStack
) -> list[Target]:
    """A target that refuses the operator does not keep the others from their verdicts."""
    targets, refusals = [], []
    for name in names:
        try:
            targets.append(_open(name, subject, formula, chip, cleanup))
        except Error as refusal:
            targets.append(RefusingTarget(name, subject, str(refusal)))
            refusals.append(refusal)
    if len(refusals) == len(names):
        raise refusals[0]
    return targets


def _open(
    name: str, subject: Subject, formula: Graph | None, chip: Chip, cleanup: ExitStack
) -> Target:
    if name in ("cpu", "gpu") and subject.graph is None:
        raise UnsupportedError(
            f"{subject.name} is a kernel for the AI Core, and cannot run on {name}; use sim"
        )
    if name == "cpu":
        return Target(name, subject)
    if name == "gpu":
        _require_gpu()
        return GpuTarget(name, subject)
    if name == "sim" or subject.is_project:
        return CoreTarget(name, subject, chip, subject)
    if subject.graph:
        return ExportTarget(name, subject, chip, subject, Reloaded(subject.op, chip))
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tilewright-")))
    loaded = Subject.of(load(export(subject.op, folder / "project", chip=chip)))
    return CoreTarget(name, loaded.beside(formula) if formula else loaded, chip, subject)


def _require_gpu() -> None:
    try:
        import torch
    except ImportError:
        raise UnsupportedError(
            "the gpu target needs PyTorch with CUDA, which is not installed; install it, "
            "or leave gpu out"
        ) from None
    if not torch.cuda.is_available():
        raise UnsupportedError(
            "the gpu target needs a CUDA device, and PyTorch finds none; leave gpu out"
        )
