"""Each person's published verdict, from all their runs."""

from dataclasses import dataclass, replace
from pathlib import Path

from bids_app.engine.publishing import digest_of
from bids_app.focus.results import files
from bids_app.focus.results.failures import failure_files, read_failures
from bids_app.focus.results.runs import RunResult, by_participant, read_results
from bids_app.inputs.names import as_label
from neurofoci.findings import Finding
from neurofoci.focus.files import read_person_verdict
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from neurofoci.focus.verdicts.person import judge_person
from neurofoci.focus.verdicts.records import PersonVerdict, RunEvidence
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume


@dataclass(frozen=True, eq=False)
class PersonResult:
    """`verdict` is desc-pooled_metrics.json.

    Where that is missing or older than the runs, the verdict is made from the runs on reading,
    and `unsaved_maps` holds the maps that no file has.
    """

    stem: Path
    runs: list[RunResult]
    verdict: PersonVerdict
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

    def findings(self) -> list[Finding]:
        """Every focus, and then each significant response to spikes, with its file as `map`."""
        stem = self.stem.relative_to(self.stem.parents[1])
        found: list[Finding] = []
        for number, focus in enumerate(self.verdict.foci, 1):
            is_saved = self.unsaved_maps is None and number <= MAX_FOCUS_MAPS
            mask = f"{stem}_{files.pooled_mask(number)}" if is_saved else None
            found.append(replace(focus, map=mask))
        return [*found, *filter(None, map(self.spike_finding, self.verdict.spikes or {}))]

    def spike_finding(self, kind: str) -> Finding | None:
        place = (self.verdict.spikes or {})[kind].finding
        name = self.path(files.spike_map(as_label(kind))).relative_to(self.stem.parents[1])
        return place and replace(place, map=str(name))

    @property
    def best_evidence(self) -> RunEvidence | None:
        """The run and component that show the first focus best."""
        return self.verdict.foci[0].best_evidence if self.verdict.foci else None

    @property
    def best_run(self) -> RunResult:
        """That run, or else one that can rule a focus out."""
        if best := self.best_evidence:
            return next(run for run in self.runs if run.name == best.run)
        return min(self.runs, key=lambda run: run.verdict.status == "inconclusive")


def person_stem(output_dir: Path, runs: list[RunResult]) -> Path:
    person = runs[0].participant_id
    return output_dir / person / f"{person}_space-{runs[0].verdict.space}"


def verdicts_digest(output_dir: Path, runs: list[RunResult]) -> str:
    """A person's verdict records it, to tell when their runs have changed."""
    endings = files.VERDICT, files.FEATURES
    analysed = [run.path(ending) for run in runs for ending in endings]
    return digest_of(*analysed, *failure_files(output_dir, runs[0].participant_id))


def stored_verdict(output_dir: Path, runs: list[RunResult]) -> PersonVerdict | None:
    """The person's published verdict, if it was made from these runs as they are now."""
    path = Path(f"{person_stem(output_dir, runs)}_{files.POOLED}")
    if not path.exists():
        return None
    verdict = read_person_verdict(path)
    return verdict if verdict.made_from == verdicts_digest(output_dir, runs) else None


def read_people(output_dir: Path, participant_id: str = "sub-*") -> list[PersonResult]:
    """One person, or all who have a result."""
    people = by_participant(read_results(output_dir, participant_id))
    return [_read_person(output_dir, runs) for runs in people.values()]


def _read_person(output_dir: Path, runs: list[RunResult]) -> PersonResult:
    stem = person_stem(output_dir, runs)
    if stored := stored_verdict(output_dir, runs):
        return PersonResult(stem, runs, stored)
    saved = [run.saved for run in runs]
    verdict, maps = judge_person(
        [run.decided() for run in saved],
        lambda run, number: saved[run].z_map(number),
        load_atlas(),
        failed=read_failures(output_dir, runs[0].participant_id),
    )
    verdict = replace(verdict, space=runs[0].verdict.space)
    return PersonResult(stem, runs, verdict, [Volume(focus.z, focus.grid) for focus in maps])
