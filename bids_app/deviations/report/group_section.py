"""What deviations supplies to the group's page."""

from dataclasses import dataclass

import pandas as pd

from bids_app.deviations.results import CohortMetrics, PublishedCohort, read_cohorts
from bids_app.reports import wording
from bids_app.reports.page import Page
from bids_app.reports.roster import Column, Roster
from neurofoci.deviations.assessing.verdict import measured_in, title_of
from neurofoci.kinds import kind_named


@dataclass(frozen=True)
class ShownCohort:
    """`counts` has each group's number of scans of each status."""

    name: str
    title: str
    measure: str
    metrics: CohortMetrics
    counts: dict[str, dict[str, int]]
    roster: Roster


def group_part(page: Page) -> list[ShownCohort]:
    return list(map(_shown, read_cohorts(page.output_dir)))


def _shown(cohort: PublishedCohort) -> ShownCohort:
    metrics, kind = cohort.metrics, kind_named(cohort.metrics.modality)
    return ShownCohort(
        name=cohort.stem.name,
        title=title_of(kind, metrics.norms.tracer),
        measure=measured_in(kind),
        metrics=metrics,
        counts=cohort.counts().to_dict("index"),
        roster=_roster(cohort.people),
    )


def _roster(people: pd.DataFrame) -> Roster:
    """The abnormal come first."""
    ranks = people["status"].map({"abnormal": 0, "inconclusive": 1, "none": 3}).fillna(2)
    people = people.assign(rank=ranks).sort_values(["rank", "p_value"], kind="stable")
    places = people["side"].astype("string") + " " + people["region"].astype("string")
    columns = [Column.of_text("Participant", people["participant_id"])]
    if "session_id" in people:
        columns.append(Column.of_text("Session", people["session_id"]))
    columns += [
        Column.of_text("Group", people["group"]),
        Column.of_text("Result", people["status"].fillna("not assessed")),
        Column.of_numbers("p", people["p_value"], wording.p_value),
        Column.of_text("Main finding", places),
        Column.of_numbers("Change", people["percent"], wording.signed_percent),
        Column.of_numbers("mL", people["volume_mm3"] / 1000, lambda ml: wording.number(ml, 1)),
    ]
    if people["reason"].notna().any():
        columns.append(Column.of_text("Doubt", people["reason"]))
    return Roster(columns)
