"""Which parts of the brain a run shows, by lobe and side."""

from functools import cache

import numpy as np

from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.grid import Array, Volume, unmask
from neurofoci.imaging.resampling import sample_at
from neurofoci.imaging.smoothing import MaskedSmoother
from neurofoci.imaging.template import template_grid, template_on

MIN_COVERAGE = 0.5  # a part counts as seen from this share of its grey matter
_DROPOUT = 0.3  # of the median intensity: the BOLD response fades with the signal
_SHADING_MM = 60.0  # the receive coil's shading is smoother than this, and dropout is not
# Parts that lose signal or fall outside the slices long before the rest of their lobe does.
_PARTS = {
    "temporal pole": ("temporal pole",),
    "inferior temporal lobe": ("inferior temporal gyrus", "fusiform gyrus"),
    "medial temporal lobe": (
        "hippocampus",
        "amygdala",
        "entorhinal cortex",
        "parahippocampal gyrus",
    ),
    "orbitofrontal cortex": (
        "gyrus rectus",
        "subcallosal area",
        *(f"{where} orbital gyrus" for where in ("medial", "anterior", "lateral", "posterior")),
    ),
}
_REST_OF = {"temporal lobe": "lateral temporal lobe"}
_TOP_MM = 50.0  # the frontal and parietal lobes above this height are the first to miss the slices


def coverage_by_part(run: PreparedRun) -> dict[str, float]:
    """The share of each part's grey matter that has signal, by names such as "left insula"."""
    seen = Volume(unmask(has_signal(run), run.mask), run.grid)
    return {name: float(sample_at(seen, points).mean()) for name, points in _parts().items()}


def unseen_parts(coverage: dict[str, float]) -> list[str]:
    return [name for name, share in coverage.items() if share < MIN_COVERAGE]


def has_signal(run: PreparedRun) -> Array:
    """A brain mask from the T1w also holds voxels in which the BOLD signal has dropped out."""
    if np.mean(run.mean < 0) > 0.2:  # demeaned
        return np.ones(len(run.mean), bool)
    shading = MaskedSmoother(run.mask, run.grid, _SHADING_MM)(run.mean)
    return run.mean >= _DROPOUT * np.minimum(shading, np.median(run.mean))


@cache
def _parts() -> dict[str, Array]:
    """Points of the template's grey matter in each part, 3 mm apart."""
    grid, structures = template_grid(3), default_structures()
    points = grid.coordinates_mm(template_on(grid, "gm") > 0.5)
    parts = (
        structures["lobe"].where(structures["tissue"].isin(["cortex", "grey"])).replace(_REST_OF)
    )
    for part, names in _PARTS.items():
        parts[structures["name"].isin(names)] = part
    names = parts.reindex(sample_at(load_atlas().labels, points).astype(int)).to_numpy(object)
    at_top = np.isin(names, ["frontal lobe", "parietal lobe"]) & (points[:, 2] > _TOP_MM)
    names[at_top] = "upper " + names[at_top]
    return {
        f"{side} {part}": points[(names == part) & (np.sign(points[:, 0]) == sign)]
        for part in sorted({name for name in names if isinstance(name, str)})
        for side, sign in (("left", -1), ("right", 1))
    }
