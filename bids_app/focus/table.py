"""The group level of focus: one table of all participants, scored where the truth is known."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine.publishing import publish
from bids_app.engine.terminal import counted, listing
from bids_app.focus import files
from bids_app.focus.agreement import agreement
from bids_app.focus.onset_zones import overlap_with
from bids_app.focus.results import RunResult, by_participant, deciding_run, read_results
from neurofoci.intervals import wilson
from neurofoci.tables import read_json, read_own_table

_COLUMNS = ("status", "selected", "side", "region", "polarity", "score", "threshold", "space")


def publish_table(
    output_dir: Path,
    results: list[RunResult],
    failed: dict[str, str],
    zones: dict[str, Path] | None,
) -> str:
    """Write the tables, and return the text for the terminal.

    `failed` gives the reason for each run that has no result. With `zones`, people who have one
    are patients and the others controls.
    """
    people = pd.DataFrame(_person(runs, zones) for runs in by_participant(results).values())
    counts = {
        name: int((people["status"] == name).sum()) for name in ("focus", "none", "inconclusive")
    }
    summary: dict[str, Any] = {"n_participants": len(people), "status": counts, "failed": failed}
    text = (
        f"{counted(len(people), 'participant')}: {counts['focus']} with a focus, "
        f"{counts['none']} with none, {counts['inconclusive']} inconclusive."
    )
    summary["relabelled"] = sorted({r.participant_id for r in results if r.metrics["overridden"]})
    if summary["relabelled"]:
        text += f"\nThese follow a reader's verdicts: {listing(summary['relabelled'])}."
    if zones is not None:
        summary |= _scores(people) | {"onset_zones": {p: str(zones[p]) for p in sorted(zones)}}
        for name, (k, n) in summary["counts"].items():
            text += f"\n{describe_share(name, k, n)}"
    runs = pd.DataFrame(map(_row, results))
    publish(output_dir, {files.RUNS: runs, files.PARTICIPANTS: people, files.SUMMARY: summary})
    return f"{text}\nTable: {output_dir / files.PARTICIPANTS}"


def refresh_table(output_dir: Path) -> None:
    """Make the published tables again, if there are any, from their runs' present verdicts."""
    if (output_dir / files.SUMMARY).exists():
        summary, names = (
            read_json(output_dir / files.SUMMARY),
            set(read_own_table(output_dir / files.RUNS)["run"]),
        )
        results = [result for result in read_results(output_dir) if result.name in names]
        zones = summary.get("onset_zones")
        paths = None if zones is None else {person: Path(zones[person]) for person in zones}
        publish_table(output_dir, results, summary["failed"], paths)


def _row(result: RunResult) -> dict[str, Any]:
    peak = zip("xyz", result.metrics["peak_mm"] or [None] * 3, strict=True)
    row = {"participant_id": result.participant_id, "run": result.name}
    row |= {name: result.metrics[name] for name in _COLUMNS}
    return row | {f"peak_{axis}_mm": value for axis, value in peak}


def _person(runs: list[RunResult], zones: dict[str, Path] | None) -> dict[str, Any]:
    result = deciding_run(runs)
    row = _row(result) | {"n_runs": len(runs)}
    row["agreement"] = agreement(runs)["agreement"] if len(runs) > 1 else None
    if zones is None:
        return row
    zone = zones.get(result.participant_id)
    anywhere, at_peak = astuple(overlap_with(result, zone)) if zone else (None, None)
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
