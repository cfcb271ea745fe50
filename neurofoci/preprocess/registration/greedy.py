"""Linear and deformable registration by greedy (picsl-greedy), silent and repeatable."""

import ctypes
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec
from picsl_greedy import Greedy3D, GreedyFloat3D

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.preprocess.registration.itk import chain, linear, pull, to_image
from neurofoci.preprocess.registration.regridding import box_around

RIGID, SIMILARITY, AFFINE = 6, 7, 12
SQUARED_DIFFERENCE, LOCAL_CORRELATION, MUTUAL_INFORMATION = "SSD", "NCC 2x2x2", "NMI"
_WINDOW_RADIUS = 2  # voxels, as in LOCAL_CORRELATION
_C_LIBRARY = "ucrtbase" if os.name == "nt" else None  # None: the one that this process has loaded


@dataclass(frozen=True, eq=False)
class Target:
    """The fixed image of a registration, and the voxels of it that count."""

    data: Array
    mask: Array
    grid: Grid

    def cropped(self) -> "Target":
        box, grid = box_around(self.mask, self.grid, _WINDOW_RADIUS)
        return Target(self.data[box], self.mask[box], grid)


@dataclass(frozen=True, eq=False)
class Fit:
    """`matrix` takes the target's RAS+ points to the moving image's. A lower `cost` is better."""

    matrix: Array
    cost: float


@dataclass(frozen=True, eq=False)
class Warp:
    """A displacement field on the target's grid, followed by `matrix`."""

    field: sitk.Image
    matrix: Array

    def forward(self) -> sitk.Transform:
        """Brings the moving image onto the target."""
        return chain(_displacement(self.field), linear(self.matrix))

    def inverse(self) -> sitk.Transform:
        """Brings the target onto the moving image."""
        field = sitk.InvertDisplacementField(self.field, 10, 0.1, 0.005, False)
        return chain(linear(np.linalg.inv(self.matrix)), _displacement(field))


def align(
    target: Target, moving: Volume, start: Array, dof: int, metric: str = LOCAL_CORRELATION
) -> Fit:
    """Improve the linear registration `start`, at the target's resolution."""
    target = target.cropped()  # each step's time goes with the whole grid, not with the mask
    # greedy takes a first matrix only as a file, so it goes into the moving image's geometry.
    # It turns about the origin, so both images are moved to have their centre there.
    centre = from_matvec(np.eye(3), target.grid.coordinates_mm(target.mask).mean(axis=0))
    fixed_grid = Grid(target.grid.shape, np.linalg.solve(centre, target.grid.affine))
    moving_grid = Grid(moving.grid.shape, np.linalg.solve(start @ centre, moving.grid.affine))
    # Mutual information has a false peak wherever two grids coincide, unless sampled off them.
    jitter = 0.5 if metric == MUTUAL_INFORMATION else 0
    engine = _execute(
        Greedy3D(),  # in single precision, its line search gives up early
        f"-a -dof {dof} -ia-identity -jitter {jitter} -n 40 -m {metric}",
        fixed=to_image(target.data, fixed_grid),
        mask=to_image(target.mask, fixed_grid),
        moving=to_image(moving.data, moving_grid),
    )
    cost = float(np.min(engine.metric_log()[-1]["TotalPerPixelMetric"]))
    return Fit(start @ centre @ engine["result"] @ np.linalg.inv(centre), cost)


def deform(
    target: Target,
    moving: Volume,
    matrix: Array,
    iterations: str,
    sigmas_vox: tuple[float, float],
) -> Warp:
    """Add a diffeomorphic warp to `matrix`, by local correlation.

    `iterations` are per level, coarse to fine, as in "40x20". `sigmas_vox` smooth each step, and
    the whole field after each step.
    """
    step, whole = sigmas_vox
    engine = _execute(
        GreedyFloat3D(),
        f"-n {iterations} -s {step}vox {whole}vox -wp 0 -m {LOCAL_CORRELATION}",
        fixed=to_image(target.data, target.grid),
        mask=to_image(target.mask, target.grid),
        moving=to_image(pull(moving, linear(matrix), target.grid), target.grid),
    )
    return Warp(engine["result"], matrix)


def _displacement(field: sitk.Image) -> sitk.Transform:
    return sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64))


def _execute(engine: Any, options: str, **images: sitk.Image) -> Any:
    # One thread, since greedy's result depends on the count. Seed 0 would mean the clock.
    command = f"-threads 1 -seed 1 -V 0 -i fixed moving -gm mask -o result {options}"
    with _discarding_printf():
        engine.execute(command, out=io.StringIO(), err=io.StringIO(), result=None, **images)
    return engine


@contextmanager
def _discarding_printf() -> Iterator[None]:
    """greedy's optimiser prints from C, past Python's streams."""
    flush, terminal = ctypes.CDLL(_C_LIBRARY).fflush, os.dup(1)
    flush(None)
    with open(os.devnull, "wb") as sink:  # noqa: PTH123
        os.dup2(sink.fileno(), 1)
    try:
        yield
    finally:
        flush(None)
        os.dup2(terminal, 1)
        os.close(terminal)
