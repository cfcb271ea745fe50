"""A deficit planted in simulated dynamic PET on real anatomies, from raw files to the result.

    python -m benchmarks.preprocess.pet --data DIR --work WORK

Every other person of each age group loses a fifth of the uptake in the left angular and
supramarginal gyri, as DLMUSE labelled them on that person's own T1w. They also get less tracer.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from benchmarks.preprocess.dynamic_pet import fdg_uptake, simulate_pet
from benchmarks.preprocess.registration import TUNED_ON, grey_and_white, read_person
from bids_app.cli.main import main as neurofoci
from neurofoci.confounds import MOTION_COLUMNS
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume, write_frames
from neurofoci.imaging.template import SPACE
from neurofoci.preprocess.registration import itk
from neurofoci.preprocess.registration.morphology import dilate, foreground
from neurofoci.progress import track
from neurofoci.tables import read_json, write_json, write_table

PLANTED_LABELS, DEFICIT = (107, 195), 0.2
STARTS_S, DURATIONS_S = [0, 300, 1800, 2100, 2400, 3000], [300, 1500, 300, 300, 600, 600]


def write_person(data: Path, root: Path, person: str, is_patient: bool, seed: int) -> None:
    rng, (t1w, labels) = np.random.default_rng(seed), read_person(data, person)
    uptake = fdg_uptake(*grey_and_white(labels), foreground(t1w))
    uptake *= 1 - DEFICIT * is_patient * np.isin(labels.data, PLANTED_LABELS)
    dose = rng.uniform(0.6, 1.4) * (0.7 if is_patient else 1)
    pet = simulate_pet(Volume(uptake, t1w.grid), STARTS_S, DURATIONS_S, rng, dose)
    anatomy = Path(person, "anat", f"{person}_T1w.nii.gz")
    (root / anatomy).parent.mkdir(parents=True)
    shutil.copyfile(data / "ixi-raw" / anatomy, root / anatomy)
    stem = root / person / "pet" / f"{person}_trc-FDG_pet"
    stem.parent.mkdir()
    write_frames(f"{stem}.nii.gz", pet.frames, pet.grid, len(pet.frames))
    sidecar = {"FrameTimesStart": STARTS_S, "FrameDuration": DURATIONS_S, "Units": "Bq/mL"}
    write_json(f"{stem}.json", sidecar | {"TracerName": "FDG", "TruePositions": pet.positions})


def write_dataset(data: Path, root: Path) -> None:
    table = pd.read_csv(data / "ixi-raw" / "participants.tsv", sep="\t")
    table = table[~table.participant_id.isin(TUNED_ON)].sort_values(["age_group", "sex", "age"])
    table["group"] = np.resize(["patient", "control"], len(table))
    for seed, row in enumerate(track(list(table.itertuples()), "simulating")):
        write_person(data, root, row.participant_id, row.group == "patient", seed)
    write_table(root / "participants.tsv", table)
    write_json(
        root / "dataset_description.json", {"Name": "Simulated PET", "BIDSVersion": "1.10.0"}
    )


def alignment_error_mm(data: Path, root: Path, out: Path, person: str) -> float:
    """The mean distance, over the brain, from where the reference frame truly was."""
    name = f"{person}/pet/{person}_trc-FDG"
    motion = pd.read_csv(out / f"{name}_desc-confounds_timeseries.tsv", sep="\t", index_col="frame")
    reference = motion[list(MOTION_COLUMNS)].abs().sum(axis=1).idxmin() - 1
    true = np.array(read_json(root / f"{name}_pet.json")["TruePositions"][reference])
    found = itk.read_transform(out / f"{name}_from-petref_to-T1w_mode-image_xfm.txt")
    _, labels = read_person(data, person)
    brain = labels.data > 0
    expected = apply_affine(true, labels.grid.coordinates_mm(brain))
    return float(
        np.linalg.norm(itk.mapped_points(found, labels.grid)[brain] - expected, axis=1).mean()
    )


def planted_share(data: Path, out: Path, people: list[str], like: Volume) -> Array:
    """In what share of people each template voxel belongs to the planted gyri."""
    warped = []
    for person in people:
        _, labels = read_person(data, person)
        path = out / person / "anat" / f"{person}_from-T1w_to-{SPACE}_mode-image_xfm.h5"
        gyri = Volume(np.isin(labels.data, PLANTED_LABELS), labels.grid)
        warped.append(itk.pull(gyri, itk.read_transform(path), like.grid))
    return np.mean(warped, axis=0)


def describe_findings(data: Path, out: Path, anatomies: Path, people: list[str]) -> str:
    stable = read_volume(out / "group/contrast-patientvscontrol_mod-pet_desc-stable_mask.nii.gz")
    found, planted = stable.data > 0, planted_share(data, anatomies, people, stable) > 0.5
    near = dilate(planted, stable.grid, 6)
    return (
        f"{found.sum()} stable voxels: {(found & planted).sum()} in the planted gyri, which have "
        f"{planted.sum()}, and {(found & ~near).sum()} more than 6 mm from them"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    args, passed_on = parser.parse_known_args()
    root, out, direct = (args.work / name for name in ("raw", "out", "out-without-t1w"))
    if not root.exists():
        write_dataset(args.data, root)
    people = sorted(path.name for path in root.glob("sub-*"))
    options = ["group", "--modality", "pet", "--contrast", "patient:control", *passed_on]
    neurofoci([str(root), str(out), *options])
    errors = [alignment_error_mm(args.data, root, out, person) for person in people]
    print(f"PET to T1w: mean error {np.mean(errors):.2f} mm, worst person {max(errors):.2f} mm")
    print(describe_findings(args.data, out, out, people))
    no_t1w = args.work / "no-t1w.json"
    write_json(no_t1w, {"t1w": {"acquisition": "none"}})
    neurofoci([str(root), str(direct), *options, "--bids-filter-file", str(no_t1w)])
    print(f"Without the T1w: {describe_findings(args.data, direct, out, people)}")


if __name__ == "__main__":
    main()
