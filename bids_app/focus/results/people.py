"""Each person's published verdict, from all their runs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult, by_participant, read_results
from neurofoci.focus.selection.person import judge_person
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.tables import read_json


@dataclass(frozen=True, eq=False)
class PersonResult:
    """`metrics` is desc-pooled_metrics.json.

    Where that is missing or older than the runs, as in a folder of release 0.1.0, the verdict is
    made from the runs on reading, and `unsaved_maps` holds the maps that no file has.
    """

    stem: Path
    runs: list[RunResult]
    metrics: dict[str, Any]
    unsaved_maps: list[Volume] | None = None

    @property
    def participant_id(self) -> str:
        return self.runs[0].participant_id

    def path(self, ending: str) -> Path:
        return Path(f"{self.stem}_{ending}")

    def native_path(self, ending: str) -> Path:
        return self.stem.with_name(f"{self.participant_id}_space-T1w_{ending}")

    def z_map(self, number: int = 1) -> Volume:
        """Of a focus, by its number."""
        if self.unsaved_maps is not None:
            return self.unsaved_maps[number - 1]
        return read_volume(self.path(files.pooled_map(number)))

    def native_map(self, number: int = 1) -> Path | None:
        """The same on the person's T1w, if it is there."""
        path = self.native_path(files.pooled_map(number))
        if self.unsaved_maps is not None:  # the best run's own map stands in for the first focus
            path = self.best_run.native_path(files.FOCUS_MAP)
        return path if path.exists() and (self.unsaved_maps is None or number == 1) else None

    @property
    def best_evidence(self) -> dict[str, Any] | None:
        """The run and component that show the first focus best."""
        if not self.metrics["foci"]:
            return None
        shown = [one for one in self.metrics["foci"][0]["runs"] if one["component"]]
        return max(shown, key=lambda one: one["score"])

    @property
    def best_run(self) -> RunResult:
        """That run, or else one that can rule a focus out."""
        if best := self.best_evidence:
            return next(run for run in self.runs if run.name == best["run"])
        return min(self.runs, key=lambda run: run.metrics["status"] == "inconclusive")


def person_stem(output_dir: Path, runs: list[RunResult]) -> Path:
    person = runs[0].participant_id
    return output_dir / person / f"{person}_space-{runs[0].metrics['space']}"


def digest_of(paths: Iterable[Path]) -> str:
    """Of these files' content. A person's files record it, to tell when their runs have changed."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def verdicts_digest(runs: list[RunResult]) -> str:
    return digest_of(run.path(ending) for run in runs for ending in (files.VERDICT, files.FEATURES))


def stored_verdict(output_dir: Path, runs: list[RunResult]) -> dict[str, Any] | None:
    """The person's published verdict, if it was made from these runs as they are now."""
    path = Path(f"{person_stem(output_dir, runs)}_{files.POOLED}")
    if path.exists() and (metrics := read_json(path))["made_from"] == verdicts_digest(runs):
        return metrics
    return None


def read_people(output_dir: Path, participant_id: str = "sub-*") -> list[PersonResult]:
    """One person, or all who have a result."""
    people = by_participant(read_results(output_dir, participant_id))
    return [_read_person(output_dir, runs) for runs in people.values()]


def _read_person(output_dir: Path, runs: list[RunResult]) -> PersonResult:
    stem = person_stem(output_dir, runs)
    if metrics := stored_verdict(output_dir, runs):
        return PersonResult(stem, runs, metrics)
    saved = [run.saved for run in runs]
    metrics, maps = judge_person(
        [run.decided() for run in saved], lambda run, number: saved[run].z_map(number), load_atlas()
    )
    metrics["space"] = runs[0].metrics["space"]
    return PersonResult(stem, runs, metrics, [Volume(one.z, one.grid) for one in maps])
