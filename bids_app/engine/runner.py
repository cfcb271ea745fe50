"""Runs jobs through Nipype, skipping those that are up to date and recording those that fail."""

import re
import shutil
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine import plugins, terminal
from bids_app.engine.derivative import describe_dataset
from bids_app.engine.exits import EXIT_CODES, StepError
from bids_app.engine.jobs import Job
from bids_app.engine.publish_step import Publish
from bids_app.engine.publishing import crash_log_name, is_current, publish, recorded_files
from bids_app.options.settings import Settings
from neurofoci.tables import read_json
from nipype_interfaces.base import FAILURE_FILE

_TOP = "neurofoci_wf"


class Runner:
    """`failures` holds the fault of every job that has failed so far, by the job's name."""

    def __init__(self, settings: Settings, work_dir: Path) -> None:
        self.settings = settings
        self.work_dir = work_dir
        self.failures: dict[str, BaseException] = {}

    def run(self, jobs: Iterable[Job]) -> dict[Job, BaseException]:
        """Bring these jobs up to date, and return the faults of those that failed."""
        output_dir = self.settings.output_dir
        fingerprints = {job: job.fingerprint() for job in jobs}
        sharing = defaultdict(list)
        for job in fingerprints:
            sharing[job.workflow].append(job)

        def is_done(job: Job) -> bool:
            return is_current(output_dir, job.name, fingerprints[job])

        stale = {_folder(jobs): jobs for jobs in sharing.values() if not all(map(is_done, jobs))}
        if not stale:
            return {}
        watcher = _Watcher(self.settings, self.work_dir / _TOP, stale)
        try:
            self._execute(stale, fingerprints, watcher)
        finally:
            watcher.progress.close()
            if any(map(is_done, fingerprints)):
                describe_dataset(self.settings)
        faults = {
            job: watcher.fault(folder)
            for folder, jobs in stale.items()
            for job in jobs
            if not is_done(job)
        }
        for job in faults:
            if recorded_files(output_dir, job.name):
                terminal.note(f"{job.name} failed: its files are still those of an earlier run.")
        self.failures |= {job.name: fault for job, fault in faults.items()}
        return faults

    def _execute(
        self, stale: dict[str, list[Job]], fingerprints: dict[Job, str], watcher: "_Watcher"
    ) -> None:
        options = self.settings.execution
        n_threads = plugins.threads_per_step(options, len(stale))
        workflows = [
            _with_publishing(folder, jobs, fingerprints, self.settings.output_dir, n_threads)
            for folder, jobs in stale.items()
        ]
        serial = plugins.is_serial(options, len(stale))
        for batch in [[workflow] for workflow in workflows] if serial else [workflows]:
            top = Workflow(_TOP, base_dir=str(self.work_dir))
            top.config["execution"] = {
                "crashdump_dir": str(self.work_dir),
                "crashfile_format": "txt",
                "create_report": False,
                "poll_sleep_duration": 2 if options.plugin_file else 0,
                "remove_unnecessary_outputs": False,
            }
            top.add_nodes(batch)
            try:
                top.run(plugins.make_plugin(options, len(stale), watcher))
            except (RuntimeError, BrokenExecutor) as error:  # how plugins report failed nodes
                watcher.last_error = error


@contextmanager
def open_runner(settings: Settings) -> Iterator[Runner]:
    """A runner in the user's work folder, or in a temporary one that is removed afterwards."""
    terminal.show_logs(settings.execution.verbosity)
    if settings.execution.work_dir:
        yield Runner(settings, settings.execution.work_dir)
    else:
        parent = plugins.scratch_parent(settings)
        with TemporaryDirectory("", ".neurofoci-", parent, ignore_cleanup_errors=True) as folder:
            yield Runner(settings, Path(folder))


def _folder(jobs: list[Job]) -> str:
    """A changed input gets a fresh work folder; Nipype's cache deals with changed settings."""
    return re.sub(r"[^\w-]", "_", f"{jobs[0].name}_{jobs[0].data_fingerprint()}")


def _with_publishing(
    name: str, jobs: list[Job], fingerprints: dict[Job, str], output_dir: Path, n_threads: int
) -> Workflow:
    inner, outer = jobs[0].workflow, Workflow(name)
    paths = {inner.get_node(path): path for path in inner.list_node_names()}
    for node in paths:
        node.n_procs = n_threads
    outer.add_nodes([inner])
    for index, job in enumerate(jobs):
        interface = Publish(
            output_dir=str(output_dir),
            job_name=job.name,
            fingerprint=fingerprints[job],
            names=list(job.outputs),
            sidecars=job.sidecars,
            outdates=list(job.outdates),
        )
        sink = Node(interface, f"publish_{index}", run_without_submitting=True)
        for position, (node, output) in enumerate(job.outputs.values()):
            outer.connect(inner, f"{paths[node]}.{output}", sink, f"file_{position}")
    return outer


class _Watcher:
    """Nipype's status callback: shows progress, frees disk space, and keeps each first fault."""

    def __init__(self, settings: Settings, top: Path, jobs: dict[str, list[Job]]) -> None:
        self._settings, self._top, self._jobs = settings, top, jobs
        self._unpublished = {folder: len(sharing) for folder, sharing in jobs.items()}
        self._failed: dict[str, Node] = {}
        self._labels: dict[str, str] = {}
        self.progress = terminal.JobProgress(sum(self._unpublished.values()))
        self.last_error: BaseException | None = None

    def __call__(self, node: Node, status: str) -> None:
        folder = next((part for part in Path(node.output_dir()).parts if part in self._jobs), "")
        label = getattr(node.interface, "label", None)
        if status == "exception":
            self._failed.setdefault(folder, node)
            if "KeyboardInterrupt" in _failure_of(node).get("kinds", []):
                raise KeyboardInterrupt
        elif isinstance(node.interface, Publish):
            if status == "end" and folder not in self._failed:  # Linear also ends skipped nodes
                self._published(folder)
        elif status == "start" and label:
            self._labels[folder] = label
            self.progress.step(f"{self._title(folder)}: {label}")

    def _title(self, folder: str) -> str:
        first, *others = self._jobs[folder]
        return first.name + (f" and {len(others)} more" if others else "")

    def _published(self, folder: str) -> None:
        self.progress.job_done()
        self._unpublished[folder] -= 1
        if not self._unpublished[folder] and not self._settings.execution.work_dir:
            shutil.rmtree(self._top / folder, ignore_errors=True)

    def fault(self, folder: str) -> BaseException:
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
            cause = "it ended without a result. If its process was killed, memory is the likely "
            cause += "cause: give the job more, or lower --nprocs"
            details = "".join(traceback.format_exception(self.last_error))
        log = crash_log_name(self._jobs[folder][0].name)
        publish(self._settings.output_dir, {log: details.encode()})
        return StepError(
            f"{self._title(folder)} failed at the step '{step}': {cause}. The details are in "
            f"{self._settings.output_dir / log}."
        )


def _failure_of(node: Node) -> dict[str, Any]:
    path = Path(node.output_dir()) / FAILURE_FILE
    return read_json(path) if path.exists() and path.stat().st_size else {}
