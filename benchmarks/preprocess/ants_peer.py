"""ANTsPy's side of `registration`, which runs this file with ANTsPy's own Python.

Arguments: the template, a brain, its labels, and where to write them warped. Prints CPU seconds.
"""

import sys
import tempfile
import time

import ants


def main() -> None:
    template, brain, labels = (ants.image_read(path) for path in sys.argv[1:4])
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        found = ants.registration(template, brain, "SyN", outprefix=f"{folder}/")
        print(time.process_time() - started)
        warped = ants.apply_transforms(template, labels, found["fwdtransforms"], "nearestNeighbor")
    ants.image_write(warped, sys.argv[4])


if __name__ == "__main__":
    main()
