"""A 30% loss of one hippocampus, planted in raw T1w scans and taken through our preprocessing.

    python -m benchmarks.deviations.raw_scans --data DIR --work WORK [--patients N]

Each patient is set against norms of the other 39 healthy people, with age, sex and head size. The
loss is on the right in every second one. Whatever is up to date in WORK is not computed again.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.preprocess.hippocampus import write_planted
from benchmarks.preprocess.sick_brains import HIPPOCAMPAL_LOSSES
from bids_app.cli.main import main as neurofoci
from neurofoci import Deviations
from neurofoci.imaging.template import SPACE

SIDES = "right", "left"  # the constants were chosen with the losses on the other side


def grey_matter(raw: Path, out: Path, people: list[str]) -> pd.Series:
    neurofoci([str(raw), str(out), "participant", "--modality", "GM", "--nprocs", "1"])
    paths = [out / f"{p}/anat/{p}_space-{SPACE}_label-GM_probseg.nii.gz" for p in people]
    return pd.Series(paths, people)


def small_hippocampi(
    data: Path, work: Path, n_patients: int = 40, kind: str = HIPPOCAMPAL_LOSSES[0]
) -> pd.DataFrame:
    """A row for each patient."""
    table = pd.read_csv(data / "ixi-raw/participants.tsv", sep="\t", index_col=0).sort_index()
    covariates, patients = table[["age", "sex"]], list(table.index[:n_patients])
    healthy = grey_matter(data / "ixi-raw", work / "healthy", list(table.index))
    write_planted(data, work / f"raw-{kind}", patients, kind, SIDES)
    planted, rows = grey_matter(work / f"raw-{kind}", work / kind, patients), []
    for number, person in enumerate(patients):
        deviations = Deviations().fit(list(healthy.drop(person)), covariates.drop(person))
        own = covariates.loc[[person]]
        (before,), (after,) = (
            deviations.assess([maps[person]], own) for maps in (healthy, planted)
        )
        side = SIDES[number % 2]
        region = f"{side} hippocampus"
        rows.append(
            {
                "abnormal before": before.status == "abnormal",
                "found": any(region in finding.regions for finding in after.findings),
                "other side named": any(finding.side != side for finding in after.findings),
                "inconclusive": after.status == "inconclusive",
                "percent": after.regions.set_index("region")["percent"][region],
            }
        )
    return pd.DataFrame(rows, patients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--patients", type=int, default=40)
    parser.add_argument("--kind", choices=HIPPOCAMPAL_LOSSES, default=HIPPOCAMPAL_LOSSES[0])
    args = parser.parse_args()
    table = small_hippocampi(args.data, args.work, args.patients, args.kind)
    print(table.to_string(), table.mean().round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
