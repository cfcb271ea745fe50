"""What every neurofoci interface shares."""

import errno
import json
import re
import traceback
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)
from threadpoolctl import threadpool_limits

from neurofoci.errors import describe

FAILURE_FILE = "failure.json"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class StepInputSpec(BaseInterfaceInputSpec):
    num_threads = traits.Int(1, usedefault=True, nohash=True, desc="threads; changes no result")


class OneFileOutputSpec(TraitedSpec):
    out_file = File(exists=True)


class Step(SimpleInterface):
    """An interface that loads, calls the library and saves. Subclasses write `_compute`.

    `label` says what the step is doing, for the terminal. Nipype turns an exception, even an
    interrupt, into traceback text, so its kind and message are also left in `FAILURE_FILE`.
    """

    label: ClassVar[str]

    def _compute(self, folder: Path) -> dict[str, Any]:
        """Write under `folder`, and return the outputs by name."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        folder = Path(runtime.cwd)
        # Freeing one large block raises glibc's threshold for unmapping memory. Volumes then
        # reuse their pages instead of faulting them in anew, which saves a third of reading.
        np.empty(30_000_000, np.uint8)
        try:
            with threadpool_limits(1):
                outputs = self._compute(folder)
        except BaseException as error:
            if isinstance(error, OSError) and _is_out_of_room(error):
                _give_up_writing(folder, error)
            failure = {
                "kinds": [kind.__name__ for kind in type(error).__mro__],
                "message": describe(error),
                "traceback": traceback.format_exc(),
            }
            (folder / FAILURE_FILE).write_text(json.dumps(failure))
            raise
        for name, value in outputs.items():
            self._results[name] = str(value) if isinstance(value, Path) else value
        return runtime


def _is_out_of_room(error: OSError) -> bool:
    """NumPy reports a short write in words of its own, without the system's number."""
    return error.errno in _NO_ROOM or bool(re.search("free space|requested and", str(error)))


def _give_up_writing(folder: Path, error: OSError) -> None:
    """Name the file that a step was writing, and remove its files to make room for saying so."""
    written = [path for path in folder.rglob("[!_]*") if path.is_file()]  # Nipype's start with _
    if not error.errno:
        error.strerror, error.errno = str(error), errno.ENOSPC
    if not error.filename:
        error.filename = str(max(written, key=lambda path: path.stat().st_mtime_ns, default=folder))
    for path in written:
        path.unlink()
