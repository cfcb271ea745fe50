"""The masks, confounds, anatomy, transform and raw sidecar that go with a scan."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bids_app.inputs.dataset import Dataset
from bids_app.inputs.names import natural_order
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import NIFTI
from neurofoci.preprocess.pet.frame_times import DURATION_FIELDS, OF_EACH_FRAME

_HDF5_SIGNATURE = b"\x89HDF"


def with_companions(scan: Scan, dataset: Dataset, t1ws: list[Scan]) -> Scan:
    """`dataset` is the scan's own, and `t1ws` are the person's T1w images in it."""
    folder, t1w = scan.path.parent, _anatomy(scan, t1ws)
    if scan.space is None:
        anatomy = t1w or (scan if scan.kind.datatype == "anat" else None)
        lesion = _lesion(anatomy, dataset) if anatomy else None
        return replace(scan, t1w=t1w and replace(t1w, lesion=lesion), lesion=lesion)
    confounds = dataset.companions.matching(
        folder, r"_(timeseries|regressors)\.tsv$", scan.entities | {"desc": "confounds"}
    )
    return replace(
        scan,
        mask=dataset.companions.brain_mask(scan.path),
        confounds=_last(confounds) if scan.modality == "bold" else None,
        t1w=t1w,
        to_t1w=_transform(scan, t1w, dataset) if t1w else None,
    )


def with_raw_sidecar(scan: Scan, dataset: Dataset) -> Scan:
    """A preprocessed PET scan of `dataset`, with what only its raw scan's sidecar says.

    PETPrep, for one, passes on neither the tracer nor the time of the injection.
    """
    if not (scan.space and scan.kind.has_tracer):
        return scan
    name = scan.path.relative_to(dataset.root)
    sidecars = (source.metadata(source.root / name) for source in dataset.raw_datasets)
    raw = next(filter(None, sidecars), {})
    # The derivative may have other frames and units than the raw scan.
    has_times = any(key in scan.metadata for key in DURATION_FIELDS)
    not_inherited = {"Units", *(OF_EACH_FRAME if has_times else ())}
    inherited = {key: value for key, value in raw.items() if key not in not_inherited}
    unknown: dict[str, Any] = {"InjectionStart": "n/a"} if dataset.is_by("petprep") else {}
    return replace(scan, metadata=unknown | inherited | scan.metadata)


def transform_to_t1w(scan: Scan) -> Path | None:
    """None also where a DataLad clone lacks its content."""
    if not (scan.to_t1w and scan.to_t1w.is_file()):
        return None
    with scan.to_t1w.open("rb") as file:
        return scan.to_t1w if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else None


def _transform(scan: Scan, t1w: Scan, dataset: Dataset) -> Path | None:
    """fMRIPrep writes a template's cohort into the transform's name: from-MNIPediatricAsym+2."""
    space, cohort = str(scan.space), scan.entities.get("cohort")
    found = []
    for source in [space, f"{space}+{cohort}"] if cohort else [space]:
        entities = t1w.entities | {"from": source, "to": "T1w", "mode": "image"}
        found += dataset.companions.matching(t1w.path.parent, r"_from-.*_xfm\.h5$", entities)
    return _last(found)


def _anatomy(scan: Scan, t1ws: list[Scan]) -> Scan | None:
    """The T1w from the scan's own session, or else the person's first."""
    candidates = [
        t1w
        for t1w in t1ws
        if "space" not in t1w.entities
        and t1w.entities.get("desc") == ("preproc" if scan.space else None)
    ]
    return min(
        candidates,
        default=None,
        key=lambda t1w: (
            t1w.entities.get("ses") != scan.entities.get("ses"),
            "ce" in t1w.entities,
            natural_order(t1w.path.name),
        ),
    )


def _lesion(t1w: Scan, dataset: Dataset) -> Path | None:
    entities = t1w.entities | {"label": "lesion"}
    return _last(
        dataset.companions.matching(t1w.path.parent, f"lesion_(roi|mask){NIFTI}", entities)
    )


def _last(paths: list[Path]) -> Path | None:
    return paths[-1] if paths else None
