"""Real healthy runs, responses planted in them, and the analysis of either, kept on disk."""

import pickle
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from neurofoci.confounds import read_confounds
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.maps import Components
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.preparation import PreparedRun, prepare, read_series
from neurofoci.focus.preparation.quality import assess
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.selection.places import Place
from neurofoci.focus.stages import decide_run, measure_components
from neurofoci.focus.verdicts.spread import sources_in
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import template_on
from neurofoci.intervals import wilson
from neurofoci.progress import track
from neurofoci.simulate.scenario import PlantedFocus
from neurofoci.simulate.spikes import draw_onsets, draw_response, focus_course
from neurofoci.tables import read_json
from training.labelling import label_focus

FIRST_SEED = 6_000_000  # far from every seed of training and design


@dataclass(frozen=True, eq=False)
class RealRun:
    """`series` is as it was read, with a row per volume."""

    series: Array
    mask: Array
    grid: Grid
    tr_s: float
    motion: Array

    @property
    def duration_s(self) -> float:
        return len(self.series) * self.tr_s

    def blob(self, centre_mm: Any, radius_mm: float, power: float = 2) -> Array:
        """A weight for each voxel: 1 at the centre and a half at the radius."""
        distances_mm = np.linalg.norm(self.grid.coordinates_mm(self.mask) - centre_mm, axis=1)
        return np.exp2(-np.minimum((distances_mm / radius_mm) ** power, 40))

    def grey_place(self, rng: np.random.Generator) -> Array:
        """Anywhere in the grey matter that the run covers, 12 mm or more from the midline."""
        places_mm = self.grid.coordinates_mm(self.mask)
        is_grey = template_on(self.grid, "gm")[self.mask] > 0.6
        return rng.choice(places_mm[is_grey & (np.abs(places_mm[:, 0]) >= 12)])

    def plus(self, percent: Array, course: Array) -> Self:
        """With a source added, whose size is in percent of each voxel's mean."""
        added = np.outer(course, self.series.mean(axis=0) * percent / 100).astype(np.float32)
        return replace(self, series=self.series + added)

    def parts(self, duration_s: float, step_s: float) -> list[Self]:
        """Every stretch of this length that starts at a multiple of the step, and the last one."""
        n_volumes, last = round(duration_s / self.tr_s), len(self.series)
        starts = {*range(0, last - n_volumes, round(step_s / self.tr_s)), last - n_volumes}
        stretches = [slice(start, start + n_volumes) for start in sorted(starts) if start >= 0]
        return [replace(self, series=self.series[s], motion=self.motion[s]) for s in stretches]

    def prepared(self) -> PreparedRun:
        return prepare(self.series.copy(), self.mask, self.grid, self.tr_s, motion=self.motion)


@dataclass(frozen=True, eq=False)
class Hybrid:
    """A run with a focus: its onset zone as a 3D mask, its response, and its events' onsets."""

    run: RealRun
    zone: Array | None = None
    course: Array | None = None
    onsets_s: Array | None = None


@cache
def real_people(data: Path, work: Path) -> dict[str, list[RealRun]]:
    """The three people of real-runs, and studyforrest's run as neurofoci preprocesses it."""
    if not (out := work / "studyforrest").exists():
        command = Path(sys.executable).with_name("neurofoci")
        subprocess.run([command, data / "studyforrest-raw", out, "participant"], check=True)
    folders = {path.name: path for path in sorted(data.glob("real-runs/sub-*"))}
    folders["studyforrest"] = next(out.glob("sub-*/"))
    return {
        name: [read_run(path) for path in sorted(folder.glob("func/*_desc-preproc_bold.nii.gz"))]
        for name, folder in folders.items()
    }


def read_run(bold: Path) -> RealRun:
    volume = read_volume(str(bold).replace("preproc_bold", "brain_mask"))
    series = read_series(bold, volume.data > 0)
    confounds = f"{str(bold).split('_space-')[0]}_desc-confounds_timeseries.tsv"
    tr_s = read_json(str(bold).replace(".nii.gz", ".json"))["RepetitionTime"]
    motion = read_confounds(confounds, bold, len(series)).motion
    return RealRun(series, volume.data > 0, volume.grid, tr_s, motion)


def plant(runs: list[RealRun], focus: PlantedFocus, rng: np.random.Generator) -> list[Hybrid]:
    """One focus, Gaussian or flat-topped, with new event times in each of a person's runs."""
    centre_mm, power = focus.centre_mm or runs[0].grey_place(rng), rng.choice([2, 8])
    response, hybrids = draw_response(rng, focus.response), []
    for run in runs:
        weights = run.blob(centre_mm, focus.radius_mm, power)
        onsets_s = draw_onsets(rng, focus, run.duration_s)
        course = focus_course(rng, onsets_s, focus.duration_s, response, len(run.series), run.tr_s)
        planted = run.plus(focus.amplitude_percent * weights, course)
        hybrids.append(Hybrid(planted, unmask(weights >= 0.5, run.mask), course, onsets_s))
    return hybrids


def analyse(hybrid: Hybrid) -> DecidedRun:
    """By the default settings, with the columns of `label_focus` in its table."""
    run, motion = hybrid.run.prepared(), hybrid.run.motion
    components, table = measure_components(run, decompose(run)[0], motion)
    labels = label_focus(run, components, hybrid.zone, hybrid.course)
    return measured(run, components, table.join(labels), motion)


def measured(
    run: PreparedRun, components: Components, table: pd.DataFrame, motion: Array | None
) -> DecidedRun:
    """Not yet decided: pass it to `decided`."""
    return DecidedRun(
        "run", table, components.mixing, record_of(run, motion), np.nan, components.peak_signals
    )


def record_of(run: PreparedRun, motion: Array | None) -> dict[str, Any]:
    record = {
        "tr_s": run.tr_s,
        "n_dummy": 0,
        "start_time_s": 0.0,
        "task_conditions": [],
        "quality": vars(assess(run, motion)),
    }
    return record | {"censored_volumes": np.flatnonzero(run.censored).tolist()}


def decided(run: DecidedRun, model_name: str = "default") -> DecidedRun:
    model = Model.load(model_path(model_name))
    return decide_run(run.table, run.mixing, run.peak_signals, run.record, model, run.name)


def foci_of(runs: list[DecidedRun]) -> list[Place]:
    return [source.place for source in sources_in(runs)[0]]


def is_found(runs: list[DecidedRun]) -> bool:
    """Whether the best component of the best focus touches the onset zone."""
    return any(place.best["anywhere"] for place in foci_of(runs)[:1])


def any_run(people: dict[str, list[RealRun]], seed: int) -> RealRun:
    """Of each person in turn."""
    runs = list(people.values())[seed % len(people)]
    return runs[seed // len(people) % len(runs)]


def print_parts(description: str, parts: list[Callable[[Path, Path], dict[str, Any]]]) -> None:
    """Run those that the command line asks for. A list of yes and no is printed as a share."""
    args = read_arguments(description, [part.__name__ for part in parts])
    with threadpool_limits(1):
        for part in (part for part in parts if part.__name__ in args.only):
            for label, value in part(args.data, args.work).items():
                figure = share(value) if isinstance(value, list) else value
                print(f"{part.__name__}, {label}: {figure}")


def kept(work: Path, name: str, make: Callable[[int], Any], seeds: Iterable[int]) -> list[Any]:
    """`make(seed)` for each seed, computed once and then read from the work folder."""
    results, seeds = [], list(seeds)
    for seed in track(seeds, name):
        if not (path := work / f"{name}-{seed}.pickle").exists():
            path.write_bytes(pickle.dumps(make(seed)))
        results.append(pickle.loads(path.read_bytes()))
    return results


def new_seeds(count: int, block: int = 0) -> range:
    return range(start := FIRST_SEED + 10_000 * block, start + count)


def share(hits: Iterable[bool]) -> str:
    """With Wilson's 95% interval."""
    hits = np.fromiter(hits, bool)
    low, high = wilson(hits.mean(), len(hits))
    return f"{hits.sum()}/{len(hits)} = {hits.mean():.1%} ({100 * low:.0f}-{100 * high:.0f})"


def read_arguments(description: str, parts: Iterable[str] = ()) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--work", type=Path, required=True, help="empty it after a change of code")
    if parts := list(parts):
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    return args
