"""Simulated cohorts and runs as BIDS derivative datasets, with their truth beside them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from bids_app.engine.derivative import BIDS_VERSION, DESCRIPTION, check_writable
from bids_app.inputs.names import build_name
from neurofoci import __version__
from neurofoci.confounds import MOTION_COLUMNS
from neurofoci.errors import UsageError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import write_frames, write_volume
from neurofoci.imaging.template import SPACE
from neurofoci.progress import track
from neurofoci.simulate.clinic import simulate_clinic
from neurofoci.simulate.cohort import Modality, SimulatedCohort
from neurofoci.simulate.run import SimulatedRun, simulate_run
from neurofoci.simulate.scenario import Scenario
from neurofoci.tables import write_json, write_table

TRUTH = Path("derivatives", "truth")
_COHORT_FILES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "GM": ("anat", "label-GM_desc-modulated_probseg", {}),
    "T1w": ("anat", "desc-preproc_T1w", {"SkullStripped": True}),
    "pet": ("pet", "desc-preproc_pet", {"SkullStripped": True, "TracerName": "FDG"}),
    "CBF": ("perf", "cbf", {"Units": "mL/100g/min"}),
}
_FIRST_YEAR, _FOLLOW_UP_YEARS = 2020, {"bl": 0, "m24": 2}


def planted_path(root: Path, modality: str) -> Path:
    return root / TRUTH / "group" / f"mod-{modality}_space-{SPACE}_desc-planted_mask.nii.gz"


def write_cohorts(
    folder: Path, cohorts: Sequence[SimulatedCohort], follow_up: bool = False
) -> None:
    """The same people in one or more modalities, and the planted voxels of each."""
    with _new_dataset(folder, "Simulated cohort") as root:
        write_table(root / "participants.tsv", cohorts[0].people)
        people = list(cohorts[0].people["participant_id"])
        for cohort in cohorts:
            for row, person in enumerate(track(people, f"simulating {cohort.modality}")):
                for session in _FOLLOW_UP_YEARS if follow_up else [""]:
                    _write_map(root, cohort, row, person, session)
            _write_image(planted_path(root, cohort.modality), cohort.truth, cohort.grid)
        dates = [f"{_FIRST_YEAR + years}-01-15T09:00:00" for years in _FOLLOW_UP_YEARS.values()]
        sessions = {"session_id": [f"ses-{name}" for name in _FOLLOW_UP_YEARS], "acq_time": dates}
        for person in people if follow_up else ():
            write_table(root / person / f"{person}_sessions.tsv", pd.DataFrame(sessions))


def write_clinic(folder: Path, n_controls: int, voxel_mm: float, seed: int = 0) -> None:
    """Grey matter and FDG-PET of a few patients and of controls."""
    kinds: tuple[Modality, ...] = "GM", "pet"
    write_cohorts(folder, [simulate_clinic(kind, n_controls, voxel_mm, seed) for kind in kinds])


def _write_map(root: Path, cohort: SimulatedCohort, row: int, person: str, session: str) -> None:
    datatype, ending, sidecar = _COHORT_FILES[cohort.modality]
    entities = {"sub": person[4:], "space": SPACE} | ({"ses": session} if session else {})
    stem = f"{root / build_name(datatype, entities)}_{ending}"
    _write_image(f"{stem}.nii.gz", cohort.image(row, _FOLLOW_UP_YEARS.get(session, 0)), cohort.grid)
    if sidecar:
        write_json(f"{stem}.json", sidecar)


def write_runs(folder: Path, scenarios: Mapping[int, Scenario]) -> None:
    """A person for each seed, named as fMRIPrep would, and the onset zone of each patient."""
    with _new_dataset(folder, "Simulated fMRI runs") as root:
        people = []
        for index, seed in enumerate(track(scenarios, "simulating runs"), 1):
            run = simulate_run(seed, scenarios[seed])
            write_run(root, f"{index:02}", run)
            people.append(
                {
                    "participant_id": f"sub-{index:02}",
                    "group": "patient" if run.truth.side else "control",
                    "side": run.truth.side,
                    "n_spikes": len(run.truth.spike_times_s),
                }
            )
        write_table(root / "participants.tsv", pd.DataFrame(people))


def write_run(
    root: Path, subject: str, run: SimulatedRun, entities: dict[str, str] | None = None
) -> None:
    """A patient's spike times lie beside the run, as from EEG, and again with the truth."""
    stem = root / build_name("func", {"sub": subject, "task": "rest"} | (entities or {}))
    series = f"{stem}_space-{SPACE}_desc-preproc_bold"
    _write_image(f"{stem}_space-{SPACE}_desc-brain_mask.nii.gz", run.mask, run.grid)
    write_frames(f"{series}.nii.gz", run.frames(), run.grid, len(run.series), run.tr_s)
    sidecar = {"RepetitionTime": run.tr_s, "TaskName": "rest", "SkullStripped": True}
    write_json(f"{series}.json", sidecar)
    motion = pd.DataFrame(run.motion, columns=MOTION_COLUMNS)
    write_table(f"{stem}_desc-confounds_timeseries.tsv", motion)
    if run.truth.onset_zone is not None:
        zone = root / TRUTH / build_name("anat", {"sub": subject, "space": SPACE, "label": "SOZ"})
        _write_image(f"{zone}_mask.nii.gz", run.truth.onset_zone, run.grid)
        events = root / TRUTH / f"{stem.relative_to(root)}_events.tsv"
        events.parent.mkdir(parents=True, exist_ok=True)
        spikes = {"onset": run.truth.spike_times_s, "duration": 0, "trial_type": "spike"}
        for path in (events, f"{stem}_events.tsv"):
            write_table(path, pd.DataFrame(spikes))


def _write_image(path: str | Path, data: Array, grid: Grid) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_volume(path, data, grid)


@contextmanager
def _new_dataset(folder: Path, name: str) -> Iterator[Path]:
    """A hidden folder whose content moves into `folder` once it is whole, description last."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not empty. Choose a new folder.")
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as hidden:
        root = Path(hidden)
        (root / TRUTH).mkdir(parents=True)
        for top, title in [(root, name), (root / TRUTH, f"{name}: what was planted")]:
            description = {"Name": title, "BIDSVersion": BIDS_VERSION, "DatasetType": "derivative"}
            made_by = [{"Name": "neurofoci-tools simulate", "Version": __version__}]
            write_json(top / DESCRIPTION, description | {"GeneratedBy": made_by})
            (top / ".bidsignore").write_text("*_timeseries.tsv\n*_cbf.*\ngroup\n")
        yield root
        for path in sorted(root.iterdir(), key=lambda path: path.name == DESCRIPTION):
            path.rename(folder / path.name)
