"""A map in three planes, as a glass brain and on the cortex, by nilearn and matplotlib.

Importing this takes longer than a small analysis, so only the tool that draws imports it.
"""

import io
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib import style
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from nilearn import datasets, image, plotting, surface

from bids_app.reports.colours import PALETTE, RAMPS
from bids_app.reports.layers import TEMPLATE, Overlay, white_level
from bids_app.reports.paper import PaperMap
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import load_template

_WIDTH_IN = 7.1  # two columns of a journal, 180 mm
_HEAD_IN, _FOOT_IN = 0.4, 0.85
_LINE_CHARACTERS = 125
_LEAST_SHARE = 0.25  # of the cortex's thickness at a vertex, which the map must fill to show there
_STYLE: Any = {
    "font.size": 8,
    "pdf.fonttype": 42,  # text stays editable, as journals ask
    "svg.fonttype": "none",
    "svg.hashsalt": "neurofoci",
    "text.parse_math": False,  # a group may have $ in its name
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def draw_figures(shown: PaperMap, formats: Sequence[str], dpi: int) -> dict[str, bytes]:
    """Each file by the ending of its name."""
    files = {}
    with style.context(["default", _STYLE]):
        for name, draw in {"planes": _planes, "glass": _glass, "surface": _surface}.items():
            figure = draw(shown)
            for kind in formats:
                file = io.BytesIO()
                figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
                files[f"desc-{name}.{kind}"] = file.getvalue()
    return files


def _planes(shown: PaperMap) -> Figure:
    under = "this person's T1w, warped to the template" if shown.anatomy else "the ICBM152 template"
    note = f"The background is {under}. L and R are the person's left and right."
    figure, rows = _sheet(shown, len(shown.peaks), 2.7, note)
    anatomy = shown.anatomy or load_template("t1")
    white = white_level(anatomy.data) if shown.anatomy else TEMPLATE.white
    for (caption, peak_mm), (bottom, height) in zip(shown.peaks.items(), rows, strict=True):
        figure.text(0.02, bottom + 0.93 * height, caption, fontweight="bold")
        display = plotting.plot_img(
            _image(Volume(np.nan_to_num(anatomy.data), anatomy.grid)),
            cut_coords=peak_mm,
            axes=figure.add_axes((0.01, bottom + 0.02 * height, 0.98, 0.88 * height)),
            figure=figure,
            cmap="gray",
            vmin=0,
            vmax=white,
            threshold=0.1 * white,
            colorbar=False,
            annotate=False,
            draw_cross=False,
            radiological=False,
        )
        # As they are stored: nilearn would interpolate a tilted map, and so widen its clusters.
        display.add_overlay(_upright(shown.overlay), **_colouring(shown.overlay))
        display.draw_cross(linewidth=0.4, alpha=0.6)
        display.annotate(size=8)
    return figure


def _glass(shown: PaperMap) -> Figure:
    note = "Each view shows the strongest value along its line of sight. L and R are the person's."
    figure, ((bottom, height),) = _sheet(shown, 1, 2.1, note)
    display = plotting.plot_glass_brain(
        _upright(shown.overlay),
        display_mode="lyrz",
        axes=figure.add_axes((0.01, bottom, 0.98, 0.92 * height)),
        figure=figure,
        plot_abs=False,
        colorbar=False,
        annotate=False,
        radiological=False,
        resampling_interpolation="nearest",
        **_colouring(shown.overlay),
    )
    display.annotate(size=9)
    for view, title in {"l": "Left hemisphere", "r": "Right hemisphere"}.items():
        display.axes[view].ax.set_title(title, fontsize=9)
    return figure


def _surface(shown: PaperMap) -> Figure:
    note = (
        "The surface is FreeSurfer's inflated fsaverage5, which fits the template only roughly. "
        "Deep structures, white matter and the cerebellum do not show on it."
    )
    figure, rows = _sheet(shown, 2, 2.3, note)
    meshes = _meshes()
    for column, side in enumerate(["left", "right"]):
        values = _on_cortex(shown.overlay, meshes[f"pial_{side}"], meshes[f"white_{side}"])
        for view, (bottom, height) in zip(["lateral", "medial"], rows, strict=True):
            place = (0.5 * column, bottom - 0.24 * height, 0.5, 1.38 * height)
            axes = figure.add_axes(place, projection="3d", facecolor="none")
            plotting.plot_surf(
                meshes[f"infl_{side}"],
                values,
                bg_map=0.2 + 0.15 * (surface.load_surf_data(meshes[f"curv_{side}"]) > 0),
                hemi=side,
                view=view,
                avg_method=_strongest,
                axes=axes,
                figure=figure,
                colorbar=False,
                **_colouring(shown.overlay),
            )
            for triangles in axes.collections:  # 20,000 of them would slow a PDF reader
                triangles.set_rasterized(True)
            title = f"{side.capitalize()}, {view}"
            figure.text(0.5 * column + 0.25, bottom + 0.95 * height, title, ha="center", size=9)
    return figure


@cache
def _meshes() -> dict[str, str]:
    """These come with nilearn. Any finer mesh would be downloaded."""
    return datasets.fetch_surf_fsaverage("fsaverage5")


def _on_cortex(overlay: Overlay, pial: str, white: str) -> Array:
    """At each vertex, the mean of the voxels that are shown, so that no edge fades."""
    data, grid = overlay.volume.data, overlay.volume.grid
    both = nib.Nifti1Image(np.stack([data, data != 0], axis=-1).astype(np.float32), grid.affine)
    total, share = np.nan_to_num(surface.vol_to_surf(both, pial, inner_mesh=white)).T
    return np.where(share >= _LEAST_SHARE, total / np.maximum(share, _LEAST_SHARE), 0)


def _strongest(corners: Array) -> float:
    return float(max(corners, key=abs))


def _image(volume: Volume) -> nib.Nifti1Image:
    return nib.Nifti1Image(volume.data.astype(np.float32), volume.grid.affine)


def _upright(overlay: Overlay) -> nib.Nifti1Image:
    return image.reorder_img(_image(overlay.volume), resample="nearest")


def _colouring(overlay: Overlay) -> dict[str, Any]:
    """The colours of the pages, on a scale that is symmetric about 0."""
    values = np.linspace(-overlay.high, overlay.high, 512)
    shares = (np.abs(values) - overlay.low) / (overlay.high - overlay.low)
    colours = PALETTE[np.where(values < 0, *(RAMPS[r].indices(shares) for r in ("cool", "warm")))]
    limits = {"vmin": -overlay.high, "vmax": overlay.high, "threshold": 1e-6}
    return limits | {"cmap": ListedColormap(colours / 255)}


def _sheet(
    shown: PaperMap, n_rows: int, row_in: float, note: str
) -> tuple[Figure, list[tuple[float, float]]]:
    """A figure with its title, key and note, and the bottom and height of each row from the top."""
    title = textwrap.wrap(shown.title, _LINE_CHARACTERS * 2 // 3)
    lines = textwrap.wrap(f"{shown.note} {note} For research use only.", _LINE_CHARACTERS)
    foot_in = _FOOT_IN + 0.12 * (len(lines) - 2)
    height_in = _HEAD_IN + 0.17 * (len(title) - 1) + n_rows * row_in + foot_in
    figure = Figure((_WIDTH_IN, height_in), facecolor="white")
    figure.text(0.02, 1 - 0.08 / height_in, "\n".join(title), va="top", size=10, weight="bold")
    figure.text(0.02, 0.06 / height_in, "\n".join(lines), va="bottom", size=7)
    overlay, bottom = shown.overlay, (foot_in - 0.2) / height_in
    figure.text(0.47 if overlay.signed else 0.73, bottom, overlay.title, ha="right")
    for left, (sign, ramp) in zip((0.76, 0.5), reversed(overlay.ramps.items()), strict=False):
        ends = sorted([sign * overlay.low, sign * overlay.high])
        key = ScalarMappable(
            Normalize(ends[0], ends[1]), ListedColormap(RAMPS[ramp].colours[::sign] / 255)
        )
        axes = figure.add_axes((left, bottom, 0.2, 0.09 / height_in))
        figure.colorbar(key, axes, orientation="horizontal", ticks=ends, format="{x:.3g}")
    rows = [(foot_in + row * row_in) / height_in for row in reversed(range(n_rows))]
    return figure, [(row, row_in / height_in) for row in rows]
