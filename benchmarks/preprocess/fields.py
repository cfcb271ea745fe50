"""A known field, the distortion that it causes, and field maps of it, by nibabel and scipy alone.

Everything is in a file's own axes, as BIDS defines the phase-encoding direction.
"""

import json
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurofoci.imaging.grid import Array

READOUT_S = 0.025
KINDS = ("phasediff", "phases", "fieldmap", "one opposite", "two opposites")
_ECHOES_S = 0.005, 0.0125  # so far apart that the phase wraps at ±67 Hz
# From the brain's centre in mm, with the peak in Hz and the SD in mm: the sinuses and ear canals.
_LOBES = ((0, 45, -25), 130, 22), ((52, -5, -35), -80, 18), ((-52, -5, -35), -60, 18)


def points_of(shape: tuple[int, ...], affine: Array) -> Array:
    return apply_affine(affine, np.moveaxis(np.indices(shape[:3]), 0, -1))


def field_hz(offsets_mm: Array) -> Array:
    return sum(
        peak * np.exp(-((offsets_mm - place) ** 2).sum(axis=-1) / (2 * width**2))
        for place, peak, width in _LOBES
    )


def distorted(data: Array, hz: Array, direction: str) -> Array:
    """Each voxel's signal is moved along the encoding axis, and none is lost."""
    axis, sign = "ijk".index(direction[0]), -1 if "-" in direction else 1
    lines, shifts = np.moveaxis(data, axis, -1), np.moveaxis(sign * READOUT_S * hz, axis, -1)
    edges, result = np.arange(lines.shape[-1] + 1) - 0.5, np.empty_like(lines)
    for line in np.ndindex(lines.shape[:-1]):
        moved = edges + np.interp(edges, edges[1:] - 0.5, shifts[line])
        result[line] = np.diff(np.interp(edges, moved, np.r_[0, lines[line].cumsum()]))
    return np.moveaxis(result, -1, axis)


def write_field_map(
    stem: Path, kind: str, mean: Any, centre_mm: Array, direction: str, **link: Any
) -> None:
    """A field map for the undistorted nibabel image `mean`, whose sidecars get the `link`.

    The head has moved by 2 degrees and 3 mm, and the contrast is another. A gradient-echo map also
    has other voxels, stored in another order.
    """
    rng, shape, affine = np.random.default_rng(0), mean.shape, mean.affine
    if "opposite" not in kind:
        affine = (affine @ np.diag([1.15, 1.15, 0.95, 1]))[:, [1, 0, 2, 3]]
        shape = tuple(int(shape[axis] / step) for axis, step in [(1, 1.15), (0, 1.15), (2, 0.95)])
    turn = Rotation.from_euler("xyz", [1.5, -1, 1], degrees=True).as_matrix()
    motion = from_matvec(turn, centre_mm - turn @ centre_mm + [1, -2, 2])
    points = points_of(shape, motion @ affine)
    voxels = np.moveaxis(apply_affine(np.linalg.inv(mean.affine), points), -1, 0)
    data = ndimage.map_coordinates(mean.get_fdata(), voxels, mode="nearest").clip(0)
    data, hz = (data / np.percentile(data, 95)) ** 0.8, field_hz(points - centre_mm)

    def noisy(signal: Array) -> Array:
        return signal + rng.normal(0, 0.02, shape) + 1j * rng.normal(0, 0.02, shape)

    def save(ending: str, values: Array, **sidecar: Any) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        nib.Nifti1Image(values.astype(np.float32), affine).to_filename(f"{stem}_{ending}.nii")
        Path(f"{stem}_{ending}.json").write_text(json.dumps(sidecar))

    early, late = (noisy(data * np.exp(2j * np.pi * (hz + 20) * time)) for time in _ECHOES_S)
    if kind == "phasediff":
        times = {"EchoTime1": _ECHOES_S[0], "EchoTime2": _ECHOES_S[1]}
        save("phasediff", np.round(np.angle(late / early) * 4096 / np.pi), **times, **link)
        save("magnitude1", abs(early))
    elif kind == "phases":
        for number, echo, time in zip("12", (early, late), _ECHOES_S, strict=True):
            save(f"phase{number}", (np.angle(echo) + np.pi) * 2048 / np.pi, EchoTime=time, **link)
            save(f"magnitude{number}", abs(echo))
    elif kind == "fieldmap":
        save(
            "fieldmap",
            2 * np.pi * (hz + rng.normal(0, 2, shape)) * (data > 0.3),
            Units="rad/s",
            **link,
        )
        save("magnitude", abs(early))
    else:
        opposite = direction[0] if "-" in direction else f"{direction}-"
        for label, way in [("B", opposite), ("A", direction)][: 1 + (kind == "two opposites")]:
            encoding = {"PhaseEncodingDirection": way, "TotalReadoutTime": READOUT_S}
            save(f"dir-{label}_epi", abs(noisy(distorted(data, hz, way))), **encoding, **link)
