"""Which Nipype plugin runs the jobs, and with how many threads for each step."""

import gc
import logging
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import yaml
from nipype.pipeline import plugins
from nipype.pipeline.engine import Node
from nipype.pipeline.engine.utils import topological_sort
from nipype.pipeline.plugins.base import GraphPluginBase, SGELikeBatchManagerBase

from bids_app.engine.slurm import SlurmPlugin
from bids_app.engine.watcher import Watcher
from bids_app.engine.workers import Workers
from bids_app.options.general import ExecutionOptions
from bids_app.options.settings import Settings
from neurofoci.errors import UsageError
from neurofoci.tables import read_text

_COMMAND_MB = 250  # what the command's own process holds while its workers run


class LocalPlugin(plugins.MultiProcPlugin):
    """MultiProc that takes jobs in `turns`, and outlives a killed worker."""

    def __init__(self, plugin_args: dict[str, Any]) -> None:
        super().__init__(plugin_args)
        self.pool = Workers(self.processors)

    def run(self, *arguments: Any, **keywords: Any) -> None:
        progress = logging.getLogger("neurofoci.progress")
        level = progress.level
        progress.setLevel(logging.WARNING)  # several processes' bars would overwrite each other
        gc.freeze()  # MultiProc collects garbage at every poll
        try:
            super().run(*arguments, **keywords)
        except KeyboardInterrupt:
            self.pool.kill()
            raise
        finally:
            self.pool.shutdown(cancel_futures=True)
            gc.unfreeze()
            progress.setLevel(level)

    def _send_procs_to_workers(self, *arguments: Any, **keywords: Any) -> None:
        """With nothing to start, sleep until a step ends: polling takes a fifth of a core."""
        n_started = self.proc_done.sum()
        super()._send_procs_to_workers(*arguments, **keywords)
        if self.proc_done.sum() == n_started:
            running = [self._task_obj[task] for task, _ in self.pending_tasks]
            wait(running, return_when=FIRST_COMPLETED)

    def _prerun_check(self, graph: Any) -> None:
        super()._prerun_check(graph)
        self._turns = turns(graph, self.processors)

    def _sort_jobs(self, jobids: Any, scheduler: str = "") -> list[int]:
        first = (-inf,)  # the parts of a MapNode, which are not in the graph
        return sorted(jobids, key=lambda index: self._turns.get(self.procs[index], first))

    def _async_callback(self, future: Any) -> None:
        """Unused: a fault raised in a callback would be lost, and the run would hang."""

    def _get_result(self, taskid: int) -> Any:
        future = self._task_obj[taskid]
        return future.result() if future.done() else None


def turns(graph: Any, n_workers: int) -> dict[Node, tuple[int, float]]:
    """A key for each node: of those that are ready, the lowest starts first.

    Workflows go one after another, which frees their disk space early. The last few advance
    together, the one with most steps left first, so that no worker stands idle at the end.
    """
    steps_left: dict[Node, int] = {}
    for node in reversed(topological_sort(graph)[0]):
        steps_left[node] = 1 + max((steps_left[later] for later in graph[node]), default=0)
    workflow_of = {node: node.fullname.split(".")[1] for node in graph}
    places = {name: place for place, name in enumerate(sorted(set(workflow_of.values())))}
    last_few = len(places) - 2 * n_workers
    return {
        node: (
            min(places[name], last_few),
            -inf if node.run_without_submitting else -steps_left[node],
        )
        for node, name in workflow_of.items()
    }


def workers_within(mem_mb: int, worker_mb: float) -> int:
    """How many processes fit beside the command's own. With 1, the command does the work itself."""
    return max(int((mem_mb - _COMMAND_MB) / worker_mb), 1)


def within_memory(options: ExecutionOptions, n_workflows: int, step_gb: float) -> ExecutionOptions:
    """The options with no more steps at once than fit in `--mem-mb`, if the largest is `step_gb`.

    Each worker counts as the largest step, since it keeps much of its memory between steps.
    """
    if not options.mem_mb or options.plugin_file:
        return options
    n_workers = workers_within(options.mem_mb, 1024 * step_gb)
    n_threads = threads_per_step(options, min(n_workflows, n_workers))
    nprocs = min(options.n_threads, n_workers * n_threads)
    return replace(options, nprocs=nprocs, omp_nthreads=n_threads)


def threads_per_step(options: ExecutionOptions, n_workflows: int) -> int:
    if options.plugin_file:
        return options.omp_nthreads or 1
    shared = max(1, options.n_threads // n_workflows)
    return min(options.omp_nthreads or shared, options.n_threads)


def is_serial(options: ExecutionOptions, n_workflows: int) -> bool:
    """Whether there is room for only one step at a time, which then runs in this process."""
    return not options.plugin_file and (
        options.n_threads < 2 * threads_per_step(options, n_workflows)
    )


def make_plugin(options: ExecutionOptions, n_workflows: int, watcher: Watcher) -> Any:
    arguments: dict[str, Any] = {"status_callback": watcher}
    if is_serial(options, n_workflows):
        return plugins.LinearPlugin(arguments)
    kind, given = read_plugin_file(options) if options.plugin_file else (LocalPlugin, {})
    if kind is LocalPlugin:
        arguments |= {"n_procs": options.n_threads, "raise_insufficient": False}
        if options.mem_mb:
            arguments["memory_gb"] = options.mem_mb / 1024
    plugin = kind(plugin_args=arguments | given)
    plugin._report_crash = watcher.keep_traceback
    return plugin


def scratch_parent(settings: Settings) -> Path | None:
    """Where a temporary work folder goes. A cluster's nodes do not share the system's own."""
    options = settings.execution
    if options.plugin_file and issubclass(read_plugin_file(options)[0], SGELikeBatchManagerBase):
        settings.output_dir.mkdir(parents=True, exist_ok=True)
        return settings.output_dir
    return None


def read_plugin_file(options: ExecutionOptions) -> tuple[type, dict[str, Any]]:
    ours = {"MultiProc": LocalPlugin, "SLURM": SlurmPlugin}
    try:
        content = yaml.safe_load(read_text(str(options.plugin_file)))
        name, arguments = content["plugin"], dict(content.get("plugin_args") or {})
        kind = ours.get(name) or getattr(plugins, f"{name}Plugin")
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{options.plugin_file}: it must be YAML with `plugin`, the name of a Nipype plugin "
            "such as SLURM, and optionally `plugin_args`."
        ) from error
    if issubclass(kind, GraphPluginBase):
        raise UsageError(
            f"{options.plugin_file}: {name} does not wait for its jobs, and neurofoci needs one "
            "stage's results to plan the next. Name a plugin that waits, such as SLURM."
        )
    return kind, arguments
