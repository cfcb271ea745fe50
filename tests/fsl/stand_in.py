"""Stand-ins for `melodic` and `fix`: they check how they are called, and fail on request.

They test our wrappers, not FSL. STAND_IN_FAULT names a failure; STAND_IN_FIX=1.06 the older FIX.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

FAULT = os.environ.get("STAND_IN_FAULT", "")
EXTENSION = ".RData" if os.environ.get("STAND_IN_FIX") == "1.06" else ".pyfix_model"
FIX_FILES = """filtered_func_data.nii.gz mask.nii.gz mean_func.nii.gz reg/highres.nii.gz
reg/example_func.nii.gz reg/standard.nii.gz
reg/highres2example_func.mat mc/prefiltered_func_data_mcf.par
filtered_func_data.ica/melodic_IC.nii.gz filtered_func_data.ica/melodic_mix
filtered_func_data.ica/melodic_FTmix"""


def melodic(arguments):
    if arguments == ["--version"]:
        return print("MELODIC Version 3.15")
    given = re.fullmatch(
        r"-i (\S+) -o (\S+) -m (\S+) --nobet --tr=(\S+) --seed=(\d+) "
        r"--no_mm(?: -d (\d+))?",
        " ".join(arguments),
    )
    series, out, mask, tr, seed, order = given.groups()
    if FAULT == "melodic silent":
        return print("No convergence after 500 steps")
    if FAULT == "melodic exit":
        sys.exit("Segmentation fault")
    from sklearn.decomposition import FastICA

    image, inside = nib.load(series), nib.load(mask).get_fdata() > 0
    assert image.header.get_zooms()[3] == float(tr)
    data = image.get_fdata()[inside]
    assert np.isfinite(data).all() and (data.mean(axis=1) > 0).all()
    data = (data - data.mean(axis=1, keepdims=True)) / np.diff(data).std(axis=1, keepdims=True)
    ica = FastICA(
        int(order or 30) - 2 * (FAULT == "melodic restart"), random_state=int(seed), tol=1e-2
    )
    maps = np.zeros((*inside.shape, ica.n_components), np.float32)
    maps[inside] = ica.fit_transform(data)
    mixing = {"melodic nan": ica.mixing_ * np.nan, "melodic short": ica.mixing_[1:]}
    Path(out).mkdir()
    if FAULT == "melodic restart":
        Path(out, "log.txt").write_text("Starting ICA\n  No convergence after 500 steps\n")
    nib.Nifti1Image(maps.squeeze(), image.affine).to_filename(f"{out}/melodic_IC.nii.gz")
    np.savetxt(f"{out}/melodic_mix", mixing.get(FAULT, ica.mixing_))
    np.savetxt(f"{out}/melodic_FTmix", np.abs(np.fft.rfft(ica.mixing_, axis=0))[1:] ** 2)


def fix(arguments):
    mode, *rest = arguments
    if mode == "-h":
        old = "Usage: fix <mel.ica> <training.RData> <thresh>\nFIX version 1.06"
        return print(
            old if EXTENSION == ".RData" else "pyfix 0.8.1\nThreshold 20. Models: Standard"
        )
    if f"fix {mode} silent" == FAULT:
        return print("No valid labelling file specified")
    if f"fix {mode} exit" == FAULT:
        sys.exit("Missing features")
    {"-f": extract, "-c": classify, "-a": clean, "-t": train}[mode](*rest)


def extract(folder):
    assert all(Path(folder, name).is_file() for name in FIX_FILES.split())
    Path(folder, "fix").mkdir()
    maps = nib.load(f"{folder}/filtered_func_data.ica/melodic_IC.nii.gz").get_fdata()
    peaks = ",".join(f"{peak:.2f}" for peak in np.atleast_1d(maps.max(axis=(0, 1, 2))))
    Path(folder, "fix/features.csv").write_text(peaks)
    if log := os.environ.get("STAND_IN_FEATURES"):
        with Path(log).open("a") as file:
            print(peaks, file=file)


def classify(folder, model, threshold):
    assert Path(folder, "fix/features.csv").is_file()
    assert model == "Standard" or (model.endswith(EXTENSION) and Path(model).is_file())
    count = np.loadtxt(f"{folder}/filtered_func_data.ica/melodic_mix", ndmin=2).shape[1]
    noise = list(range(1, count + 1)) if FAULT == "all noise" else [1, 2]
    count += FAULT == "another run"
    tags = ["Noise, True, 0.1" if n in noise else "Signal, False, 0.9" for n in range(1, count + 1)]
    rows = ["filtered_func_data.ica", *(f"{n}, {tag}" for n, tag in enumerate(tags, 1)), str(noise)]
    Path(folder, f"fix4melview_{Path(model).stem}_thr{int(threshold)}.txt").write_text(
        "\n".join(rows)
    )


def clean(labels):
    folder = Path(labels).parent
    assert Path(labels).is_file()
    shutil.copy(folder / "filtered_func_data.nii.gz", folder / "filtered_func_data_clean.nii.gz")


def train(stem, *folders):
    folders = [Path(folder) for folder in folders if folder != "-l"]
    assert all((folder / "fix/features.csv").is_file() for folder in folders)
    lists = [(path / "hand_labels_noise.txt").read_text().splitlines()[-1] for path in folders]
    Path(stem + EXTENSION).write_text("\n".join(lists))


if __name__ == "__main__":
    program, *arguments = sys.argv[1:]
    assert not re.search("[ ,]|^/", "\n".join(arguments), re.MULTILINE), (
        "a path that FSL would split"
    )
    assert os.environ["FSLOUTPUTTYPE"] == "NIFTI_GZ"
    {"melodic": melodic, "fix": fix}[program](arguments)
