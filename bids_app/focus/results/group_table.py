"""The group level of focus: one table of all participants, scored where the truth is known."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine.publishing import Content, publish
from bids_app.engine.terminal import counted
from bids_app.focus.results import files
from bids_app.focus.results.onset_zones import overlap_with
from bids_app.focus.results.people import PersonResult, read_people
from bids_app.focus.results.runs import RunResult
from bids_app.inputs.names import participant_of
from bids_app.options.settings import Settings
from neurofoci import migrations
from neurofoci.errors import MissingInputError
from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.verdicts import sentences
from neurofoci.focus.verdicts.records import Verdict
from neurofoci.intervals import wilson
from neurofoci.tables import read_json, read_own_table

_COLUMNS = ("side", "region", "polarity", "score", "threshold", "space")


def publish_table(
    output_dir: Path,
    failed: dict[str, str],
    zones: dict[str, Path] | None,
    shelf: str = "",
    only: set[str] | None = None,
) -> str:
    """Write the tables of all who have a result, or `only` of some; return the terminal's text.

    `failed` gives the reason for each run that has no result. With `zones`, people who have one
    are patients and the others controls; the zones are copied, so that the output folder is enough
    to score a reader's verdicts.
    """
    everyone = [p for p in read_people(output_dir) if only is None or p.participant_id in only]
    results = [run for person in everyone for run in person.runs]
    people = pd.DataFrame(_person(person, zones) for person in everyone)
    counts = {
        name: int((people["status"] == name).sum()) for name in ("focus", "none", "inconclusive")
    }
    summary: dict[str, Any] = {"n_participants": len(people), "status": counts, "failed": failed}
    text = (
        f"{counted(len(people), 'participant')}: {counts['focus']} with a focus, "
        f"{counts['none']} with none, {counts['inconclusive']} inconclusive."
    )
    summary["relabelled"] = sorted({r.participant_id for r in results if r.verdict.overridden})
    for row in people[people["relabelled"]].itertuples():
        text += f"\n{row.participant_id} follows a reader's verdicts."
        if row.automatic:
            text += f" The method alone found {row.automatic}."
    copies = {person: f"{files.ONSET_ZONES}/{zone.name}" for person, zone in (zones or {}).items()}
    content: dict[str, Content] = {copies[p]: zone for p, zone in (zones or {}).items()}
    if zones is not None:
        summary |= _scores(people) | {"onset_zones": dict(sorted(copies.items()))}
        for name, (k, n) in summary["counts"].items():
            text += f"\n{describe_share(name, k, n)}"
        if summary["relabelled"]:
            text += "\nA reader took part, so these are not the figures of the automatic method."
    runs = pd.DataFrame(map(_run, results))
    content |= {files.RUNS: runs, files.PARTICIPANTS: people, files.SUMMARY: summary}
    kept = (str(path.relative_to(output_dir)) for path in output_dir.glob(f"{files.ONSET_ZONES}/*"))
    publish(output_dir, content, [name for name in kept if name not in content], shelf)
    return f"{text}\nTable: {output_dir / files.PARTICIPANTS}"


def refresh_table(settings: Settings) -> None:
    """Make the published tables again, if there are any, from the present verdicts."""
    if (path := settings.output_dir / files.SUMMARY).exists():
        summary = read_json(path)
        links = summary.get("onset_zones")
        zones = None if links is None else {p: _zone(links[p], settings) for p in links}
        scored = set(read_own_table(settings.output_dir / files.PARTICIPANTS)["participant_id"])
        publish_table(settings.output_dir, summary["failed"], zones, only=scored)


def earlier_failures(settings: Settings) -> dict[str, str]:
    """The runs that the published table lists as failed, of people whom this command leaves out."""
    path, labels = settings.output_dir / files.SUMMARY, settings.inputs.participants
    failed = read_json(path)["failed"] if labels and path.exists() else {}
    return {name: why for name, why in failed.items() if participant_of(name)[4:] not in labels}


def _zone(link: str, settings: Settings) -> Path:
    paths = migrations.onset_zone_paths(link, settings.output_dir, settings.bids_dir)
    if not (path := next(filter(Path.exists, paths), None)):
        raise MissingInputError(
            f"{link}, an onset zone that the group's table was scored with, is not there. Give "
            "--bids-dir, or run the group level again with --truth."
        )
    return path


def _row(result: RunResult, verdict: Verdict, selected: int | None) -> dict[str, Any]:
    row: dict[str, Any] = {"participant_id": result.participant_id, "run": result.name}
    row |= {"status": verdict.status, "selected": selected}
    row |= {name: getattr(verdict, name) for name in _COLUMNS}
    return row | dict(zip(PEAK_COLUMNS, verdict.peak_mm or [None] * 3, strict=True))


def _reader(runs: list[RunResult], verdict: Verdict) -> dict[str, Any]:
    """Whether a reader changed any verdict, and if so what the method alone found."""
    return {
        "relabelled": any(run.verdict.overridden for run in runs),
        "automatic": sentences.outcome(verdict.automatic) if verdict.automatic else "",
    }


def _run(result: RunResult) -> dict[str, Any]:
    verdict = result.verdict
    return _row(result, verdict, verdict.selected) | _reader([result], verdict)


def _person(person: PersonResult, zones: dict[str, Path] | None) -> dict[str, Any]:
    """`run` and `selected` are the run and component that show the best focus best."""
    verdict, runs, best = person.verdict, person.runs, person.best_evidence
    row = _row(person.best_run, verdict, best.component if best else None)
    row |= {
        "n_runs": len(runs),
        "n_foci": len(verdict.foci),
        "further_foci": "; ".join(f"{focus.side} {focus.region}" for focus in verdict.foci[1:]),
        "generalised": bool(verdict.generalised),
        "unseen": "; ".join(verdict.unseen),
        "spread": "; ".join(f"{p.side} {p.region}" for focus in verdict.foci for p in focus.spread),
        "rests_on": "; ".join(verdict.rests_on),
        "n_runs_left_out": len(runs) + len(verdict.failed) - len(verdict.rests_on),
        **_reader(runs, verdict),
    }
    if zones is None:
        return row
    zone = zones.get(person.participant_id)
    anywhere, at_peak = astuple(overlap_with(person, zone)) if zone else (None, None)
    truth = "patient" if zone else "control"
    return row | {"truth": truth, "overlap": anywhere, "peak_overlap": at_peak}


def _scores(people: pd.DataFrame) -> dict[str, Any]:
    """The thesis's measures. An inconclusive person is neither a positive nor a negative."""
    usable = people[people["status"] != "inconclusive"]
    patients, controls = (usable[usable["truth"] == name] for name in ("patient", "control"))
    correct = {
        "sensitivity": patients["overlap"],
        "peak_sensitivity": patients["peak_overlap"],
        "specificity": controls["status"] == "none",
    }
    counts = {name: (int(hits.sum()), len(hits)) for name, hits in correct.items()}
    shares = {name: k / n if n else None for name, (k, n) in counts.items()}
    intervals = {name: wilson(k / n, n) if n else None for name, (k, n) in counts.items()}
    return shares | {"counts": counts, "intervals": intervals}


def describe_share(name: str, k: int, n: int) -> str:
    title = name.replace("_", " ").capitalize()
    if not n:
        return f"{title}: nobody to measure it on."
    low, high = wilson(k / n, n)
    return f"{title}: {k} of {n}, {k / n:.2f} (95% interval {low:.2f} to {high:.2f})."
