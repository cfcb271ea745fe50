"""Deciding a published run again with a reader's verdicts, without a new ICA."""

from nipype.pipeline.engine import Node, Workflow

from bids_app.inputs.scan import Scan
from bids_app.jobs import Job
from bids_app.results.reader_labels import Relabelling
from bids_app.results.sources import recorded_atlas
from bids_app.workflows.focus import VERDICTS, connect_by_name, job_name, outputs_of
from bids_app.workflows.memory import focus_gb
from nipype_interfaces.focus_components import ClassifyComponents
from nipype_interfaces.focus_preparation import Denoise


def relabel_job(scan: Scan, relabelling: Relabelling) -> Job:
    result = relabelling.result
    saved = {
        "mask_file": str(result.path("desc-ica_mask.nii.gz")),
        "mixing_file": str(result.path("desc-ica_mixing.tsv")),
        "decomposition_file": str(result.path("desc-ica_decomposition.json")),
    }
    step = ClassifyComponents(
        features_file=str(result.path("desc-ica_metrics.tsv")),
        components_file=str(result.path("desc-ica_components.nii.gz")),
        model_file=str(result.path("desc-focus_model.json")),
        space=scan.space,
        overrides=relabelling.overrides,
        **saved,
    )
    if atlas := recorded_atlas(result):
        step.inputs.atlas_file = atlas
    classify, workflow = Node(step, "classify", mem_gb=0.5), Workflow("relabel_wf")
    denoise = Node(Denoise(in_file=str(scan.path), **saved), "denoise", mem_gb=focus_gb(scan))
    connect_by_name(workflow, [(classify, denoise, "metrics_file")])
    return Job(job_name(scan, "relabel"), workflow, outputs_of(workflow, scan.stem(), VERDICTS))
