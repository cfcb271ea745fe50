"""How often the checks stop a sound study, or leave a sound image out.

    python -m benchmarks.regions.false_alarms --data DIR [--cohorts N]

Every numeric column of every published table is taken as an outcome, with the default covariates.
The cohorts are real maps in random groups, and real young adults against old ones.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from bids_app.cli.parser import parse_settings
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.study.planning import Study
from bids_app.study.scans import CohortScans
from neurofoci.cohort.acquisition.given_images import describe_images, image_file, names_of
from neurofoci.cohort.building import MatrixOptions, build_cohort
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.nifti import to_image
from neurofoci.kinds import GREY_MATTER

FIRST_SEED, LEAST_VALUES = 9000, 20


def columns(table_path: Path) -> Iterator[tuple[str, str]]:
    """Each numeric column, with its refusal or its note of extreme values, if it has one."""
    root = table_path.parent
    settings = parse_settings([str(root), "out", "group", "--drop-incomplete"])
    people = People(settings)
    scans = {
        person: {"T1": Scan(root, "GM", {"sub": person[4:], "ses": "T1"})} for person in people.ids
    }
    study = Study("GM", CohortScans(scans), people, settings)
    numeric = pd.read_csv(table_path, sep="\t", encoding="utf-8-sig").select_dtypes("number")
    for name, values in numeric.items():
        if values.count() < LEAST_VALUES or values.nunique() < 3:
            continue
        try:
            notes = study.outcome(name.strip()).notes
            yield name, " ".join(note for note in notes if "extreme" in note)
        except (InputError, UsageError) as error:
            yield name, f"STOPS: {error}"


def cohort(everyone: planted.Maps, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    maps = planted.draw(everyone, rng.choice([16, 30, 60, 120]), rng)
    ages = maps.people["age"].to_numpy()
    order = ages if seed % 2 else rng.random(len(ages))
    groups = np.where(order > np.median(order), "A", "B").tolist()
    imgs = [to_image(image, maps.grid) for image in maps.images]
    visits = describe_images(imgs, GREY_MATTER, {})
    people = zip(names_of(visits), visits, groups, strict=True)
    members = tuple(Participant(name, scans, group=group) for name, scans, group in people)
    images = [[image_file(scan, None) for scan in scans] for scans in visits]
    with TemporaryDirectory() as folder:
        try:
            path, options = Path(folder, "matrix.npy"), MatrixOptions(GREY_MATTER)
            built = build_cohort(path, Sample(members, "A", "B"), images, options)
        except InputError as error:
            print(f"Cohort {seed} stops: {error}")
            return {"cohorts": 1, "stopped": 1}
    with_gaps = {person for gap in built.parts[0].gaps for person in gap.people}
    return {
        "cohorts": 1,
        "stopped": 0,
        "images": len(images),
        "left out": len(built.sample.excluded),
        "said to lack voxels": len(with_gaps),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--cohorts", type=int, default=100)
    args = parser.parse_args()
    tables = [*args.data.glob("*/participants.tsv"), *args.data.glob("participants/*/*.tsv")]
    found = [(path.parent.name, *column) for path in sorted(tables) for column in columns(path)]
    print(f"{len(found)} columns of {len({table for table, _, _ in found})} tables")
    for table, name, remark in found:
        if remark:
            print(f"{table}, {name}: {remark}")
    everyone = planted.read_ixi(args.data)
    seeds = range(FIRST_SEED, FIRST_SEED + args.cohorts)
    print(pd.DataFrame(cohort(everyone, seed) for seed in seeds).sum().to_dict())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
