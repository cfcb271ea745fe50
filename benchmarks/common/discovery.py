"""CPU seconds to find a cohort's images and read their sidecars, beside pybids doing all of it.

python -m benchmarks.common.discovery [--people N ...]
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bids import BIDSLayout

from benchmarks.common.measuring import run_function
from bids_app.cli.parser import parse_settings
from bids_app.inputs.discovery import Finder

_NAME = "sub-{0:05}/anat/sub-{0:05}_space-MNI152NLin2009cAsym_label-GM_probseg"


def write_cohort(root: Path, n_people: int) -> None:
    """Empty images, each with a sidecar, under one that all inherit."""
    description = {"Name": "x", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    description["GeneratedBy"] = [{"Name": "x"}]
    (root / "dataset_description.json").write_text(json.dumps(description))
    (root / "probseg.json").write_text(json.dumps({"Modulated": True}))
    for person in range(n_people):
        stem = root / _NAME.format(person)
        stem.parent.mkdir(parents=True)
        stem.with_suffix(".nii.gz").touch()
        stem.with_suffix(".json").write_text(json.dumps({"HeadSize": 1400}))


def by_neurofoci(root: Path) -> list[dict]:
    finder = Finder(parse_settings([str(root), "out", "group", "--modality", "GM"]))
    return [finder.with_metadata(scan).metadata for scan in finder.scans("GM")]


def by_pybids(root: Path) -> list[dict]:
    layout = BIDSLayout(root, validate=False, is_derivative=True)
    images = layout.get(suffix="probseg", label="GM", extension=".nii.gz")
    return [dict(image.get_metadata()) for image in images]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[400, 10_000])
    for n_people in parser.parse_args().people:
        with TemporaryDirectory() as name:
            write_cohort(root := Path(name), n_people)
            ours, our_sidecars = run_function(lambda: by_neurofoci(root))
            print(f"{n_people:,} people: neurofoci {ours.cpu_s:.1f} s", flush=True)
            theirs, their_sidecars = run_function(lambda: by_pybids(root))
            agree = "the same" if our_sidecars == their_sidecars else "OTHER"
            print(f"{n_people:,} people: pybids {theirs.cpu_s:.1f} s, {agree} sidecars", flush=True)


if __name__ == "__main__":
    main()
