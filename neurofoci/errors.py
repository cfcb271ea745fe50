"""Faults that the user can fix. Each message names the file, the cause and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data cannot be analysed as they are."""


class MissingInputError(InputError):
    """A file or program that the analysis needs is absent or unreadable."""


class MissingColumnError(InputError):
    """A table lacks a column that it must have."""


class UsageError(InputError):
    """The options contradict each other or the data."""


class NothingSelectedError(InputError):
    """The labels and filters match no file."""


class ProgramError(RuntimeError):
    """An external program failed, or did not write what it should."""


def describe(error: BaseException) -> str:
    """The message, with advice added to the faults that the system raises."""
    if isinstance(error, OSError) and error.errno:
        name = error.filename2 or error.filename or "A file"  # of a copy, the target
        return (
            f"{name} could not be read or written: {error.strerror}. Check "
            "the free space and permissions of the output and work folders (--work-dir, TMPDIR), "
            "then run again."
        )
    if isinstance(error, MemoryError) and not str(error).endswith("."):
        return "Memory ran out. Give the job more, or lower --nprocs and --mem-mb."
    return str(error)


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Make a fault of the system name this file. That of a full disk names none by itself."""
    try:
        yield
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def together(faults: Iterable[BaseException]) -> BaseException:
    """One fault, of the first one's kind, that states them all."""
    faults = list(faults)
    messages = list(dict.fromkeys(map(str, faults)))
    if len(messages) == 1:
        return faults[0]
    return type(faults[0])("\n- ".join([f"{len(messages)} problems.", *messages]))


def check_format(path: object, found: object, newest: int) -> None:
    """Refuse a stored file unless its format version is one from 1 to `newest`."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{path}: it has format version {found}, and this neurofoci reads versions up to "
            f"{newest}. Upgrade neurofoci."
        )
