"""MELODIC: running it, reading its folders, and writing any decomposition as one."""

import re
from pathlib import Path

import numpy as np

from neurofoci.errors import InputError, MissingInputError
from neurofoci.focus.files import write_rows
from neurofoci.focus.maps import Components, regress
from neurofoci.focus.preparation import PreparedRun, voxel_blocks
from neurofoci.fsl.programs import Call, call, version_in
from neurofoci.imaging.grid import Array, unmask
from neurofoci.imaging.nifti import read_header, write_frames, write_volume
from neurofoci.tables import read_text

MIX = "melodic_mix"
DATA, MASK, ICA = "filtered_func_data.nii.gz", "mask.nii.gz", "filtered_func_data.ica"
INNER_FOLDERS = (ICA, "melodic.ica")  # where FEAT and ICA-AROMA keep MELODIC's output
_SEEDS = {1: 2**31 - 1}  # MELODIC 3.15 gives the same result for the seeds 0 and 1


def write_input(run: PreparedRun, folder: Path) -> None:
    """The run and its mask, as FSL's programs take them: filtered, smoothed, and with its mean."""
    mean = baseline(run)
    frames = (unmask(volume + mean, run.mask) for volume in run.series)
    write_frames(folder / DATA, frames, run.grid, len(run.series), run.tr_s)
    write_volume(folder / MASK, run.mask, run.grid)


def baseline(run: PreparedRun) -> Array:
    """Each voxel's mean. FSL takes dark voxels for background, so a demeaned run is lifted."""
    return run.mean if run.mean.min() > 0 else run.mean - run.mean.min() + 10_000


def on_melodics_scale(run: PreparedRun, mixing: Array) -> Components:
    """The maps of any time courses as MELODIC would scale them, which is what FIX expects.

    Each weight is divided by its standard error, from the voxel's residuals (Beckmann and Smith
    2004). Unlike ours, the maps are not then scaled to a common width.
    """
    blocks = voxel_blocks(run.series.shape[1])
    maps = np.hstack([regress(run.series[:, block], mixing)[1] for block in blocks])
    return Components(maps, mixing, run.mask, run.grid, run.tr_s)


def run_melodic(run: PreparedRun, folder: Path, seed: int, order: int | None) -> tuple[Array, Call]:
    """Decompose the run in an empty folder; return the time courses and the command."""
    write_input(run, folder)
    arguments = ["-i", DATA, "-o", ICA, "-m", MASK, "--nobet", f"--tr={run.tr_s:g}"]
    arguments += [f"--seed={_SEEDS.get(seed, seed)}", "--no_mm"]
    done = call("melodic", *arguments, *(["-d", str(order)] if order else []), folder=folder)
    done.require(folder / ICA / MIX, folder / ICA / "melodic_IC.nii.gz")
    try:
        mixing = read_mix(folder / ICA)
    except InputError as error:
        raise done.failure(f"exited with 0, but {str(error).split('. ')[0]}") from error
    if len(mixing) != len(run.series):
        raise done.failure(f"wrote {len(mixing)} rows in {MIX} for {len(run.series)} volumes")
    return mixing, done


def restarts(folder: Path, done: Call) -> list[str]:
    """What MELODIC said of attempts that failed, after which it goes on with fewer components."""
    log = folder / "log.txt"
    for text in (log.read_text(errors="replace") if log.exists() else "", done.output):
        if lines := re.findall(r"(?im)^.*(?:no converg|not converg|restart).*$", text):
            return [line.strip() for line in lines]
    return []


def melodic_version() -> str:
    return version_in(call("melodic", "--version").output)


def read_mix(folder: Path) -> Array:
    """The time courses of a MELODIC folder, shape (n_volumes, n_components)."""
    path = folder / MIX
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    try:
        mixing = np.array(rows, float)
    except ValueError:
        mixing = np.empty(0)
    if mixing.ndim != 2 or not np.isfinite(mixing).all() or not np.ptp(mixing, axis=0).all():
        raise InputError(
            f"{path} is not a table of finite time courses, one to a column. Run MELODIC again."
        )
    if not (maps := next(iter(sorted(folder.glob("melodic_IC.nii*"))), None)):
        raise MissingInputError(f"{folder} has no melodic_IC image. Give MELODIC's whole folder.")
    if (n_maps := read_header(maps).n_volumes) != mixing.shape[1]:
        raise InputError(
            f"{maps} holds {n_maps} maps, and {MIX} {mixing.shape[1]} time courses. Give the "
            "files of one MELODIC run."
        )
    return mixing


def outer_folder(folder: Path) -> Path:
    """The FEAT or ICA-AROMA folder around a MELODIC folder, or else that folder itself."""
    return folder.parent if folder.name in INNER_FOLDERS else folder


def deleted_volumes(folder: Path) -> int | None:
    """How many volumes FEAT dropped from the start, if it dropped any."""
    design = outer_folder(folder) / "design.fsf"
    match = design.exists() and re.search(r"fmri\(ndelete\)\s+(\d+)", read_text(design))
    return int(match[1]) or None if match else None


def write_folder(folder: Path, components: Components, mean: Array) -> None:
    """Write what FSLeyes and FIX need of a MELODIC folder. `mean` is a 3D image."""
    folder.mkdir(parents=True, exist_ok=True)
    mask, grid, mixing = components.mask, components.grid, components.mixing
    write_rows(folder / "melodic_IC.nii.gz", components.maps, mask, grid, components.tr_s)
    write_volume(folder / "mean.nii.gz", mean, grid)
    write_volume(folder / MASK, mask, grid)
    # An even length makes the last row the Nyquist frequency, as MELODIC's readers assume.
    power = np.abs(np.fft.rfft(mixing, len(mixing) + len(mixing) % 2, axis=0))[1:] ** 2
    np.savetxt(folder / MIX, mixing, "%.8g", "  ")
    np.savetxt(folder / "melodic_FTmix", power, "%.8g", "  ")
