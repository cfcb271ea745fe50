"""All of a person's findings as numbered outlines, on their own T1w where there is one."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from math import dist
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from bids_app.person import files
from bids_app.preprocess.files import sidecar_name
from bids_app.preprocess.results import Registration
from bids_app.reports.colours import BLACK, OUTLINE, PALETTE, RAMPS, WHITE
from bids_app.reports.cuts import TEMPLATE_BOX, Box, Cut, Point, through
from bids_app.reports.layers import TEMPLATE, Underlay
from bids_app.reports.mosaic import mosaic
from neurofoci.agreement.outlines import Outline
from neurofoci.agreement.records import Comparison, NumberedFinding
from neurofoci.agreement.sentence import narrowest
from neurofoci.findings import SAME_PLACE_MM
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.own_space import OwnSpace
from neurofoci.imaging.template import load_template
from neurofoci.tables import read_json

_MOST_CUTS, _SCALE, _LINE_PX, _MARGIN_MM = 5, 3, 4, 8
_WELL_SHOWN_MM = 3  # a cut this near to a finding's peak shows it
_NUMBER_PX = 14 * _SCALE


def _shade(ramp: str, share: float) -> int:
    return int(RAMPS[ramp].indices(np.array(share)))


_COLOURS = {"focus": OUTLINE, "spikes": _shade("warm", 1), "lesion": WHITE}
_OF_MODALITIES = [_shade("cool", 0.6), _shade("share", 0.67), _shade("cool", 1), _shade("warm", 0)]


@dataclass(frozen=True, eq=False)
class Background:
    """`space` is None where the background lies on the template. `t1w` is a BIDS URI."""

    underlay: Underlay
    description: str
    space: OwnSpace | None = None
    t1w: str | None = None

    @classmethod
    def of(cls, output_dir: Path, participant_id: str, registrations: list[Registration]) -> Self:
        name = files.underlay(participant_id)
        if (output_dir / name).exists():
            space = OwnSpace.load(output_dir / files.field(participant_id))
            uri = read_json(output_dir / sidecar_name(name))["Sources"][0]
            return cls(Underlay.from_file(output_dir / name), "this person's T1w", space, uri)
        if t1ws := [
            scan for scan in registrations if scan.kind == "T1w" and scan.metrics["passed"]
        ]:
            warped = read_volume(
                t1ws[0].on_template("desc-fine_T1w.nii.gz")
            )  # of an earlier release
            return cls(Underlay.of(warped), "this person's T1w, warped to the template")
        return cls(TEMPLATE, "the template, as no T1w of this person is among the results")

    def box(self) -> Box:
        if not self.space:
            return TEMPLATE_BOX
        brain = self.space.within(load_template("brain"))
        return Box.around(brain | ~brain.any(), self.space.grid, _MARGIN_MM)


@dataclass(frozen=True)
class Tile:
    """One cut as a data URL. A narrow screen puts them in two columns."""

    source: str
    title: str
    width: int


@dataclass(frozen=True)
class Picture:
    """`tiles` has each cut of `png` apart. `shown` has the numbers drawn in it."""

    png: bytes
    tiles: list[Tile]
    shown: set[int]


def colours_of(findings: Sequence[NumberedFinding]) -> dict[int, int]:
    """The index in the palette of each finding, by its number."""
    titles = list(dict.fromkeys(f.title for f in findings if f.source not in _COLOURS))
    others = {title: _OF_MODALITIES[n % len(_OF_MODALITIES)] for n, title in enumerate(titles)}
    return {f.number: _COLOURS.get(f.source) or others[f.title] for f in findings}


def css_colour(index: int) -> str:
    return f"#{PALETTE[index].tobytes().hex()}"


def draw_findings(
    comparison: Comparison, outlines: Sequence[Outline], background: Background
) -> Picture:
    cuts = _cuts(comparison, background.box())
    marks = _Marks(outlines, colours_of(comparison.findings), background.space, set())
    png = mosaic(cuts, [background.underlay, marks], scale=_SCALE)
    return Picture(png, _tiles(png, cuts), marks.shown)


def _cuts(comparison: Comparison, box: Box) -> list[Cut]:
    """Three cuts through the place that most agree on, and one through each that those miss."""
    findings = comparison.findings
    group = comparison.groups[0] if comparison.groups else [1]
    anchor = narrowest(findings, group)
    peaks_mm = [_peak(findings[number - 1]) for number in group]
    near_mm = [peak_mm for peak_mm in peaks_mm if dist(peak_mm, _peak(anchor)) <= SAME_PLACE_MM]
    x_mm, y_mm, z_mm = np.mean(near_mm, axis=0).tolist()
    side = through(anchor.peak_mm)[0].side  # the scanner's x does not tell it
    cuts = [Cut(0, x_mm, box, side), Cut(1, y_mm, box), Cut(2, z_mm, box)]
    for finding in (finding for finding in findings if finding.number not in group):
        peak_mm = _peak(finding)
        is_shown = any(abs(peak_mm[cut.axis] - cut.mm) <= _WELL_SHOWN_MM for cut in cuts)
        if not is_shown and len(cuts) < _MOST_CUTS:
            cuts.append(Cut(2, peak_mm[2], box))
    return cuts


def _peak(finding: NumberedFinding) -> Point:
    return finding.peak_t1w_mm or finding.peak_mm


@dataclass(frozen=True, eq=False)
class _Marks:
    """A layer of outlines, each with its number. It notes in `shown` which it has drawn."""

    outlines: Sequence[Outline]
    colours: dict[int, int]
    space: OwnSpace | None
    shown: set[int]

    def paint(self, cut: Cut, pixels: Array, scale: int) -> None:
        grid = cut.grid(1)
        points_mm = grid.coordinates_mm(np.ones(grid.shape, bool))
        if self.space:
            points_mm = self.space.in_template(points_mm)
        areas = {}
        for number, outline in enumerate(self.outlines, 1):
            shares = outline.shares_at(points_mm).reshape(grid.shape[:2])
            if shares.max() >= 0.5:
                image = Image.fromarray(shares).resize(pixels.shape[::-1], Image.Resampling.BICUBIC)
                areas[number] = np.asarray(image) >= 0.4
        self.shown.update(areas)
        painted = np.zeros(pixels.shape, bool)
        for number in sorted(areas, key=lambda number: areas[number].sum()):
            painted |= self._line(areas[number], painted, pixels, self.colours[number])
        self._numbers(areas, pixels)

    def _line(self, area: Array, painted: Array, pixels: Array, colour: int) -> Array:
        """Where two outlines run together, they take turns."""
        line = ndimage.maximum_filter(area, 2 * _LINE_PX + 1) & ~area
        rows, columns = np.ogrid[: area.shape[0], : area.shape[1]]
        dashes = (rows + columns) // (3 * _LINE_PX) % 2 == 0
        pixels[ndimage.maximum_filter(line, 3) & ~painted] = BLACK  # or white matter would hide it
        pixels[line & (~painted | dashes)] = colour
        return line

    def _numbers(self, areas: dict[int, Array], pixels: Array) -> None:
        """Each stands as near to its outline as it can without hiding one, or another number."""
        if not areas:
            return
        image, font = Image.fromarray(pixels).copy(), ImageFont.load_default(_NUMBER_PX)
        draw = ImageDraw.Draw(image)
        draw.fontmode = "1"  # the pixels are indices, which cannot be blended
        step = _NUMBER_PX // 4
        edges = {
            n: (area ^ ndimage.minimum_filter(area, step + 1))[::step, ::step]
            for n, area in areas.items()
        }
        taken = np.pad(np.any(list(edges.values()), axis=0)[1:-1, 1:-1], 1, constant_values=True)
        for number, area in areas.items():
            coarse = ndimage.maximum_filter(area, step)[::step, ::step]
            is_free = ndimage.distance_transform_edt(~taken) >= 3
            costs = ndimage.distance_transform_edt(~coarse) + 1000 * ~is_free
            costs += coarse * ndimage.distance_transform_edt(coarse)
            row, column = divmod(int(costs.argmin()), costs.shape[1])
            taken[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
            place = column * step, row * step
            draw.text(
                place,
                str(number),
                self.colours[number],
                font,
                "mm",
                stroke_width=3,
                stroke_fill=BLACK,
            )
        pixels[:] = np.asarray(image)


def _tiles(png: bytes, cuts: list[Cut]) -> list[Tile]:
    sheet, tiles, left = Image.open(BytesIO(png)), [], 0
    for cut in cuts:
        width = cut.grid(_SCALE).shape[1]
        sheet.crop((left, 0, left + width, sheet.height)).save(
            file := BytesIO(), "PNG", compress_level=1
        )
        tiles.append(
            Tile(f"data:image/png;base64,{b64encode(file.getvalue()).decode()}", cut.title, width)
        )
        left += width
    return tiles
