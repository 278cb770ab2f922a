"""Checks each operator under a folder, in an executor, and gathers the rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from tilewright.api.execute import LaunchOptions
from tilewright.api.load import DEFAULT_MEMORY_BYTES, limits_of
from tilewright.ascend.isa.chips import Chip, find_chip
from tilewright.ascend.load.project import same_name
from tilewright.errors import ArgumentValueError, FileError
from tilewright.verify.repository.result import OperatorRow, ProgramOutcome, RepositoryResult
from tilewright.verify.repository.survey import operators_under, other_chips, programs_of
from tilewright.verify.repository.worker import Settings, run_program
from tilewright.verify.workers import check_workers


def refuse_for_repository(options: Mapping[str, object]) -> None:
    """`options` are those that describe cases, each with its value."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, int | list | tuple) and not value):
            raise ArgumentValueError(
                f"{name} is for the check of one operator, and a repository's operators run their "
                "own tests; leave it out, or name one operator (from Python: tw.load(folder))"
            )


class RepositoryCheck:
    """Creating one refuses bad input, before anything runs. `only` picks operators by name."""

    def __init__(
        self,
        folder: Path,
        only: Sequence[str] = (),
        chip: Chip | str | None = None,
        options: LaunchOptions | None = None,
        jobs: int = 1,
        executor: Executor | None = None,
    ) -> None:
        check_workers(jobs, executor)
        self._folder, self._jobs, self._executor = folder, jobs, executor
        root = folder.resolve()
        found = operators_under(root)
        if not found:
            raise FileError(
                f"{folder} holds no operator; pass a folder above ones with op_host and op_kernel"
            )
        root = root.parent if found == [root] else root
        self.operators = {path.relative_to(root).as_posix(): path for path in found}
        for name in only:
            if not any(_is_named(each, name) for each in self.operators):
                example = next(iter(self.operators))
                raise ArgumentValueError(
                    f"{folder} has no operator {name!r}; name one as {example}"
                )
        if only:
            picked = [each for each in self.operators if any(_is_named(each, n) for n in only)]
            self.operators = {name: self.operators[name] for name in picked}
        seconds = limits_of(None, DEFAULT_MEMORY_BYTES).seconds
        found_chip = None if chip is None else find_chip(chip)
        self._settings = Settings(root, found_chip, seconds, options or LaunchOptions())

    def run(self, on_row: Callable[[OperatorRow], None] = lambda row: None) -> RepositoryResult:
        rows = {}
        with ExitStack() as cleanup:
            # Threads are enough, because each program runs in a process of its own.
            pool = self._executor or cleanup.enter_context(ThreadPoolExecutor(self._jobs))
            futures = {}
            for name, folder in self.operators.items():
                future = pool.submit(check_operator, name, folder, self._settings)
                cleanup.callback(future.cancel)
                futures[future] = name
            for future in as_completed(futures):
                name = futures[future]
                try:
                    rows[name] = future.result()
                except (
                    Exception
                ) as error:  # the executor has lost a worker, or a file is unreadable
                    reason = f"{type(error).__name__}: {error}"
                    rows[name] = OperatorRow(
                        name, [ProgramOutcome("", "worker", "crashed", reason)]
                    )
                on_row(rows[name])
        return RepositoryResult(str(self._folder), [rows[name] for name in self.operators])


def _is_named(operator: str, name: str) -> bool:
    """By its path in the repository, its folder's name or its type."""
    return operator == name.rstrip("/") or same_name(operator.rpartition("/")[2], name)


def check_operator(name: str, folder: Path, settings: Settings) -> OperatorRow:
    if not folder.is_dir():
        raise FileError(f"this worker has no {folder}; put the repository where all can see it")
    if chips := other_chips(folder, settings.chip):
        return OperatorRow(name, why_skipped=f"it is for {', '.join(chips)}")
    programs = programs_of(folder, settings.chip)
    outcomes = [run_program(folder, program, settings) for program in programs]
    return OperatorRow(name, outcomes, "it brings no example and no kernel test" * (not outcomes))
