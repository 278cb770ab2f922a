"""Running cases in several processes, in order, with few of them in flight."""

from __future__ import annotations

import itertools
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from tilewright.errors import WorkerError
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.outcome import Outcome

Work = Callable[[Case], list[Outcome]]
_BATCH = 4
_inherited: list[Work] = []  # in a worker, which is forked because operators need not pickle


def run_all(work: Work, cases: Iterable[Case], jobs: int) -> Iterator[tuple[Case, list[Outcome]]]:
    if jobs == 1:
        yield from ((case, work(case)) for case in cases)
        return
    rest = iter(cases)
    pending: deque[tuple[list[Case], Future[list[list[Outcome]]]]] = deque()
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start, (work,))
    try:
        while (batch := list(itertools.islice(rest, _BATCH))) or pending:
            if batch:
                pending.append((batch, pool.submit(_run, batch)))
            if not batch or len(pending) > 4 * jobs:
                done, future = pending.popleft()
                yield from zip(done, future.result(), strict=True)
    except BrokenProcessPool:
        raise WorkerError(
            "a worker process died, perhaps for lack of memory; use fewer jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Work) -> None:
    _inherited.append(work)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its threads do not survive a fork


def _run(batch: list[Case]) -> list[list[Outcome]]:
    return list(map(_inherited[-1], batch))
