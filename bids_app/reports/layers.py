"""What is painted on a cut: anatomy in grey, a map in colour, or an outline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from PIL import Image

from bids_app.engine.checksums import checksum_of
from bids_app.reports.colours import OUTLINE, RAMPS
from bids_app.reports.cuts import Cut
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import Contrast, load_template

Sampler = Callable[[Cut], Array]


@dataclass(frozen=True, eq=False)
class Underlay:
    """`sample` gives a pixel per mm, and `white` is the value that is drawn brightest."""

    sample: Sampler
    white: float

    @classmethod
    def of(cls, volume: Volume) -> Self:
        return cls(partial(_sample, volume), white_level(volume.data))

    @classmethod
    def from_file(cls, path: Path) -> "Underlay":
        """A page draws on one T1w many times, and reads it once."""
        return _read_underlay(path, checksum_of(path).text)

    def paint(self, cut: Cut, pixels: Array, scale: int) -> None:
        pixels[:] = RAMPS["grey"].indices(_enlarge(self.sample(cut), scale) / self.white)


@dataclass(frozen=True, eq=False)
class Overlay:
    """The voxels whose size reaches `low`, as they are. Negative ones are cool, if `signed`."""

    volume: Volume
    title: str
    low: float
    high: float
    ramp: str = "warm"
    signed: bool = False

    def paint(self, cut: Cut, pixels: Array, scale: int) -> None:
        values = resample(self.volume, cut.grid(scale), order=0)[..., 0]
        for sign, ramp in self.ramps.items():
            shown = (sign * values >= self.low) & (values != 0)
            shares = (sign * values[shown] - self.low) / max(self.high - self.low, 1e-9)
            pixels[shown] = RAMPS[ramp].indices(shares)

    @property
    def ramps(self) -> dict[int, str]:
        return ({-1: "cool"} if self.signed else {}) | {1: self.ramp}


@dataclass(frozen=True, eq=False)
class Outline:
    """Where a mask or a tissue fraction crosses a half."""

    sample: Sampler
    colour: int = OUTLINE

    @classmethod
    def of(cls, mask: Volume, colour: int = OUTLINE) -> Self:
        return cls(partial(_sample, mask), colour)

    def paint(self, cut: Cut, pixels: Array, scale: int) -> None:
        inside = _enlarge(self.sample(cut), scale) > 0.5
        edge = (inside[2:, 1:-1] != inside[:-2, 1:-1]) | (inside[1:-1, 2:] != inside[1:-1, :-2])
        pixels[1:-1, 1:-1][edge] = self.colour


class Layer(Protocol):
    def paint(self, cut: Cut, pixels: Array, scale: int) -> None:
        """`pixels` holds indices of the palette, `scale` of them to a mm."""


def white_level(data: Array) -> float:
    """A little above nearly all of an image's tissue, whatever its few brightest voxels are."""
    some = data[::3, ::3, ::3]
    tissue = some[some > 0.1 * some[some > 0].mean()] if (some > 0).any() else [1.0]
    return 1.08 * float(np.quantile(tissue, 0.99))


@lru_cache(1)
def _read_underlay(path: Path, _checksum: str) -> Underlay:
    return Underlay.of(read_volume(path))


def _sample(volume: Volume, cut: Cut) -> Array:
    return resample(volume, cut.grid(1))[..., 0]


@lru_cache(32)
def _template(contrast: Contrast, cut: Cut) -> Array:
    return _sample(load_template(contrast), cut)


def _enlarge(values: Array, scale: int) -> Array:
    image = Image.fromarray(np.nan_to_num(values).astype(np.float32))
    size = image.width * scale, image.height * scale
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC))


TEMPLATE = Underlay(partial(_template, "t1"), 1.15)
WHITE_MATTER = Outline(partial(_template, "wm"))
