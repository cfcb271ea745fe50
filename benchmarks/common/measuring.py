"""Measuring a command, a function, or a function in a process of its own."""

import compileall
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from bids_app.cli.main import limit_library_threads

_MAIN = (
    "import os, sys; sys.path[0] = os.getcwd(); "  # Nipype changes the folder before late imports
    "from bids_app.cli.main import main; sys.exit(main(sys.argv[1:]))"
)
FROM_CHECKOUT = [sys.executable, "-c", _MAIN]  # the command of the version in the current folder


@dataclass(frozen=True)
class Cost:
    """`peak_gb` is never below the caller's own peak, so keep large arrays `apart`."""

    wall_s: float
    cpu_s: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.peak_gb:.2f} GB"


def run_command(program: object, *arguments: object, status: int = 0) -> Cost:
    """Run one of this environment's commands quietly, and stop unless it ends with `status`."""
    command = [Path(sys.executable).with_name(str(program)), *map(str, arguments)]
    with TemporaryFile("w+") as log:
        start = time.perf_counter()
        _, ending, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        wall_s = time.perf_counter() - start
        if os.waitstatus_to_exitcode(ending) != status:
            log.seek(0)
            raise RuntimeError(f"{command} failed: {log.read()}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024e-9)


def run_function(function: Callable[[], Any], repeats: int = 1) -> tuple[Cost, Any]:
    """The cost of the quickest call, with this process's peak memory, and the result."""
    seconds = []
    for _ in range(repeats):
        wall_s, cpu_s, result = time.perf_counter(), time.process_time(), function()
        seconds.append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9
    return Cost(*min(seconds), peak_gb), result


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a fresh process on one thread, so that its memory is its own."""
    limit_library_threads()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compile_sources() -> None:
    """As pip does. A checkout under PYTHONDONTWRITEBYTECODE would compile them in each command."""
    for package in ("bids_app", "neurofoci", "nipype_interfaces"):
        compileall.compile_dir(import_module(package).__path__[0], quiet=1)
