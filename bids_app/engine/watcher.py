"""Following a run through Nipype's status callback, and saying why a job failed."""

import os
import re
import shutil
import traceback
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node

from bids_app.engine import terminal
from bids_app.engine.exits import EXIT_CODES, KILLED, StepError
from bids_app.engine.jobs import Job
from bids_app.engine.publish_step import Publish
from bids_app.engine.publishing import crash_log_name, publish
from bids_app.options.settings import Settings
from neurofoci.errors import describe
from neurofoci.tables import read_json
from nipype_interfaces.base import FAILURE_FILE


class Watcher:
    """Shows progress, frees disk space, and keeps the first fault of each workflow.

    `jobs` are by the name of their folder under `top`.
    """

    def __init__(
        self,
        settings: Settings,
        top: Path,
        jobs: dict[str, list[Job]],
        progress: terminal.JobProgress,
    ) -> None:
        self._settings, self._top, self._jobs, self._progress = settings, top, jobs, progress
        self._unpublished = {folder: len(sharing) for folder, sharing in jobs.items()}
        self._failed: dict[str, Node] = {}
        self._labels: dict[str, str] = {}
        self._tracebacks: dict[str, str] = {}
        self.last_error: BaseException | None = None

    def __call__(self, node: Node, status: str) -> None:
        folder, label = self._folder(node), getattr(node.interface, "label", None)
        if status == "exception":
            self._failed.setdefault(folder, node)
            if "KeyboardInterrupt" in _failure_of(node).get("kinds", []):
                raise KeyboardInterrupt
        elif isinstance(node.interface, Publish):
            if status == "end" and folder not in self._failed:  # Linear also ends skipped nodes
                self._published(folder)
        elif status == "start" and label:
            self._labels[folder] = label
            self._progress.step(f"{self._title(folder)}: {label}")

    def keep_traceback(self, node: Node, result: dict[str, Any]) -> None:
        """In place of Nipype's crash file, which it cannot write for a step that was killed."""
        self._tracebacks.setdefault(self._folder(node), "".join(result["traceback"]))

    def fault(self, folder: str) -> BaseException:
        """Why a job of this workflow has no result."""
        node = self._failed.get(folder)
        step = getattr(node and node.interface, "label", self._labels.get(folder, "starting"))
        if not (node or self.last_error):
            return StepError(
                f"Another command replaced the result of {self._title(folder)} meanwhile. Give "
                "commands that run at once different participants or output folders."
            )
        if node and (failure := _failure_of(node)):
            for kind in EXIT_CODES:
                if kind.__name__ in failure["kinds"]:
                    return kind(failure["message"])
            cause, details = f"{failure['kinds'][0]}: {failure['message']}", failure["traceback"]
        else:
            cause = KILLED
            details = self._tracebacks.get(folder) or "".join(
                traceback.format_exception(self.last_error)
            )
            if found := re.search(r"Error: \[Errno (\d+)\]", details):  # in Nipype's own files
                place = node.output_dir() if node else self._top / folder
                return OSError(describe(OSError(int(found[1]), os.strerror(int(found[1])), place)))
        log = crash_log_name(self._jobs[folder][0].name)
        publish(self._settings.output_dir, {log: details.encode()})
        return StepError(
            f"{self._title(folder)} failed at the step '{step}': {cause}. The details are in "
            f"{self._settings.output_dir / log}."
        )

    def _folder(self, node: Node) -> str:
        return next((part for part in Path(node.output_dir()).parts if part in self._jobs), "")

    def _title(self, folder: str) -> str:
        first, *others = self._jobs[folder]
        return first.name + (f" and {len(others)} more" if others else "")

    def _published(self, folder: str) -> None:
        self._progress.job_done()
        self._unpublished[folder] -= 1
        if not self._unpublished[folder] and not self._settings.execution.work_dir:
            shutil.rmtree(self._top / folder, ignore_errors=True)


def _failure_of(node: Node) -> dict[str, Any]:
    path = Path(node.output_dir()) / FAILURE_FILE
    return read_json(path) if path.exists() and path.stat().st_size else {}
