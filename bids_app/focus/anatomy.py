"""What a template-space run can use of the person's T1w: its tissues, and the way onto it."""

from pathlib import Path

from bids_app.inputs.companions import transform_to_t1w as transform_to_t1w
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import read_entities


def tissue_files(scan: Scan) -> list[Path]:
    """In the run's space: maps of grey and white matter as fMRIPrep's, or else our warped T1w."""
    if not scan.t1w:
        return []
    folder = scan.t1w.path.parent
    stem = f"{scan.t1w.path.name.split('_desc-')[0]}_space-{scan.space}"
    for grey in sorted(folder.glob(f"{stem}_*label-GM_probseg.nii*")):
        white = grey.with_name(grey.name.replace("label-GM", "label-WM"))
        is_of_cohort = read_entities(grey.name).get("cohort") == scan.entities.get("cohort")
        if is_of_cohort and grey.is_file() and white.is_file():
            return [grey, white]
    warped = folder / f"{stem}_desc-fine_T1w.nii.gz"
    return [warped] if warped.is_file() else []
