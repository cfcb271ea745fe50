"""Worker processes that fail one at a time."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from concurrent.futures.process import ProcessPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any


class Workers(Executor):
    """A process pool in which a killed worker fails its own task alone, and is replaced.

    The standard pool gives up every task when one of its workers dies, so each worker here is
    a pool of one. `submit` waits until a worker is free.
    """

    def __init__(self, n_workers: int) -> None:
        self._n_workers = n_workers
        self._last_tasks: dict[Future[Any], ProcessPoolExecutor] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        if len(self._last_tasks) == self._n_workers:
            wait(self._last_tasks, return_when=FIRST_COMPLETED)
        if finished := next((task for task in self._last_tasks if task.done()), None):
            worker = self._last_tasks.pop(finished)
            with suppress(BrokenExecutor):
                return self._give(worker, function, *arguments, **named)
            worker.shutdown()
        worker = ProcessPoolExecutor(1, initializer=_end_with_parent)
        return self._give(worker, function, *arguments, **named)

    def _give(self, worker: ProcessPoolExecutor, /, *arguments: Any, **named: Any) -> Future[Any]:
        task = worker.submit(*arguments, **named)
        self._last_tasks[task] = worker
        return task

    def kill(self) -> None:
        for worker in self._last_tasks.values():
            for process in worker._processes.values():
                process.kill()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        while self._last_tasks:
            self._last_tasks.popitem()[1].shutdown(wait, cancel_futures=cancel_futures)


def _end_with_parent() -> None:
    """If the command is killed, its workers must not go on writing to the work folder."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
