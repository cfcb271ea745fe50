"""The job that puts a run's published focus map on the person's own T1w."""

from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.jobs import Job
from bids_app.focus import files
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.files import Sidecar, step_job
from bids_app.preprocess.memory import onto_anatomy_gb
from nipype_interfaces.preprocess_anatomy import OntoAnatomy

_HDF5_SIGNATURE = b"\x89HDF"


def native_focus_job(scan: Scan, settings: Settings) -> Job | None:
    """For a template-space run whose focus is published; None without a T1w and a transform."""
    source, target = scan.stem(space=scan.space), scan.stem(space="T1w", res=None, cohort=None)
    statmap, mask = f"{source}_{files.FOCUS_MAP}", f"{source}_{files.FOCUS_MASK}"
    if not (scan.t1w and scan.to_t1w and (settings.output_dir / statmap).exists()):
        return None
    if not (_is_hdf5(scan.to_t1w) and scan.t1w.path.exists()):
        terminal.note(
            f"{scan.path.name}: no focus map on the T1w, since {scan.to_t1w} or {scan.t1w.path} "
            "is not there in full. In a DataLad clone, use `datalad get`."
        )
        return None
    sidecar = {"Description": "The focus on the person's T1w.", "SpatialReference": scan.t1w.uri}
    outputs: dict[str, tuple[str, Sidecar]] = {
        "statmap_file": (f"{target}_{files.FOCUS_MAP}", sidecar),
        "mask_file": (f"{target}_{files.FOCUS_MASK}", sidecar | {"Type": "ROI"}),
    }
    if not scan.t1w.path.is_relative_to(settings.output_dir):  # reports read nothing outside
        copy = sidecar | {"Description": "The T1w, to draw on.", "SkullStripped": False}
        outputs["underlay_file"] = (f"{target}_{files.UNDERLAY}", copy)
    step = OntoAnatomy(
        with_underlay="underlay_file" in outputs,
        statmap_file=str(settings.output_dir / statmap),
        mask_file=str(settings.output_dir / mask),
        t1w_file=str(scan.t1w.path),
        to_t1w_file=str(scan.to_t1w),
    )
    sources = [f"bids::{statmap}", f"bids::{mask}"]
    return step_job(scan, "native", step, onto_anatomy_gb(scan.t1w), outputs, sources)


def _is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE
