#!/usr/bin/env bash
# Store a small sample of everything that a release writes, from simulated data.
#
# usage: tests/release/make_sample.sh VERSION, with that release's commands first on the PATH
#
# Pages and the denoised run are left out: nothing reads them, and they are large.
set -euo pipefail
version=$1
samples=$(cd "$(dirname "$0")" && pwd)/stored
cd "$(mktemp -d)"
mkdir scores

simulate=(neurofoci-tools simulate regions --voxel-mm 8 --deficit 0.4 --modality GM pet)
session=()
if [[ $version != 0.1.0 ]]; then
    simulate+=(--follow-up)
    session=(--session-label bl)
fi
"${simulate[@]}" --groups AD=14 CN=14 --random-seed 0 cohort
"${simulate[@]}" --groups AD=2 CN=2 --random-seed 1 newcomers
neurofoci cohort regions group --modality GM pet --contrast AD:CN "${session[@]}" --nprocs 1
if [[ $version != 0.1.0 ]]; then
    analyse=(neurofoci cohort regions group --nprocs 1)
    "${analyse[@]}" --modality GM pet --contrast AD:CN --joint "${session[@]}"
    "${analyse[@]}" --modality GM --outcome score "${session[@]}"
    "${analyse[@]}" --modality GM --contrast AD:CN --change bl m24 --label change
fi
for model in regions/group/*_model.npz; do
    scores=scores/$(basename "$model" _model.npz).tsv
    if [[ $model == *change* ]]; then
        neurofoci-tools predict "$model" newcomers "$scores"
    else
        neurofoci-tools predict "$model" newcomers "$scores" "${session[@]}"
    fi
done

neurofoci-tools simulate focus site --patients 4 --controls 1 --voxel-mm 8
neurofoci site site-results participant --nprocs 1
python - <<'PYTHON'
import json
from pathlib import Path

rows = ["participant_id,component"]
for path in sorted(Path("site-results").rglob("*desc-focus_metrics.json")):
    if selected := json.loads(path.read_text())["selected"]:
        rows.append(f"{path.name[:6]},{selected}")
Path("site.csv").write_text("\n".join(rows))
PYTHON
neurofoci-tools train site-results site.json --labels site.csv --controls 05

neurofoci-tools simulate focus runs --patients 1 --controls 0 --voxel-mm 8 --random-seed 2
python - <<'PYTHON'
from pathlib import Path

import nibabel as nib
import numpy as np

(bold,) = Path("runs").rglob("*_bold.nii.gz")
(confounds,) = Path("runs").rglob("*_timeseries.tsv")
image = nib.load(bold)
coarse = np.rint(image.get_fdata()[..., :105] / 16).astype(np.uint8)
nib.Nifti1Image(coarse, image.affine).to_filename(bold)
confounds.write_text("".join(confounds.read_text().splitlines(keepends=True)[:106]))
for events in Path("runs").rglob("*_events.tsv"):
    header, *rows = events.read_text().splitlines(keepends=True)
    events.write_text("".join([header, *(row for row in rows if float(row.split()[0]) < 200)]))
PYTHON
spikes=()
[[ $version == 0.1.0 ]] || spikes=(--spikes spike)
neurofoci runs focus group --truth runs/derivatives/truth "${spikes[@]}" --nprocs 1
python - <<'PYTHON'
from pathlib import Path

import pandas as pd

(path,) = Path("focus").rglob("*desc-ica_metrics.tsv")
first = pd.read_csv(path, sep="\t").groupby("classification")["component"].first()
rows = f"component,classification\n{first['signal']},artefact\n{first['artefact']},signal\n"
Path("labels.csv").write_text(rows)
PYTHON
neurofoci-tools relabel focus labels.csv

find regions focus scores -depth \( -name figures -o -name superseded -o -name '*.html' \
    -o -name '*denoised_bold.nii.gz' \) -exec rm -r {} +
grep -rlF "$PWD" regions focus scores | xargs sed -i "s#$PWD#/study#g"
pack=(tar --create --xz --owner 0 --group 0 --sort name --file)
"${pack[@]}" "$samples/$version-regions.tar.xz" regions newcomers scores
"${pack[@]}" "$samples/$version-focus.tar.xz" runs focus site.json
