"""What the user sees while the app runs: progress on stderr, results on stdout."""

import logging
import os
import shlex
import sys

from tqdm import tqdm

from neurofoci.wording import counted as counted
from neurofoci.wording import listing as listing


def show_logs(verbosity: int) -> None:
    """Nipype's log stays hidden unless asked for."""
    from nipype import logging as nipype_logging

    level = [logging.CRITICAL + 1, logging.INFO, logging.DEBUG][min(verbosity, 2)]
    for logger in nipype_logging.loggers.values():
        logger.setLevel(level)
    logging.getLogger("neurofoci.progress").setLevel(logging.INFO)


def note(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


def result(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`: the work goes on unheard
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def command(*words: object) -> str:
    """A command or some options, quoted so that they can be pasted into a shell."""
    return shlex.join(map(str, words))


class JobProgress:
    """A bar of finished jobs with the current step; in a log file, a line for each step."""

    def __init__(self, n_jobs: int) -> None:
        self._bar = tqdm(
            total=n_jobs,
            leave=False,
            disable=None,
            bar_format="{n}/{total} done [{elapsed}] {desc}",
        )
        self._last = ""

    def step(self, text: str) -> None:
        if self._bar.disable and text != self._last:
            note(text)
        self._last = text
        if not self._bar.disable:
            self._bar.set_description_str(text)

    def job_done(self) -> None:
        self._bar.update()

    def close(self) -> None:
        self._bar.close()
