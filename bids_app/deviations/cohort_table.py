"""The group's table of everyone who was set against one set of norms."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bids_app.deviations import files
from bids_app.deviations.planning import Assessing, alpha_of
from bids_app.deviations.results import CohortMetrics, PublishedAssessment, PublishedCohort
from bids_app.engine.publishing import publish
from bids_app.engine.runner import Runner
from bids_app.inputs.names import natural_order
from bids_app.inputs.scan import Scan
from neurofoci.deviations.norms.record import shared_norms
from neurofoci.records import to_json
from neurofoci.tables import read_json
from neurofoci.wording import listing

_OF_THE_FINDING = ["side", "region", "direction", "percent", "volume_mm3"]
_COLUMNS = ["participant_id", "session_id", "group", "in_norms", "status", "p_value", "n_findings"]
_COLUMNS += [*_OF_THE_FINDING, "reason"]


def publish_cohort(
    assessing: Assessing, results: Mapping[Scan, PublishedAssessment], runner: Runner
) -> PublishedCohort:
    settings, norms = runner.settings, shared_norms(assessing.norms_file)
    stem = settings.output_dir / assessing.stem
    left_out = read_json(f"{stem}_{files.NORMS_SIDECAR}")["left_out"] if assessing.controls else {}
    samples = [*filter(None, [assessing.controls]), *assessing.visits]
    metrics = CohortMetrics(
        modality=assessing.modality,
        norms=norms.summary,
        norms_file=assessing.norms_file.name,
        n_controls=norms.n_controls,
        direction=settings.deviations.direction or norms.description.direction,
        alpha=alpha_of(settings, norms),
        left_out=left_out,
        notes=list(dict.fromkeys(note for sample in samples for note in sample.notes)),
    )
    people = _table(assessing, results)
    contents = {files.PEOPLE: people, files.GROUP_METRICS: to_json(metrics)}
    named = {f"{assessing.stem}_{ending}": content for ending, content in contents.items()}
    publish(settings.output_dir, named, shelf=runner.shelf)
    return PublishedCohort(stem, metrics, people)


def _table(assessing: Assessing, results: Mapping[Scan, PublishedAssessment]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for member in (member for visit in assessing.visits for member in visit.members):
        session = member.scan.entities.get("ses")
        row = {
            "participant_id": member.participant_id,
            "session_id": session and f"ses-{session}",
            "group": member.group or None,
        }
        result = results.get(member.scan)
        rows.append(row | (_measures(result) if result else {"reason": "the assessment failed"}))
    for person, reason in assessing.unassessed.items():
        rows.append({"participant_id": person, "reason": reason})
    rows.sort(key=lambda row: natural_order(row["participant_id"]))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"n_findings": "Int64"})
    table["in_norms"] = table["in_norms"].eq(True)
    return table if table["session_id"].notna().any() else table.drop(columns="session_id")


def _measures(result: PublishedAssessment) -> dict[str, Any]:
    row = {
        "in_norms": result.is_control,
        "status": result.status,
        "p_value": result.p_value,
        "n_findings": len(result.findings),
        "reason": "; ".join(result.doubts) or None,
    }
    for main in result.findings[:1]:
        row |= {name: getattr(main, name) for name in _OF_THE_FINDING}
    return row


def cohort_lines(cohort: PublishedCohort) -> list[str]:
    """A title, the counts of each group, and who is left out."""
    metrics = cohort.metrics
    lines = [f"{metrics.modality} against {metrics.n_controls} controls ({metrics.norms.controls})"]
    for group, counts in cohort.counts().to_dict("index").items():
        lines.append(f"{group}: {', '.join(f'{n} {status}' for status, n in counts.items())}")
    unassessed = cohort.people[cohort.people["status"].isna()]
    reasons = {
        "Left out of the norms": metrics.left_out,
        "Not assessed": dict(zip(unassessed["participant_id"], unassessed["reason"], strict=True)),
    }
    for title, people in reasons.items():
        if people:
            lines.append(f"{title}: {listing((f'{p} ({why})' for p, why in people.items()), 6)}")
    return lines
