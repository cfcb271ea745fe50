"""The masks, confounds, anatomy and transform that go with a scan."""

from dataclasses import replace
from pathlib import Path

from bids_app.inputs.dataset import Dataset
from bids_app.inputs.names import NIFTI, natural_order, read_entities
from bids_app.inputs.scan import Scan


def with_companions(scan: Scan, dataset: Dataset, t1ws: list[Scan]) -> Scan:
    """`dataset` is the scan's own, and `t1ws` are the person's T1w images in it."""
    folder, t1w = scan.path.parent, _anatomy(scan, t1ws)
    if scan.space is None:
        anatomy = t1w or (scan if scan.kind.datatype == "anat" else None)
        lesion = _lesion(anatomy, dataset) if anatomy else None
        return replace(scan, t1w=t1w and replace(t1w, lesion=lesion), lesion=lesion)
    masks = dataset.matching(folder, f"_mask{NIFTI}", scan.entities | {"desc": "brain"})
    masks = [path for path in masks if read_entities(path.name).get("space") == scan.space]
    confounds = dataset.matching(
        folder, r"_(timeseries|regressors)\.tsv$", scan.entities | {"desc": "confounds"}
    )
    to_t1w = t1w and dataset.matching(
        t1w.path.parent,
        rf"_from-{scan.space}_.*_xfm\.h5$",
        t1w.entities | {"from": scan.space, "to": "T1w", "mode": "image"},
    )
    return replace(
        scan,
        mask=_last(masks),
        confounds=_last(confounds) if scan.modality == "bold" else None,
        t1w=t1w,
        to_t1w=_last(to_t1w or []),
    )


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
    return _last(dataset.matching(t1w.path.parent, f"lesion_(roi|mask){NIFTI}", entities))


def _last(paths: list[Path]) -> Path | None:
    return paths[-1] if paths else None
