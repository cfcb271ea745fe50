"""The job that puts a run's published focus map on the person's own T1w."""

from functools import partial
from pathlib import Path

from bids_app import terminal
from bids_app.inputs.scan import Scan
from bids_app.jobs import Job
from bids_app.settings import Settings
from bids_app.workflows.memory import onto_anatomy_gb
from bids_app.workflows.preprocessing_files import Sidecar, step_job
from nipype_interfaces.preprocess_anatomy import OntoAnatomy

_HDF5_SIGNATURE = b"\x89HDF"


def native_focus_job(scan: Scan, settings: Settings) -> Job | None:
    """For a template-space run whose focus is published; None without a T1w and a transform."""
    source = scan.stem(space=scan.space, desc="focus")
    target = partial(scan.stem, space="T1w", res=None, cohort=None)
    statmap, mask = f"{source}_statmap.nii.gz", f"{source}_mask.nii.gz"
    if not (scan.t1w and scan.to_t1w and (settings.output_dir / statmap).exists()):
        return None
    if not (_is_hdf5(scan.to_t1w) and scan.t1w.path.exists()):
        terminal.note(
            f"{scan.path.name}: no focus map on the T1w, since {scan.to_t1w} or {scan.t1w.path} "
            "is not there in full. In a DataLad clone, use `datalad get`."
        )
        return None
    sidecar = {"Description": "The focus on the person's T1w.", "SpatialReference": scan.t1w.uri}
    files: dict[str, tuple[str, Sidecar]] = {
        "statmap_file": (f"{target(desc='focus')}_statmap.nii.gz", sidecar),
        "mask_file": (f"{target(desc='focus')}_mask.nii.gz", sidecar | {"Type": "ROI"}),
    }
    if not scan.t1w.path.is_relative_to(settings.output_dir):  # reports read nothing outside
        copy = sidecar | {"Description": "The T1w, to draw on.", "SkullStripped": False}
        files["underlay_file"] = (f"{target(desc='underlay')}_T1w.nii.gz", copy)
    step = OntoAnatomy(
        with_underlay="underlay_file" in files,
        statmap_file=str(settings.output_dir / statmap),
        mask_file=str(settings.output_dir / mask),
        t1w_file=str(scan.t1w.path),
        to_t1w_file=str(scan.to_t1w),
    )
    sources = [f"bids::{statmap}", f"bids::{mask}"]
    return step_job(scan, "native", step, onto_anatomy_gb(scan.t1w), files, sources)


def _is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE
