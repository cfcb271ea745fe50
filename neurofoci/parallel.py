"""Threads that change no result."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cpus() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def effective_n_jobs(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 is all CPUs, and -2 all but one."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(1, available_cpus() + 1 + n_jobs)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int = 1
) -> Iterator[Result]:
    """Yield `function(item)` in order, with at most `2 * n_jobs` results in memory.

    BLAS is held to one thread meanwhile, since its rounding can depend on its thread count.
    With items that do not depend on `n_jobs`, no result does either.
    """
    n_jobs = effective_n_jobs(n_jobs)
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if n_jobs == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(n_jobs) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) == 2 * n_jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
