"""The files of deviations. docs/deviations.md says what each holds."""

from bids_app.inputs.names import as_label, build_name
from bids_app.inputs.scan import Scan
from neurofoci.cohort.acquisition.steps import tracer_of
from neurofoci.tracers import UNNAMED

# After the stem of a set of norms, in group/.
NORMS, NORMS_SIDECAR = "norms.npz", "norms.json"
PEOPLE, GROUP_METRICS = "participants.tsv", "metrics.json"
# After the stem of one scan's assessment. The maps have a space between the two.
METRICS, REGIONS = "desc-deviation_metrics.json", "desc-deviation_regions.tsv"
STATMAP, MASK = "desc-deviation_statmap.nii.gz", "desc-deviation_mask.nii.gz"
UNDERLAY = "desc-underlay_T1w.nii.gz"
T1W_SPACE = "T1w"
_FOLDERS = ("anat", "dwi", "func", "perf", "pet")


def group_stem(controls: str, modality: str, label: str | None) -> str:
    stem = f"group/controls-{as_label(controls)}_mod-{modality}"
    return f"{stem}_label-{label}" if label else stem


def assessment_stem(scan: Scan) -> str:
    """A person has one assessment for each session, kind of map and tracer."""
    entities = {name: scan.entities.get(name) for name in ("sub", "ses", "trc")}
    if scan.kind.has_tracer and not entities["trc"] and tracer_of(scan) not in (UNNAMED, "FDG"):
        entities["trc"] = as_label(tracer_of(scan))
    own_folder = scan.path.parent.name if scan.path.parent.name in _FOLDERS else "anat"
    return build_name(scan.kind.datatype or own_folder, entities | {"mod": scan.modality})


def in_space(stem: object, space: str, ending: str) -> str:
    return f"{stem}_space-{space}_{ending}"
