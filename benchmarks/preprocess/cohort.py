"""Raw T1w to a result: old against young in ixi-raw, and our masks against DLMUSE's labels.

    python -m benchmarks.preprocess.cohort --data DIR --out OUT

Whatever is up to date in OUT is not computed again.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.preprocess.registration import TUNED_ON, dice, grey_and_white, read_person
from bids_app.cli.main import main as neurofoci
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import SPACE
from neurofoci.tables import read_json


def measure(data: Path, out: Path, person: str) -> dict[str, float]:
    stem, (_, labels) = out / person / "anat" / person, read_person(data, person)
    grey = read_volume(f"{stem}_space-{SPACE}_label-GM_probseg.nii.gz")
    return {
        "mask Dice": dice(read_volume(f"{stem}_desc-brain_mask.nii.gz").data > 0, labels.data > 0),
        "fine score": read_json(f"{stem}_desc-registration_metrics.json")["score"],
        "coarse score": read_json(f"{stem}_desc-coarse_metrics.json")["score"],
        "grey mL": grey.data.sum() * grey.grid.voxel_volume_mm3 / 1000,
        "DLMUSE grey mL": grey_and_white(labels)[0].sum() * labels.grid.voxel_volume_mm3 / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args, passed_on = parser.parse_known_args()
    options = (
        "group --modality T1w GM --group-column age_group --contrast old:young --covariates sex"
    )
    neurofoci([str(args.data / "ixi-raw"), str(args.out), *options.split(), *passed_on])
    people = sorted(path.name for path in (args.data / "ixi-raw").glob("sub-*"))
    table = pd.DataFrame([measure(args.data, args.out, person) for person in people], people)
    held_out = table.drop(list(TUNED_ON))
    print(f"The {len(held_out)} people whom nothing was tuned on:")
    print(held_out.agg(["mean", "min", "max"]).round(3))
    print(f"Grey volumes: r = {held_out['grey mL'].corr(held_out['DLMUSE grey mL']):.3f}")


if __name__ == "__main__":
    main()
