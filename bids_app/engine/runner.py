"""Runs jobs through Nipype, skipping those that are up to date and recording those that fail."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine import plugins, terminal
from bids_app.engine.derivative import describe_dataset
from bids_app.engine.jobs import Job
from bids_app.engine.moves import finish_moves
from bids_app.engine.publish_step import Publish
from bids_app.engine.publishing import RECORDS, is_current, recorded_files
from bids_app.engine.same_dataset import describe_source
from bids_app.engine.superseded import open_shelf
from bids_app.engine.watcher import Watcher
from bids_app.engine.work_folders import MOST_CLAIMS, claim_folder
from bids_app.options.general import ExecutionOptions
from bids_app.options.settings import Settings, dataset_roots

_TOP = "neurofoci_wf"


class Runner:
    """Runs the jobs of one command.

    Attributes
    ----------
    shelf : where the results that it replaces go, under the output folder; empty to keep none.
    failures : the fault of every job that has failed so far, by the job's name.
    reused : the names of the jobs that an earlier command had left up to date.
    """

    def __init__(self, settings: Settings, work_dir: Path, shelf: str = "") -> None:
        self.settings, self.work_dir, self.shelf = settings, work_dir, shelf
        self.failures: dict[str, BaseException] = {}
        self.reused: set[str] = set()
        self._attempted: set[str] = set()

    def run(self, jobs: Iterable[Job]) -> dict[Job, BaseException]:
        """Bring these jobs up to date, and return the faults of those that failed."""
        finish_moves(self.settings.output_dir)
        roots = movable_folders(self.settings)
        fingerprints = {job: job.fingerprint(roots) for job in jobs}
        stale = self._stale(fingerprints)
        try:
            faults = self._run_stale(stale, fingerprints) if stale else {}
        finally:
            if any(self._is_done(job, fingerprints) for job in fingerprints):
                describe_dataset(self.settings)
        for job in faults:
            if recorded_files(self.settings.output_dir, job.name):
                terminal.note(f"{job.name} failed: its files are still those of an earlier run.")
        self.failures |= {job.name: fault for job, fault in faults.items()}
        return faults

    def summarise(self) -> None:
        """Say which results were not computed by this command, and which it replaced."""
        if self.reused:
            terminal.note(
                f"Reused, since they are up to date: {terminal.listing(sorted(self.reused), 6)}."
            )
        if self.shelf and (shelf := self.settings.output_dir / self.shelf).exists():
            names = sorted(path.stem for path in shelf.glob(f"{RECORDS}/*.json"))
            if names:
                what = f"results of {terminal.listing(names, 6)} were"
            else:
                names = sorted(path.name for path in shelf.rglob("[!.]*") if path.is_file())
                what = f"{terminal.listing(names, 6)} {'was' if len(names) == 1 else 'were'}"
            terminal.note(f"The earlier {what} moved to {shelf}")

    def _is_done(self, job: Job, fingerprints: dict[Job, str]) -> bool:
        return is_current(self.settings.output_dir, job.name, fingerprints[job])

    def _stale(self, fingerprints: dict[Job, str]) -> list[list[Job]]:
        """The jobs of each workflow that has to run."""
        sharing = defaultdict(list)
        for job in fingerprints:
            sharing[job.workflow].append(job)
        stale = [
            jobs
            for jobs in sharing.values()
            if not all(self._is_done(job, fingerprints) for job in jobs)
        ]
        self._attempted |= {job.name for jobs in stale for job in jobs}
        self.reused = (self.reused | {job.name for job in fingerprints}) - self._attempted
        return stale

    def _run_stale(
        self, stale: list[list[Job]], fingerprints: dict[Job, str]
    ) -> dict[Job, BaseException]:
        step_gb = max(_largest_step_gb(jobs[0].workflow) for jobs in stale)
        options = plugins.within_memory(self.settings.execution, len(stale), step_gb)
        faults: dict[Job, BaseException] = {}
        size = MOST_CLAIMS if options.work_dir else len(stale)
        if plugins.is_serial(options, len(stale)):
            size = 1
        progress = terminal.JobProgress(sum(map(len, stale)))
        try:
            for start in range(0, len(stale), size):
                with ExitStack() as claims:
                    batch = {
                        self._claim(jobs, claims): jobs for jobs in stale[start : start + size]
                    }
                    watcher = Watcher(self.settings, self.work_dir / _TOP, batch, progress)
                    self._execute(batch, fingerprints, len(stale), options, watcher)
                    for folder, jobs in batch.items():
                        failed = [job for job in jobs if not self._is_done(job, fingerprints)]
                        faults |= {job: watcher.fault(folder) for job in failed}
        finally:
            progress.close()
        return faults

    def _claim(self, jobs: list[Job], claims: ExitStack) -> str:
        """A changed input gets a fresh work folder; Nipype's cache deals with changed settings."""
        name = re.sub(r"[^\w-]", "_", f"{jobs[0].name}_{jobs[0].data_fingerprint()}")
        if not self.settings.execution.work_dir:
            return name
        return claims.enter_context(
            claim_folder(self.work_dir / _TOP, name, self.settings.output_dir)
        )

    def _execute(
        self,
        batch: dict[str, list[Job]],
        fingerprints: dict[Job, str],
        n_workflows: int,
        options: ExecutionOptions,
        watcher: Watcher,
    ) -> None:
        n_threads = plugins.threads_per_step(options, n_workflows)
        top = Workflow(_TOP, base_dir=str(self.work_dir))
        top.config["execution"] = {
            "crashdump_dir": str(self.work_dir),
            "crashfile_format": "txt",
            "create_report": False,
            "poll_sleep_duration": 2 if options.plugin_file else 0,
            "remove_unnecessary_outputs": False,
        }
        top.add_nodes(
            [self._with_publishing(name, batch[name], fingerprints, n_threads) for name in batch]
        )
        try:
            top.run(plugins.make_plugin(options, n_workflows, watcher))
        except (RuntimeError, BrokenExecutor, OSError) as error:  # how plugins report failed nodes
            watcher.last_error = error

    def _with_publishing(
        self, name: str, jobs: list[Job], fingerprints: dict[Job, str], n_threads: int
    ) -> Workflow:
        inner, outer = jobs[0].workflow, Workflow(name)
        paths = {inner.get_node(path): path for path in inner.list_node_names()}
        for node in paths:
            node.n_procs = n_threads
        outer.add_nodes([inner])
        source = describe_source(jobs[0].input_files(), self.settings)
        for index, job in enumerate(jobs):
            interface = Publish(
                output_dir=str(self.settings.output_dir),
                job_name=job.name,
                fingerprint=fingerprints[job],
                names=list(job.outputs),
                sidecars=job.sidecars,
                outdates=list(job.outdates),
                source=source,
                shelf=self.shelf,
            )
            sink = Node(interface, f"publish_{index}", run_without_submitting=True)
            for position, (node, output) in enumerate(job.outputs.values()):
                outer.connect(inner, f"{paths[node]}.{output}", sink, f"file_{position}")
        return outer


def _largest_step_gb(workflow: Workflow) -> float:
    return max(workflow.get_node(name).mem_gb for name in workflow.list_node_names())


@contextmanager
def open_runner(settings: Settings, keep_earlier: bool = True) -> Iterator[Runner]:
    """A runner in the user's work folder, or in a temporary one that is removed afterwards.

    Without `keep_earlier`, the results that it replaces do not go to superseded/.
    """
    terminal.show_logs(settings.execution.verbosity)
    with ExitStack() as stack:
        if not (work_dir := settings.execution.work_dir):
            parent = plugins.scratch_parent(settings)
            scratch = TemporaryDirectory("", ".neurofoci-", parent, ignore_cleanup_errors=True)
            work_dir = Path(stack.enter_context(scratch))
        # How it runs may change between two attempts, as when one is given more memory.
        command = repr(replace(settings, execution=ExecutionOptions()))
        shelf = (
            stack.enter_context(open_shelf(settings.output_dir, command)) if keep_earlier else ""
        )
        runner = Runner(settings, work_dir, shelf)
        stack.callback(runner.summarise)
        yield runner


def movable_folders(settings: Settings) -> dict[str, Path]:
    """The folders that may move, or be mounted elsewhere, without making a result stale."""
    return dataset_roots(settings) | {"": settings.output_dir}
