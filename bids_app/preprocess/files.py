"""The names and sidecars of what preprocessing publishes. Reports find the files by these."""

from pathlib import PurePath
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from neurofoci.imaging.template import SPACE
from nipype_interfaces.base import Step

Sidecar = dict[str, Any] | None


def own_name(scan: Scan, desc: str, ending: str) -> str:
    """A file in the scan's own space, or in none."""
    return f"{scan.stem(desc=desc)}_{ending}"


def template_name(scan: Scan, desc: str | None, ending: str, **entities: str) -> str:
    return f"{scan.stem(space=SPACE, desc=desc, **entities)}_{ending}"


def transform_name(scan: Scan, source: str, target: str, ending: str = "xfm.h5") -> str:
    """As in fMRIPrep: the ITK transform that resamples an image of `source` into `target`."""
    return f"{scan.stem()}_from-{source}_to-{target}_mode-image_{ending}"


def metrics_name(scan: Scan, desc: str = "registration") -> str:
    return own_name(scan, desc, "metrics.json")


def sidecar_name(image_name: str) -> str:
    return image_name.removesuffix(".nii.gz") + ".json"


def mask_sidecar(description: str) -> dict[str, Any]:
    return {"Description": description, "Type": "Brain"}


def covered_sidecar() -> dict[str, Any]:
    return mask_sidecar("The template's brain, within the field of view.")


def series_files(scan: Scan, reference: str, t1w: Scan | None) -> dict[str, tuple[str, Sidecar]]:
    """The motion, transform and quality of a BOLD or PET scan, whose space is `reference`."""
    return {
        "confounds_file": (own_name(scan, "confounds", "timeseries.tsv"), None),
        "transform_file": (
            transform_name(scan, reference, "T1w" if t1w else SPACE, "xfm.txt"),
            None,
        ),
        "metrics_file": (metrics_name(scan), None),
    }


def step_job(
    scan: Scan,
    task: str,
    step: Step,
    mem_gb: float,
    files: dict[str, tuple[str, Sidecar]],
    sources: list[str],
) -> Job:
    """A job of one step. `files` has, for each of its outputs, a name under OUT and a sidecar."""
    node, workflow = Node(step, task, mem_gb=mem_gb), Workflow(f"{task}_wf")
    workflow.add_nodes([node])
    return Job(
        f"{PurePath(scan.stem()).name}_{task}",
        workflow,
        {name: (node, output) for output, (name, _) in files.items()},
        {
            sidecar_name(name): sidecar | {"Sources": [uri for uri in sources if uri]}
            for name, sidecar in files.values()
            if sidecar
        },
    )
