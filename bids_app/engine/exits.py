"""Faults as one paragraph on the terminal and an exit code of BEP027."""

import atexit
import gc
import signal
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from io import TextIOWrapper

from neurofoci.errors import (
    InputError,
    MissingInputError,
    NothingSelectedError,
    ProgramError,
    UsageError,
    describe,
)

_FURTHER_HELP = '(More in the manual: "When it stops", docs/stops.md.)'
KILLED = (
    "it ended without a result. If its process was killed, memory is the likely cause: give the "
    "job more, or lower --nprocs"
)


class UnknownLevelError(UsageError):
    """The analysis level is neither participant nor group."""


class OutputError(Exception):
    """The output or work folder cannot be used."""


class StepError(Exception):
    """A step failed for a reason that is not in the input."""


EXIT_CODES: dict[type[BaseException], int] = {  # subclasses before their parents
    UnknownLevelError: 17,
    NothingSelectedError: 18,
    UsageError: 64,
    MissingInputError: 66,
    InputError: 65,
    OutputError: 73,
    OSError: 74,
    MemoryError: 75,
    BrokenExecutor: 75,
    ProgramError: 1,
    StepError: 1,
}


def exit_code(command: Callable[[], None]) -> int:
    """Run a command, printing any fault that the user can fix without a traceback."""
    # A scheduler stops jobs with SIGTERM; as an interrupt, it lets temporary files be removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries' objects all stay alive, so the collector's usual passes over them, during
    # imports and at exit, only cost time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except KeyboardInterrupt:
        print("neurofoci: stopped. Finished results are kept; run again to go on.", file=sys.stderr)
        return 130
    except tuple(EXIT_CODES) as error:
        print(f"neurofoci: error: {describe(error)} {_FURTHER_HELP}", file=sys.stderr)
        return next(code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
