"""Nipype's SLURM plugin, asking for each step's own threads and memory.

Nipype reads the exit status of neither sbatch nor squeue, so both are called here.
"""

import math
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node
from nipype.pipeline.plugins import SLURMPlugin

from bids_app.engine import terminal
from neurofoci.errors import MissingInputError, UsageError

# SLURM kills a job that passes its request, and a step's estimate may leave out the interpreter.
MEMORY_FACTOR = 1.25
INTERPRETER_GB = 0.5
# How long a finished job's files may take to show on a network file system.
RESULT_WAIT_S = 60
_QUEUE_LIFE_S = 1.0


class SlurmPlugin(SLURMPlugin):
    """Takes Nipype's `plugin_args`, and `job_finished_timeout` too."""

    def run(self, graph: Any, config: dict[str, Any], updatehash: bool = False) -> None:
        if not (shutil.which("sbatch") and shutil.which("squeue")):
            raise MissingInputError(
                "The SLURM plugin needs sbatch and squeue, which are not on the PATH. Run it from "
                "a pip install on the cluster; with the image, use singularity/submit.sh instead."
            )
        wait_s = self.plugin_args.get("job_finished_timeout", RESULT_WAIT_S)
        config["execution"]["job_finished_timeout"] = wait_s
        self._queue: set[str] = set()
        self._queue_read_at = -math.inf
        try:
            super().run(graph, config, updatehash)
        finally:
            if self._queue:
                _call("scancel", *self._queue)

    def _submit_batchtask(self, scriptfile: str, node: Node) -> int:
        # Were the job cancelled before it starts, an earlier run's result would pass for its own.
        for result in Path(node.output_dir()).glob("result_*.pklz"):
            result.unlink()
        log = Path(scriptfile).with_name("slurm-%j.out")
        resources = self._resources(node)
        command = ["sbatch", "--parsable", f"--job-name=neurofoci.{node.name}", f"--output={log}"]
        command += [*resources, *shlex.split(self._sbatch_args or ""), scriptfile]
        for attempt in range(self._max_tries + 1):
            time.sleep(self._retry_timeout if attempt else 0)
            if (answer := _call(*command)).returncode == 0:
                job_id = answer.stdout.splitlines()[-1].split(";")[0]
                self._queue.add(job_id)
                self._pending[int(job_id)] = node.output_dir()
                return int(job_id)
        raise UsageError(
            f"SLURM refused the step {node.name}, which needs {' '.join(resources)}: "
            f"{' '.join(answer.stderr.split())}. Check sbatch_args and max_jobs in the plugin file."
        )

    def _resources(self, node: Node) -> list[str]:
        """Memory is left to the user where they ask for it: SLURM takes only one such request."""
        threads = f"--cpus-per-task={node.n_procs}"
        if "--mem" in f"{self._sbatch_args} {self._template}":
            return [threads]
        memory_gb = node.mem_gb * MEMORY_FACTOR + INTERPRETER_GB
        return [threads, f"--mem={math.ceil(memory_gb * 1024)}M"]

    def _is_pending(self, taskid: int) -> bool:
        """One squeue serves all jobs. While the controller is silent, none counts as finished."""
        if time.monotonic() - self._queue_read_at > _QUEUE_LIFE_S:
            answer = _call("squeue", "--all", "--noheader", "--format=%i", f"--user={os.getuid()}")
            self._queue_read_at = time.monotonic()
            if answer.returncode == 0:
                self._queue &= set(answer.stdout.split())
            else:
                terminal.note(f"Waiting for SLURM: {answer.stderr.strip()}")
        return str(taskid) in self._queue


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)
