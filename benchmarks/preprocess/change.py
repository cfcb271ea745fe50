"""Change between two sessions: one shared warp against two separate ones.

    python -m benchmarks.preprocess.change --data DIR --work WORK

Each real T1w is scanned again three times, in simulation: at baseline, with no change, and after
the left hippocampus and amygdala have shrunk.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp

from benchmarks.preprocess.atrophy import scanned_again, with_local_loss
from benchmarks.preprocess.registration import GRID, held_out_people, read_person
from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan
from bids_app.engine.runner import open_runner
from bids_app.inputs.scan import Scan
from bids_app.preprocess.stage import preprocess, preprocess_pairs
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_mask
from neurofoci.preprocess.anat.normalisation import normalise
from neurofoci.preprocess.registration import itk
from neurofoci.preprocess.registration.morphology import dilate
from neurofoci.tables import write_json

PLANTED_LABELS, LOSS, FWHM_MM = (32, 48), 0.1, 8


def write_sessions(data: Path, root: Path, person: str, seed: int) -> None:
    rng, (t1w, labels) = np.random.default_rng(seed), read_person(data, person)
    later = with_local_loss(t1w, np.isin(labels.data, PLANTED_LABELS), LOSS)
    for session, head in {"base": t1w, "same": t1w, "loss": later}.items():
        folder = root / person / f"ses-{session}" / "anat"
        folder.mkdir(parents=True)
        image = scanned_again(head, rng).data
        write_volume(folder / f"{person}_ses-{session}_T1w.nii.gz", image, t1w.grid)
    write_json(root / "dataset_description.json", {"Name": "Change", "BIDSVersion": "1.10.0"})


def planted_region(data: Path, people: list[str]) -> Array:
    """Where the planted structures lie on the template, in most of these people."""
    shares = []
    for person in people:
        t1w, labels = read_person(data, person)
        planted = Volume(np.isin(labels.data, PLANTED_LABELS), t1w.grid)
        shares.append(itk.pull(planted, normalise(t1w).person.transform, GRID))
    return np.mean(shares, axis=0) > 0.5


def changes(pairs: list[tuple[Scan, Scan]], ready: dict[Scan, Scan]) -> Array:
    return np.array(
        [read_volume(ready[b].path).data - read_volume(ready[a].path).data for a, b in pairs]
    )


def describe(loss: Array, same: Array, region: Array) -> dict[str, float]:
    """From each person's map of change with the planted loss, and without."""
    brain, near = template_mask(GRID), dilate(region, GRID, 4)
    lost_ml, null_ml = (
        maps[:, near].sum(1) * GRID.voxel_volume_mm3 / 1000 for maps in (loss, same)
    )
    loss, same = (np.array([smooth(m, GRID, FWHM_MM) for m in maps]) for maps in (loss, same))
    return {
        "sum near the region, loss": lost_ml.mean(),
        "its SD": lost_ml.std(ddof=1),
        "sum near the region, no change": null_ml.mean(),
        "its SD, no change": null_ml.std(ddof=1),
        "median t in the region": np.median(ttest_1samp(loss[:, region], 0).statistic),
        "RMS over the brain, no change": np.sqrt(np.mean(same[:, brain] ** 2)),
        "share of p < 0.05, no change": np.mean(ttest_1samp(same[:, brain], 0).pvalue < 0.05),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--every", type=int, default=3, help="take every Nth held-out person")
    args, passed_on = parser.parse_known_args()
    root, people = args.work / "raw", held_out_people(args.data)[:: args.every]
    for seed, person in enumerate(people):
        if not (root / person).exists():
            write_sessions(args.data, root, person, seed)
    options = [str(root), str(args.work / "out"), "participant", "--modality", "GM", "T1w"]
    settings = parse_settings([*options, *passed_on])
    scans = {
        (s.modality, s.participant_id, s.entities["ses"]): s for s in make_plan(settings).scans
    }
    region, columns = planted_region(args.data, people[:4]), {}
    with open_runner(settings) as runner:
        separate, _ = preprocess(scans.values(), runner)
        for modality in ("GM", "T1w"):
            both = [
                [(scans[modality, one, "base"], scans[modality, one, later]) for one in people]
                for later in ("loss", "same")
            ]
            two = [changes(pairs, separate) for pairs in both]
            one = [changes(pairs, preprocess_pairs(pairs, runner)[0]) for pairs in both]
            columns[f"{modality}, two warps"] = describe(*two, region)
            columns[f"{modality}, one warp"] = describe(*one, region)
    voxels = [np.isin(read_person(args.data, one)[1].data, PLANTED_LABELS).sum() for one in people]
    print(f"{len(people)} people. Planted: {LOSS * np.mean(voxels) * 2**3 / 1000:.2f} mL each.")
    print(pd.DataFrame(columns).round(4).to_string())


if __name__ == "__main__":
    main()
