"""The maps of `morphometry` for a registered pair of sessions, whose difference is the change."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Grid
from neurofoci.preprocess.anat.grey_matter import modulated_grey
from neurofoci.preprocess.anat.session_pair import Pair
from neurofoci.preprocess.anat.template_maps import imaged_brain, matched_t1w, onto_template
from neurofoci.preprocess.anat.template_warp import coarse_warp, fine_warp
from neurofoci.preprocess.registration.head import WORKING_MM
from neurofoci.preprocess.registration.itk import chain, linear


@dataclass(frozen=True, eq=False)
class PairedMaps:
    """Each session's map and transform, the brain that both cover, and their mean brain."""

    images: list[Array]
    transforms: list[sitk.Transform]
    mask: Array
    midway: Array


def paired_grey(pair: Pair, grid: Grid) -> PairedMaps:
    """The small warp between the sessions keeps the loss of volume in the structure that shrank.

    Without it, the neighbouring grey matter that moves in would hide most of the loss.
    """
    shared = fine_warp(pair.midway, pair.start)
    local = pair.local_warps()
    forward, inverse = shared.forward(), shared.inverse()
    transforms = [chain(forward, warp.forward()) for warp in local]
    images = [
        modulated_grey(session.anatomy, transform, chain(warp.inverse(), inverse), grid).data
        for session, transform, warp in zip(pair.sessions, transforms, local, strict=True)
    ]
    mask = _covered(pair, transforms, grid)
    return PairedMaps(images, transforms, mask, _midway(pair, forward, grid))


def paired_t1w(pair: Pair, grid: Grid) -> PairedMaps:
    """The sessions are only aligned rigidly, so that all change shows in the intensities."""
    forward = coarse_warp(pair.midway, pair.start).forward()
    transforms = [chain(forward, linear(session.matrix)) for session in pair.sessions]
    mask = _covered(pair, transforms, grid)
    images = [
        matched_t1w(session.anatomy, transform, grid, mask).data
        for session, transform in zip(pair.sessions, transforms, strict=True)
    ]
    return PairedMaps(images, transforms, mask, _midway(pair, forward, grid))


def _covered(pair: Pair, transforms: list[sitk.Transform], grid: Grid) -> Array:
    imaged = [
        imaged_brain(session.anatomy, transform, grid)
        for session, transform in zip(pair.sessions, transforms, strict=True)
    ]
    return np.all(imaged, axis=0)


def _midway(pair: Pair, transform: sitk.Transform, grid: Grid) -> Array:
    return onto_template(pair.midway.brain(WORKING_MM), transform, grid).data
