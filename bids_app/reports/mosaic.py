"""Rows of brain slices as one PNG, with left and right marked on each."""

import io
from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine
from PIL import Image, ImageDraw, ImageFont

from bids_app.reports.colours import BLACK, PALETTE, RAMPS, WHITE
from bids_app.reports.cuts import Cut
from bids_app.reports.layers import Layer, Overlay

_CHARACTERS_ACROSS = 72
_SIDE_LETTERS = 2.6  # times the other text, so that L and R can be read on a phone
_AIM_MM = 14, 26


def mosaic(cuts: Sequence[Cut], *rows: Sequence[Layer], scale: int | None = None) -> bytes:
    """Each row shows the same cuts with its own layers, and a key to each map in it.

    `scale` is in pixels per mm. By default, the picture is sharp across a whole page.
    """
    scale = scale or (3 if len(cuts) <= 3 else 2)
    tiles = [[_tile(cut, layers, scale) for cut in cuts] for layers in rows]
    width, height = sum(tile.width for tile in tiles[0]), max(tile.height for tile in tiles[0])
    em = max(width // _CHARACTERS_ACROSS, 14)
    keys = [[layer for layer in layers if isinstance(layer, Overlay)] for layers in rows]
    row_height = height + 5 * em
    sheet = _Sheet(width, len(rows) * row_height + 2 * em * sum(map(len, keys)), em)
    top = 0
    for row, overlays in zip(tiles, keys, strict=True):
        left = 0
        for cut, tile in zip(cuts, row, strict=True):
            sheet.place(cut, tile, left, top, height)
            left += tile.width
        top += row_height
        for overlay in overlays:
            sheet.key(overlay, top)
            top += 2 * em
    return sheet.png()


def _tile(cut: Cut, layers: Sequence[Layer], scale: int) -> Image.Image:
    grid = cut.grid(scale)
    pixels = np.zeros(grid.shape[:2], np.uint8)
    for layer in layers:
        layer.paint(cut, pixels, scale)
    tile = Image.fromarray(pixels).copy()
    if cut.mark:  # four ticks that point at it, and hide nothing of it
        row, column, _ = apply_affine(np.linalg.inv(grid.affine), cut.mark)
        for right, down in [(1, 0), (-1, 0), (0, 1), (0, -1)]:
            ends = [(column + right * mm * scale, row + down * mm * scale) for mm in _AIM_MM]
            ImageDraw.Draw(tile).line(ends, BLACK, 4)
            ImageDraw.Draw(tile).line(ends, WHITE, 2)
    return tile


class _Sheet:
    """Its pixels are palette indices. The greys come first, so text on black stays smooth."""

    def __init__(self, width: int, height: int, em: int) -> None:
        self._image, self._em = Image.new("L", (width, height), BLACK), em
        self._draw, self._font = ImageDraw.Draw(self._image), ImageFont.load_default(em)
        self._large = ImageFont.load_default(round(_SIDE_LETTERS * em))

    def place(self, cut: Cut, tile: Image.Image, left: int, top: int, height: int) -> None:
        em = self._em
        self._image.paste(tile, (left, top + 3 * em + (height - tile.height) // 2))
        if left:
            self._draw.line([(left, top + em // 2), (left, top + height + 4 * em)], WHITE // 3, 2)
        for share, letter in zip((0.17, 0.83), cut.ends, strict=True):
            place = round(left + share * tile.width), round(top + 1.7 * em)
            self._draw.text(place, letter, WHITE, self._large, "mm")
        self._text(cut.title, left + tile.width / 2, top + height + 3.8 * em, "mm", WHITE * 4 // 5)

    def key(self, overlay: Overlay, top: int) -> None:
        em, right = self._em, self._image.width - 4 * self._em
        middle, length = top + 0.6 * em, 9 * em
        for sign, ramp in reversed(overlay.ramps.items()):
            colours = RAMPS[ramp].indices(np.linspace(0, 1, length)[::sign])
            bar = Image.fromarray(np.tile(colours, (em * 2 // 3, 1)))
            self._image.paste(bar, (right - length, round(middle - bar.height / 2)))
            first, last = [f"{sign * end + 0:.3g}" for end in (overlay.low, overlay.high)][::sign]
            self._text(first, right - length - em / 2, middle, "rm")
            self._text(last, right + em / 2, middle, "lm")
            right -= length + 7 * em
        self._text(overlay.title, 1.5 * em, middle, "lm")

    def _text(self, text: str, x: float, y: float, anchor: str, shade: int = WHITE) -> None:
        self._draw.text((round(x), round(y)), text, shade, self._font, anchor)

    def png(self) -> bytes:
        self._image.putpalette(PALETTE.tobytes())
        self._image.save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()
