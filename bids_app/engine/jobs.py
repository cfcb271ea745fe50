"""A unit of work: a workflow, and the files under the output folder that it gives."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

import neurofoci
from bids_app.engine.publishing import fingerprint_of
from neurofoci.imaging.nifti import header_file, voxel_file

_PACKAGE = Path(neurofoci.__file__).parent
_SHIPPED_DATA = ("focus/models/*.*", "imaging/data/*.*")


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
        An output left undefined is skipped, with its sidecar. The last one is published last.
    sidecars : for each path under the output folder, JSON that is known beforehand.
    outdates : patterns of other jobs' files that were made from this job's earlier ones. They
        go with those when it publishes.
    """

    name: str
    workflow: Workflow
    outputs: dict[str, tuple[Node, str]]
    sidecars: dict[str, dict[str, Any]] = field(default_factory=dict)
    outdates: tuple[str, ...] = ()

    def fingerprint(self, roots: Mapping[str, Path] | None = None) -> str:
        """Changes with the version, the shipped models, any setting, and any input file.

        It stays the same when one of the named folders `roots` moves with its files.
        """
        inputs, roots = _fixed_inputs(self.workflow), roots or {}
        settings = _portable([inputs, list(self.outputs), self.sidecars], roots)
        files = {_portable(path, roots): path for path in _files(inputs)}
        return fingerprint_of([_shipped_digest(), settings], files)

    def data_fingerprint(self) -> str:
        """Changes with the version, the shipped models and any input file, but with no setting."""
        return fingerprint_of(_shipped_digest(), {str(path): path for path in self.input_files()})

    def input_files(self) -> set[Path]:
        return _files(_fixed_inputs(self.workflow))


@cache
def _shipped_digest() -> str:
    """Of the networks, models and atlas, which steps load without naming them as inputs."""
    paths = sorted(path for pattern in _SHIPPED_DATA for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _portable(value: Any, roots: Mapping[str, Path]) -> Any:
    """The value with each path under one of the `roots` written from the nearest, by its name."""
    if isinstance(value, dict):
        return {key: _portable(item, roots) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item, roots) for item in value]
    if not isinstance(value, str | Path):
        return value
    text = str(value)
    above = ((str(root), name) for name, root in roots.items())
    root, name = max((one for one in above if text.startswith(f"{one[0]}/")), default=("", ""))
    return f"<{name}>{text.removeprefix(root)}" if root else text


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
    paths |= {part(path) for path in paths for part in (header_file, voxel_file)}
    paths |= {Path(f"{str(path).split('.nii')[0]}.tsv") for path in paths}  # an atlas's names
    return paths


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
