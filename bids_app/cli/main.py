"""The `neurofoci` command."""

import gc
import os
from collections.abc import Sequence

from bids_app.cli.parser import parse_settings
from bids_app.engine.exits import exit_code

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # with Python's 700, a tenth of the start goes to collecting


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> None:
        settings = parse_settings(arguments)
        limit_library_threads()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        from bids_app.cli import stages  # only now, so that --help is instant

        stages.run(settings)

    return exit_code(command)


def limit_library_threads() -> None:
    """Keep numerical libraries from starting threads of their own: `--nprocs` covers ours."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
