"""Volumes as a byte a voxel, compressed, for the script that draws them in the page."""

import base64
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from isal import isal_zlib

from bids_app.reports.layers import TEMPLATE, Overlay, white_level
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import load_template, template_grid

Packed = dict[str, Any]
MAX_BYTES = 600_000
_LEVELS = 127


def pack(volume: Volume, step: float, max_bytes: int = MAX_BYTES) -> Packed:
    """Values in whole `step`s towards zero. Past `max_bytes`, only every n-th voxel is kept."""
    for stride in count(1):
        data = volume.data[::stride, ::stride, ::stride]
        codes = (data * np.float32(1.000001 / step)).clip(-_LEVELS, _LEVELS).astype(np.int8)
        if len(packed := isal_zlib.compress(codes.tobytes("F"), 2)) <= max_bytes:
            break
    to_world = volume.grid.affine @ np.diag([stride, stride, stride, 1])
    return {
        "shape": data.shape,
        "toVoxel": np.linalg.inv(to_world)[:3].round(8).tolist(),
        "step": step,
        "data": base64.b64encode(packed).decode(),
    }


def pack_underlay(volume: Volume) -> Packed:
    return pack(Volume(np.nan_to_num(volume.data), volume.grid), white_level(volume.data) / _LEVELS)


@cache
def pack_template() -> Packed:
    """Every other voxel, which is sharper than smoothing down to 2 mm."""
    grid = template_grid(2)
    return pack(
        Volume(resample(load_template("t1"), grid, order=0), grid), TEMPLATE.white / _LEVELS
    )


def pack_overlay(overlay: Overlay) -> dict[str, Any]:
    """A map with the way to colour it. No voxel that it shows is rounded out of sight."""
    data, step = overlay.volume.data, overlay.high / _LEVELS
    shown = np.where(np.abs(data) >= overlay.low, np.sign(data) * np.maximum(np.abs(data), step), 0)
    style = {name: getattr(overlay, name) for name in ("title", "low", "high", "ramp", "signed")}
    return style | {"volume": pack(Volume(shown, overlay.volume.grid), step)}


def pack_z_map(z: Array, grid: Grid, floor: float, max_bytes: int) -> Packed:
    """In steps of a power of two, so that whole-number thresholds cut where they should."""
    size = np.abs(z)
    step = 2.0 ** np.ceil(np.log2(max(float(size.max()) / _LEVELS, 0.25)))
    return pack(Volume(z * (size >= floor), grid), float(step), max_bytes)
