"""A place that an analysis names. Every analysis describes its places through `Finding`."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from neurofoci.imaging.atlas import UNLABELLED, Atlas, default_structures
from neurofoci.imaging.clusters import Cluster

Point = tuple[float, float, float]
Direction = Literal["higher", "lower"]

SAME_PLACE_MM = 20.0  # between the peaks of two findings that agree
_LEAST_GREY_SHARE = 0.2  # a cluster with less grey matter is named for its other tissue
_OTHER_TISSUE = re.compile(r"white.?matter|ventricle|\bwm\b|\bcsf\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A place in the brain that an analysis names.

    An analysis adds its own measures in a subclass. `neurofoci.records` turns it into JSON.

    Attributes
    ----------
    source : str
        What found it: "focus", "spikes", "lesion", or a modality's name.
    side : {"left", "right", "midline", "bilateral"}
    region : str
        The structure that holds most of it, grey matter first.
    peak_region : str
        The structure at its peak.
    peak_mm : tuple of float
        The peak in the template's RAS+ coordinates.
    volume_mm3 : float
    direction : {"higher", "lower"} or None
        How the signal differs there. None if that is unclear, or has no meaning.
    peak_t1w_mm : tuple of float or None
        The peak in the RAS+ coordinates of the person's T1w, if they have one.
    map : str or None
        The file that shows its voxels, relative to the output folder, once it is saved.
    """

    source: str
    side: str
    region: str
    peak_region: str
    peak_mm: Point
    volume_mm3: float
    direction: Direction | None = None
    peak_t1w_mm: Point | None = None
    map: str | None = None


def locate(
    cluster: Cluster, atlas: Atlas, source: str, direction: Direction | None = None
) -> Finding:
    """Name the place of some voxels in a template space.

    Parameters
    ----------
    cluster : Cluster
        The voxels and their peak, as `neurofoci.imaging.clusters.find_clusters` gives them.
    atlas : Atlas
    source, direction
        As in `Finding`.

    Returns
    -------
    Finding
        For a subclass, pass it on as ``Subclass(**vars(finding), measure=...)``.

    Examples
    --------
    >>> import numpy as np
    >>> from neurofoci.imaging.atlas import load_atlas
    >>> voxels_mm = np.array([[-26.0, -20, -16], [-28, -20, -16]])
    >>> cluster = Cluster(voxels_mm, 16.0, (-26.0, -20.0, -16.0), -4.0)
    >>> finding = locate(cluster, load_atlas(), "GM", "lower")
    >>> finding.side, finding.region
    ('left', 'hippocampus')
    """
    peak_region = atlas.name_at(cluster.peak_mm)
    shares = atlas.shares(cluster.coordinates_mm)
    return Finding(
        source=source,
        side=cluster.side,
        region=_main_region(shares) or peak_region,
        peak_region=peak_region,
        peak_mm=cluster.peak_mm,
        volume_mm3=cluster.volume_mm3,
        direction=direction,
    )


def _main_region(shares: dict[str, float]) -> str | None:
    """Smoothing spreads an effect into the white matter, whose regions are the largest."""
    labelled = {name: share for name, share in shares.items() if name != UNLABELLED}
    grey = {name: share for name, share in labelled.items() if _is_grey(name)}
    has_enough_grey = sum(grey.values()) >= _LEAST_GREY_SHARE * sum(labelled.values())
    candidates = grey if has_enough_grey else labelled
    return max(candidates, key=candidates.__getitem__, default=None)


def _is_grey(region: str) -> bool:
    """The default atlas states each structure's tissue. Of another, only the names can tell."""
    return region not in _white_and_fluid() and not _OTHER_TISSUE.search(region)


@cache
def _white_and_fluid() -> frozenset[str]:
    structures = default_structures()
    return frozenset(structures["name"][structures["tissue"].isin(["white", "fluid"])])
