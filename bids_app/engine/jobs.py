"""A unit of work: a workflow, and the files under the output folder that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.publishing import fingerprint_of


@dataclass(frozen=True, eq=False)
class Job:
    """Results that are published together, and made again only when stale.

    Attributes
    ----------
    name : unique, and fit for a file name: "sub-01_task-rest_focus". The terminal shows it.
    workflow : with every input set, as plain values and paths that are the same on each run;
        they are what tells whether the job is up to date. Jobs may share one workflow. Its own
        name is free. Give nodes a true `mem_gb`; the runner sets their threads.
    outputs : for each path under the output folder, the node and output that hold the file.
        An output left undefined is skipped. The last one is published last.
    sidecars : for each path under the output folder, JSON that is known beforehand.
    outdates : patterns of other jobs' files that were made from this job's earlier ones. They
        are removed when it publishes.
    """

    name: str
    workflow: Workflow
    outputs: dict[str, tuple[Node, str]]
    sidecars: dict[str, dict[str, Any]] = field(default_factory=dict)
    outdates: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        """Changes with the version, any setting, and any input file."""
        inputs = _fixed_inputs(self.workflow)
        return fingerprint_of([inputs, list(self.outputs), self.sidecars], _files(inputs))

    def data_fingerprint(self) -> str:
        """Changes with the version and any input file, but with no setting."""
        return fingerprint_of(None, _files(_fixed_inputs(self.workflow)))


def _fixed_inputs(workflow: Workflow) -> dict[str, dict[str, Any]]:
    inputs = {}
    for name in workflow.list_node_names():
        spec = workflow.get_node(name).inputs
        values = spec.get_traitsfree()
        inputs[name] = {key: values[key] for key in values if not spec.trait(key).nohash}
    return inputs


def _files(inputs: dict[str, dict[str, Any]]) -> set[Path]:
    """The files that the inputs name, alone or by its folder."""
    paths = {Path(text) for text in _texts(inputs) if text.startswith("/")}
    paths |= {child for path in paths if path.is_dir() for child in path.iterdir()}
    paths |= {Path(f"{str(path).split('.nii')[0]}.tsv") for path in paths}  # an atlas's names
    return paths


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
