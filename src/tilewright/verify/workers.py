"""Running cases in several processes or in the caller's executor, in order, with few in flight."""

from __future__ import annotations

import itertools
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor

from tilewright.errors import ArgumentTypeError, ArgumentValueError, WorkerError
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.outcome import Outcome

Work = Callable[[Case], list[Outcome]]
MAX_JOBS = 256
_BATCH = 4  # cases in one message to a worker
_BATCHES_IN_EXECUTOR = 256  # it does not say how many workers it has
_inherited: list[Work] = []  # in a worker, which is forked because operators need not pickle


def check_workers(jobs: object, executor: object) -> None:
    if type(jobs) is not int or not 1 <= jobs <= MAX_JOBS:
        raise ArgumentValueError(f"jobs={jobs!r} is not valid; pass 1 to {MAX_JOBS}")
    if not isinstance(executor, Executor | None):
        raise ArgumentTypeError(
            f"executor={executor!r} is not valid; pass a concurrent.futures executor, "
            "such as a Dask client's get_executor()"
        )
    if executor is not None and jobs != 1:
        raise ArgumentValueError(f"jobs={jobs} is given with an executor; leave one of them out")


def run_all(
    work: Work, cases: Iterable[Case], jobs: int, executor: Executor | None = None
) -> Iterator[tuple[Case, list[Outcome]]]:
    """An `executor` that has other processes is sent `work`, which must then pickle."""
    if executor is not None:
        yield from _in_order(executor, work, cases, _BATCHES_IN_EXECUTOR)
    elif jobs == 1:
        yield from ((case, work(case)) for case in cases)
    else:
        with ProcessPoolExecutor(
            jobs, multiprocessing.get_context("fork"), _start, (work,)
        ) as pool:
            yield from _in_order(pool, None, cases, 4 * jobs)


def _in_order(
    executor: Executor, work: Work | None, cases: Iterable[Case], in_flight: int
) -> Iterator[tuple[Case, list[Outcome]]]:
    rest = iter(cases)
    pending: deque[tuple[list[Case], Future[list[list[Outcome]]]]] = deque()
    try:
        while (batch := list(itertools.islice(rest, _BATCH))) or pending:
            if batch:
                pending.append((batch, executor.submit(_run, work, batch)))
            if not batch or len(pending) > in_flight:
                done, future = pending.popleft()
                yield from zip(done, future.result(), strict=True)
    except BrokenExecutor:
        raise WorkerError(
            "a worker process died, perhaps for lack of memory; use fewer jobs"
        ) from None
    finally:
        for _, future in pending:
            future.cancel()


def _start(work: Work) -> None:
    _inherited.append(work)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its threads do not survive a fork


def _run(work: Work | None, batch: list[Case]) -> list[list[Outcome]]:
    return list(map(work or _inherited[-1], batch))
