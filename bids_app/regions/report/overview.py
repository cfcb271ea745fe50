"""The part of the group's page that leads to each regions analysis."""

from dataclasses import dataclass

from bids_app.regions.report.analysis_page import departed_people
from bids_app.regions.report.brain_pictures import draw_peak
from bids_app.regions.report.people_tables import overview_roster
from bids_app.regions.report.statements import Statements
from bids_app.regions.results import Result, read_results
from bids_app.reports.page import Figure, Page
from bids_app.reports.page_names import analysis_page
from bids_app.reports.roster import Roster
from neurofoci.regions.evaluation.metrics import holm

_MOST_ROSTER_ROWS = 200_000  # about 2 MB


@dataclass(frozen=True)
class Entry:
    """One analysis.

    Attributes
    ----------
    file : its own page.
    departed : its people who have left the dataset.
    p_adjusted : its permutation test, adjusted over all analyses; NaN if it has none.
    """

    result: Result
    said: Statements
    file: str
    picture: Figure | None
    departed: list[str] | None
    p_adjusted: float


@dataclass(frozen=True)
class Overview:
    """There is no `roster` where it would make the page too large."""

    entries: list[Entry]
    roster: Roster | None


def regions_overview(page: Page) -> Overview | None:
    """Of every analysis in the output folder, whichever command made it; None if there is none."""
    results = read_results(page.output_dir)
    if not results:
        return None
    departed = departed_people(page.output_dir)
    adjusted = holm([result.metrics.p_value for result in results])
    entries = [
        Entry(
            result,
            Statements(result),
            f"{analysis_page(result.stem.name)}.html",
            draw_peak(page, result),
            departed.get(result.stem.name),
            float(p_adjusted),
        )
        for result, p_adjusted in zip(results, adjusted, strict=True)
    ]
    if sum(result.question.n_people for result in results) > _MOST_ROSTER_ROWS:
        return Overview(entries, None)
    return Overview(entries, overview_roster(results, [entry.said.title for entry in entries]))
