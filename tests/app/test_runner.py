"""Faults and reruns, on a workflow of one step that copies a file."""

import errno
import json
import multiprocessing
import os
import re
import resource
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import networkx
import numpy as np
import pytest
from nipype.interfaces.base import File, TraitedSpec, traits
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine import jobs, plugins, work_folders
from bids_app.engine.exits import StepError
from bids_app.engine.jobs import Job
from bids_app.engine.runner import open_runner
from bids_app.options.general import ExecutionOptions
from bids_app.options.settings import Settings
from neurofoci.errors import InputError
from nipype_interfaces.base import Step, StepInputSpec

two_cpus = pytest.mark.skipif(ExecutionOptions().n_threads < 2, reason="workers need two CPUs")


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class _Inputs(StepInputSpec):
    in_file = File(exists=True)
    suffix = traits.Str()


class _Outputs(TraitedSpec):
    out_file = File(exists=True)


class Append(Step):
    label = "appending"
    input_spec = _Inputs
    output_spec = _Outputs

    def _compute(self, folder):
        text = Path(self.inputs.in_file).read_text()
        if text == "bad":
            raise InputError("The input is bad.")
        if text == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if text == "interrupt":
            raise KeyboardInterrupt
        if text == "wait" and self.inputs.suffix == "1":  # until the other command is done
            (folder / "out.txt").write_text("wait1")
            Path(self.inputs.in_file).with_name("started").touch()
            wait_for(Path(self.inputs.in_file).with_name("finished"))
            return {"out_file": folder / "out.txt"}
        if text == "array":
            np.save(folder / "series.npy", np.zeros(10**6))
        if text == "pid":
            text = str(os.getpid())
        if text == "bug":
            raise ZeroDivisionError("oops")
        (folder / "out.txt").write_text(text + self.inputs.suffix)
        return {"out_file": folder / "out.txt"}


class Bench:
    def __init__(self, root):
        self.root, self.out = root, root / "résultats 1"

    def job(self, name, text=None, suffix="", outputs=("a", "b")):
        path = self.root / f"{name}.txt"
        if text is not None:
            path.write_text(text)
        node, workflow = Node(Append(in_file=str(path), suffix=suffix), "append"), Workflow("wf")
        workflow.add_nodes([node])
        return Job(name, workflow, {f"{name}/{key}.txt": (node, "out_file") for key in outputs})

    def run(self, *batch, nprocs=1, work_dir=None, mem_mb=None):
        execution = ExecutionOptions(nprocs=nprocs, work_dir=work_dir, mem_mb=mem_mb)
        with open_runner(Settings(self.root, self.out, "group", execution=execution)) as runner:
            runner.run(batch)
        return runner.failures

    def files(self, name):
        return {path.name: path.read_text() for path in (self.out / name).iterdir()}

    def superseded(self, name):
        """The text of the job's first file in each command's folder, in order of text."""
        return sorted(path.read_text() for path in self.out.glob(f"superseded/*/{name}/a.txt"))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize("nprocs", [1, 2])
def test_one_failure_stops_no_other_job_and_writes_nothing(bench, nprocs):
    failures = bench.run(bench.job("one", "bad"), bench.job("two", "x"), nprocs=nprocs)
    assert {name: repr(fault) for name, fault in failures.items()} == {
        "one": "InputError('The input is bad.')"
    }
    assert bench.files("two") == {"a.txt": "x", "b.txt": "x"}
    assert not (bench.out / "one").exists()
    description = json.loads((bench.out / "dataset_description.json").read_text())
    assert description["GeneratedBy"][0]["Name"] == "neurofoci"


@pytest.mark.parametrize("keep_work", [False, True])
def test_a_rerun_redoes_exactly_what_changed(bench, capsys, keep_work):
    def rerun(**changes):
        capsys.readouterr()
        bench.run(bench.job("one", **changes), work_dir=bench.root / "work" if keep_work else None)
        return "appending" in capsys.readouterr().err

    assert rerun(text="x")
    assert not rerun()
    assert rerun(suffix="!")
    assert bench.files("one") == {"a.txt": "x!", "b.txt": "x!"}
    assert rerun(text="y", suffix="!", outputs=["a"])
    assert bench.files("one") == {"a.txt": "y!"}
    (bench.out / "one" / "a.txt").unlink()
    assert rerun(suffix="!", outputs=["a"])
    assert bench.files("one") == {"a.txt": "y!"}


def test_a_full_disk_leaves_the_earlier_result_whole(bench, monkeypatch):
    bench.run(bench.job("one", "x"))
    copy = shutil.copyfile

    def fill_up(source, target, **options):
        if Path(target).name.startswith(".b.txt"):
            Path(target).write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target, **options)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fill_up)
        (fault,) = bench.run(bench.job("one", "y")).values()
    assert isinstance(fault, OSError)
    assert f"{bench.out / 'one/b.txt'} could not be read or written: No space left" in str(fault)
    assert not (bench.out / "superseded").exists()
    assert bench.files("one") == {"a.txt": "x", "b.txt": "x"}
    assert not bench.run(bench.job("one"))
    assert bench.files("one") == {"a.txt": "y", "b.txt": "y"}


@contextmanager
def files_no_larger_than(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def in_a_process(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


@pytest.mark.parametrize("nprocs", [1, 2])
@pytest.mark.parametrize(
    ("text", "n_bytes", "said"),
    [
        ("x" * 2 * 10**6, 10**6, "append/out.txt could not be .*File too large"),
        ("array", 10**6, "append/series.npy could not be .*Check the free space"),
        ("x", 300, "work.*File too large"),
    ],
    ids=["text", "by NumPy", "by Nipype"],
)
def test_a_failed_write_in_a_step_names_the_place_and_cause(bench, nprocs, text, n_bytes, said):
    both = bench.job("one", text), bench.job("two", "x")

    def command():
        with files_no_larger_than(n_bytes):
            failures = bench.run(*both, nprocs=nprocs, work_dir=bench.root / "work")
        (bench.root / "fault").write_text(repr(failures["one"]))

    in_a_process(command).join()
    assert re.match(f"OSError.*{said}", (bench.root / "fault").read_text())


@two_cpus
def test_a_killed_worker_fails_its_own_job_alone_and_names_the_step(bench):
    others = [bench.job(f"job{number}", "x") for number in (1, 3, 4, 5, 6, 7)]
    failures = bench.run(bench.job("job2", "kill"), *others, nprocs=2)
    assert list(failures) == ["job2"] and isinstance(failures["job2"], StepError)
    assert "'appending'" in str(failures["job2"])
    assert "memory" in str(failures["job2"])
    assert all(bench.files(job.name) == {"a.txt": "x", "b.txt": "x"} for job in others)


@pytest.mark.parametrize("case", ["two outputs", "locks within a node", "one output"])
def test_commands_that_share_a_work_folder_give_what_they_give_alone(bench, monkeypatch, case):
    work, other = bench.root / "work", Bench(bench.root)
    other.out = bench.out if case == "one output" else bench.root / "other"
    slow = bench.job("one", "wait", suffix="1")
    first = in_a_process(lambda: bench.run(slow, work_dir=work))
    try:
        wait_for(bench.root / "started")
        if case == "locks within a node":
            monkeypatch.setattr(work_folders, "FileLock", Mock())
        assert not other.run(other.job("one", suffix="2"), work_dir=work)
        assert other.files("one")["a.txt"] == "wait2"
    finally:
        (bench.root / "finished").touch()
        first.join()
    assert bench.files("one")["a.txt"] == "wait1"
    assert bench.superseded("one") == (["wait2"] if case == "one output" else [])


def test_a_killed_command_leaves_its_work_folder_to_the_next(bench):
    work, job = bench.root / "work", bench.job("one", "wait", suffix="1")
    first = in_a_process(lambda: bench.run(job, work_dir=work))
    wait_for(bench.root / "started")
    first.kill()
    first.join()
    assert not bench.run(bench.job("one", suffix="2"), work_dir=work)
    assert len(list(work.glob("neurofoci_wf/one_*"))) == 1


@pytest.mark.parametrize("n_moves", range(7))
def test_a_command_killed_while_files_move_is_finished_by_the_next(bench, n_moves):
    """The journal, three old files and three new ones move."""

    def run_until_killed():
        moves = iter(range(n_moves))

        def or_kill(move):
            def moved(source, target):
                if Path(target).is_relative_to(bench.out) and next(moves, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
                return move(source, target)

            return moved

        os.rename, os.replace = or_kill(os.rename), or_kill(os.replace)
        bench.run(bench.job("one", suffix="!"), work_dir=bench.root / "work")

    bench.run(bench.job("one", "x"), bench.job("two", "z"))
    (process := in_a_process(run_until_killed)).join()
    assert process.exitcode == -signal.SIGKILL
    assert not bench.run(bench.job("one", suffix="!"), bench.job("two", suffix="!"))
    assert bench.files("one") == {"a.txt": "x!", "b.txt": "x!"}
    (shelf,) = bench.out.glob("superseded/*")
    assert sorted(path.read_text() for path in shelf.glob("*/*.txt")) == ["x", "x", "z", "z"]
    assert not bench.run(bench.job("one", suffix="?"))
    assert [path.name for path in bench.out.rglob(".*")] == [".bidsignore"]


def test_inputs_are_known_by_their_content_and_not_their_time(bench):
    bench.run(bench.job("one", "x"), bench.job("two", "y"))
    first, second = bench.root / "one.txt", bench.root / "two.txt"
    times = first.stat().st_atime_ns, first.stat().st_mtime_ns
    first.write_text("y")
    os.utime(first, ns=times)
    second.write_text("y")
    written = (bench.out / "two/a.txt").stat().st_mtime_ns
    bench.run(bench.job("one"), bench.job("two"))
    assert bench.files("one")["a.txt"] == "y"
    assert (bench.out / "two/a.txt").stat().st_mtime_ns == written


def test_every_replaced_result_is_kept_and_an_equal_one_is_not(bench, capsys):
    for suffix in ("1", "2", "3"):
        bench.run(bench.job("one", "x", suffix))
    assert bench.superseded("one") == ["x1", "x2"]
    assert capsys.readouterr().err.count("The earlier results of one were moved to") == 2
    bench.run(bench.job("one", "x3", ""))  # another input, with the same result
    assert "appending" in capsys.readouterr().err and len(bench.superseded("one")) == 2
    shutil.rmtree(bench.out / "logs")
    bench.run(bench.job("one", suffix="4"))
    assert bench.superseded("one") == ["x1", "x2", "x3"]


def test_reuse_is_said_and_a_rebuilt_model_ends_it(bench, capsys, monkeypatch):
    def rerun():
        jobs._shipped_digest.cache_clear()
        bench.run(bench.job("one"), work_dir=bench.root / "work")
        return capsys.readouterr().err

    (network := bench.root / "package/focus/models/rhythm.npz").parent.mkdir(parents=True)
    network.write_text("weights")
    monkeypatch.setattr(jobs, "_PACKAGE", bench.root / "package")
    bench.job("one", "x")
    try:
        assert "Reused" not in rerun()
        assert rerun() == "Reused, since they are up to date: one.\n"
        network.write_text("rebuilt")
        assert "appending" in rerun()
        assert len(list(bench.root.glob("work/neurofoci_wf/one_*"))) == 2  # no cached step is used
    finally:
        jobs._shipped_digest.cache_clear()


def test_a_bug_leaves_its_traceback_in_a_log(bench):
    (fault,) = bench.run(bench.job("one", "bug")).values()
    assert "ZeroDivisionError: oops" in str(fault)
    assert "Traceback" not in str(fault)
    assert "in _compute" in (bench.out / "logs" / "one_crash.txt").read_text()
    assert not bench.run(bench.job("one", "x"))
    assert not (bench.out / "logs" / "one_crash.txt").exists()


def test_an_interrupt_within_a_step_stops_the_whole_run(bench):
    with pytest.raises(KeyboardInterrupt):
        bench.run(bench.job("one", "interrupt"), bench.job("two", "x"))
    assert not bench.out.exists()


@two_cpus
@pytest.mark.parametrize(("mem_mb", "has_workers"), [(420, False), (1000, True)])
def test_the_command_s_own_memory_counts_against_its_workers(bench, mem_mb, has_workers):
    """Two steps of Nipype's default 0.2 GB fit in 420 MB, but not beside the command."""
    assert not bench.run(bench.job("one", "pid"), bench.job("two", "pid"), nprocs=2, mem_mb=mem_mb)
    assert (bench.files("one")["a.txt"] != str(os.getpid())) == has_workers


def test_cores_that_have_no_memory_for_a_worker_go_to_the_other_steps(monkeypatch):
    monkeypatch.setattr("bids_app.options.general.available_cpus", lambda: 8)
    options = plugins.within_memory(ExecutionOptions(mem_mb=7000), n_workflows=20, step_gb=2)
    assert (options.n_threads, plugins.threads_per_step(options, 20)) == (6, 2)


def test_the_last_people_share_the_workers_evenly():
    """Seven chains of four equal steps on two workers take 14 turns; one by one, 16."""
    graph = networkx.DiGraph()
    for person in range(7):
        steps = [
            Mock(fullname=f"top.sub{person}.{n}", run_without_submitting=False) for n in range(4)
        ]
        networkx.add_path(graph, steps)
    order, started = plugins.turns(graph, 2), []
    while graph:
        ready = sorted((node for node in graph if not graph.in_degree(node)), key=order.get)[:2]
        started.append([node.fullname for node in ready])
        graph.remove_nodes_from(ready)
    assert len(started) == 14
    assert started[3] == ["top.sub0.3", "top.sub1.3"]  # the first are still finished first
