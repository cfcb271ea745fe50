"""The top of a participant's page: all findings, compared and drawn together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import dist

import numpy as np
from markupsafe import Markup

from bids_app.person import files
from bids_app.person.picture import Background, Tile, colours_of, css_colour, draw_findings
from bids_app.person.sources import read_sources
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Figure, Page
from neurofoci.agreement.comparing import compare
from neurofoci.agreement.pairs import NEAR_OUTLINE_MM
from neurofoci.agreement.records import Comparison, NumberedFinding, Pair
from neurofoci.findings import SAME_PLACE_MM
from neurofoci.records import to_json

# What one printed sheet holds. The rest follows it.
_MOST_FINDINGS, _MOST_PAIRS = 8, 15
# As person.css lays out the summary in print, on US Letter, which is shorter than A4.
_SHEET_PX, _FIXED_PX, _ROW_PX, _LINE_LETTERS = 1180, 560, 24, 120
_SAME_POINT_MM = 1.5


@dataclass(frozen=True)
class Summary:
    """`findings` and `pairs` are those that fit on the first sheet.

    Attributes
    ----------
    is_several : more than one source has a result, so the page opens with their comparison.
    unshown : the numbers of the findings that lie in no cut of the picture.
    """

    comparison: Comparison
    is_several: bool
    findings: list[NumberedFinding]
    pairs: list[Pair]
    colours: dict[int, str]
    under: str
    figure: Figure | None
    tiles: list[Tile]
    unshown: list[int]
    same_place_mm: float = SAME_PLACE_MM
    near_outline_mm: float = NEAR_OUTLINE_MM

    @property
    def later_findings(self) -> list[NumberedFinding]:
        return [finding for finding in self.comparison.findings if finding not in self.findings]

    @property
    def later_pairs(self) -> list[Pair]:
        return [pair for pair in self.comparison.pairs if pair not in self.pairs]

    def print_zoom(self, paragraphs: str) -> float:
        """By how much it must shrink to fit on one sheet, together with the analyses' own words."""
        rows = len(self.findings) + len(self.pairs) + sum(bool(f.caveat) for f in self.findings)
        n_paragraphs, n_letters = paragraphs.count("<p"), len(Markup(paragraphs).striptags())
        lines = 2 * len(self.comparison.summary) / _LINE_LETTERS + n_letters / _LINE_LETTERS
        height_px = _FIXED_PX + _ROW_PX * (rows + lines + 2 * n_paragraphs)
        return round(min(_SHEET_PX / height_px, 1), 2)


def draw_summary(page: Page, registrations: list[Registration]) -> Summary | None:
    """It also saves desc-findings_metrics.json with the page, so that the two never differ."""
    if not (sources := read_sources(page.output_dir, page.name)):
        return None
    comparison = compare(sources)
    figure, tiles, unshown, under = None, [], [], ""
    if comparison.findings:
        background = Background.of(page.output_dir, page.name, registrations)
        comparison = _on_one_t1w(comparison, background)
        outlines = [place.outline for source in sources for place in source.places]
        picture, under = draw_findings(comparison, outlines, background), background.description
        figure = page.picture(f"{page.name}_desc-findings", picture.png, comparison.summary)
        tiles = picture.tiles
        unshown = [f.number for f in comparison.findings if f.number not in picture.shown]
    page.save_json(files.findings(page.name), to_json(comparison))
    findings = _first_findings(comparison)
    return Summary(
        comparison=comparison,
        is_several=sum(source.status != "not given" for source in sources) > 1,
        findings=findings,
        pairs=_first_pairs(comparison, findings),
        colours={n: css_colour(index) for n, index in colours_of(comparison.findings).items()},
        under=under,
        figure=figure,
        tiles=tiles,
        unshown=unshown,
    )


def _on_one_t1w(comparison: Comparison, background: Background) -> Comparison:
    """An analysis may have had no T1w, or that of another session."""
    findings = []
    for finding in comparison.findings:
        peak_mm = None
        if background.space:
            x_mm, y_mm, z_mm = background.space.in_t1w(np.array(finding.peak_mm)).round(1).tolist()
            peak_mm = x_mm, y_mm, z_mm
            if finding.peak_t1w_mm and dist(finding.peak_t1w_mm, peak_mm) < _SAME_POINT_MM:
                peak_mm = finding.peak_t1w_mm
        findings.append(replace(finding, peak_t1w_mm=peak_mm))
    return replace(comparison, findings=findings, t1w=background.t1w)


def _first_findings(comparison: Comparison) -> list[NumberedFinding]:
    """The first of each source, then those that agree with another, then each source's next."""
    grouped = {number for group in comparison.groups for number in group}
    rank = _ranks(comparison)
    chosen = sorted(rank, key=lambda n: (rank[n] > 0, n not in grouped, rank[n]))[:_MOST_FINDINGS]
    return [finding for finding in comparison.findings if finding.number in chosen]


def _first_pairs(comparison: Comparison, findings: Sequence[NumberedFinding]) -> list[Pair]:
    """First those that the sentence opens with, then those of each source's first finding."""
    numbers, rank = {finding.number for finding in findings}, _ranks(comparison)
    if comparison.groups:
        rank |= dict.fromkeys(comparison.groups[0], -1)
    pairs = [pair for pair in comparison.pairs if set(pair.findings) <= numbers]
    chosen = sorted(pairs, key=lambda pair: max(rank[n] for n in pair.findings))[:_MOST_PAIRS]
    return [pair for pair in pairs if pair in chosen]


def _ranks(comparison: Comparison) -> dict[int, int]:
    """Each finding's place within its source, from 0."""
    return {n: rank for source in comparison.sources for rank, n in enumerate(source.findings)}
