"""The seconds that Nipype and pybids add to one command, and those of the whole command.

    python -m benchmarks.common.overhead BIDS_DIR OUT_DIR LEVEL [options of neurofoci]

Counted are their imports and those that only they need, indexing, and all that the runner does
outside our own steps.
"""

import sys
import time
from contextlib import redirect_stdout
from importlib import import_module

from bids_app.cli.main import main as neurofoci

NEEDED_ANYWAY = ("pandas", "nibabel", "scipy.ndimage")
THEIRS = ("nipype_interfaces.base", "nipype.pipeline.plugins", "bids")
spent = {}


def clock(owner: object, name: str, sign: int) -> None:
    function = getattr(owner, name)

    def clocked(*arguments: object) -> object:
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            spent[name] = spent.get(name, 0) + sign * (time.perf_counter() - start)

    setattr(owner, name, clocked)


def import_theirs() -> None:
    for name in THEIRS:
        import_module(name)


def main() -> int:
    start = time.perf_counter()
    for name in NEEDED_ANYWAY:
        import_module(name)
    clock(sys.modules[__name__], "import_theirs", 1)
    import_theirs()
    clock(import_module("bids_app.inputs.dataset").Dataset, "images", 1)
    clock(import_module("bids_app.engine.runner").Runner, "run", 1)
    clock(import_module("nipype_interfaces.base").Step, "_run_interface", -1)
    with redirect_stdout(sys.stderr):
        status = neurofoci([*sys.argv[1:], "--nprocs", "1"])
    print(sum(spent.values()), time.perf_counter() - start)
    return status


if __name__ == "__main__":
    sys.exit(main())
