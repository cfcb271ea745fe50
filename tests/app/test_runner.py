"""Faults and reruns, on a workflow of one step that copies a file."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from nipype.interfaces.base import File, TraitedSpec, traits
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.exits import StepError
from bids_app.engine.jobs import Job
from bids_app.engine.runner import open_runner
from bids_app.options.general import ExecutionOptions
from bids_app.options.settings import Settings
from neurofoci.errors import InputError
from nipype_interfaces.base import Step, StepInputSpec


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

    def run(self, *jobs, nprocs=1, work_dir=None):
        execution = ExecutionOptions(nprocs=nprocs, work_dir=work_dir)
        with open_runner(Settings(self.root, self.out, "group", execution=execution)) as runner:
            runner.run(jobs)
        return runner.failures

    def files(self, name):
        return {path.name: path.read_text() for path in (self.out / name).iterdir()}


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
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        return copy(source, target, **options)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fill_up)
        (fault,) = bench.run(bench.job("one", "y")).values()
    assert isinstance(fault, OSError)
    assert "No space left" in str(fault)
    assert bench.files("one") == {"a.txt": "x", "b.txt": "x"}
    assert not bench.run(bench.job("one"))
    assert bench.files("one") == {"a.txt": "y", "b.txt": "y"}


@pytest.mark.skipif(ExecutionOptions().n_threads < 2, reason="worker processes need two CPUs")
def test_a_killed_worker_ends_the_run_and_names_the_step(bench):
    failures = bench.run(bench.job("one", "kill"), bench.job("two", "x"), nprocs=2)
    assert isinstance(failures["one"], StepError)
    assert "'appending'" in str(failures["one"])
    assert "memory" in str(failures["one"])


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
