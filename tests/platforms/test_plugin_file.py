import pytest
from nipype.interfaces.utility import Merge
from nipype.pipeline.engine import Node, Workflow

from bids_app.cli.main import main
from bids_app.engine.slurm import SlurmPlugin
from tests.platforms.running import CONTRAST, PATH, results
from tests.trees import write


def with_plugin(cohort, folder, text):
    plugin = write(folder / "plugin.yml", text)
    return main([str(cohort), str(folder / "out"), "group", *CONTRAST, f"--use-plugin={plugin}"])


def test_a_named_plugin_gives_the_same_results(cohort, local_regions, tmp_path):
    assert with_plugin(cohort, tmp_path, "plugin: Linear") == 0
    assert results(tmp_path / "out") == results(local_regions)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("plugin: Slurp", 64, "name of a Nipype plugin"),
        ("[SLURM", 64, "must be YAML"),
        ("plugin: SLURM\nplugin_args: -p short", 64, "must be YAML"),
        ("plugin: SLURMGraph", 64, "does not wait"),
        ("plugin: SLURM", 66, "singularity/submit.sh"),
    ],
)
def test_a_plugin_that_cannot_work_is_refused(
    cohort, tmp_path, monkeypatch, capsys, text, code, message
):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert with_plugin(cohort, tmp_path, text) == code
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))


def test_slurm_is_asked_for_the_steps_needs_and_may_fail_for_a_moment(tmp_path, monkeypatch):
    """With stand-ins that each fail once. The job itself runs only when squeue answers again."""
    fail_once = 'cd "${0%/*}"; [ -e "$0.failed" ] || { touch "$0.failed"; exit 1; }'
    scripts = {"sbatch": "printf '%s\\n' \"$@\" > asked; echo 7", "squeue": 'sh "$(tail -1 asked)"'}
    for name, script in scripts.items():
        write(tmp_path / name, f"#!/bin/sh\n{fail_once}\n{script}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{PATH}")
    workflow = Workflow("wf", base_dir=str(tmp_path / "my work"))
    step = Node(Merge(1), "step", mem_gb=2, n_procs=3)
    step.inputs.in1 = [5]
    workflow.add_nodes([step])
    workflow.config["execution"]["poll_sleep_duration"] = 0.1
    arguments = {"sbatch_args": "--comment 'a b'", "retry_timeout": 0, "job_finished_timeout": 1}
    (node,) = workflow.run(SlurmPlugin(plugin_args=arguments))
    assert node.result.outputs.out == [5]
    asked = (tmp_path / "asked").read_text().splitlines()
    assert asked[-5:-1] == ["--cpus-per-task=3", "--mem=3072M", "--comment", "a b"]
