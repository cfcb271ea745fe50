"""What denoising leaves of responses and of artefacts that are planted in real runs.

    python -m benchmarks.focus.denoising --data DIR --work DIR

The runs were acquired at a TR of 2 s. For a longer TR they are sampled more sparsely. For a shorter
one they are interpolated, and get white noise at each voxel's own level in the new frequencies.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.focus.hybrids import RealRun, kept, new_seeds, read_arguments, real_people
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.features.geometry import MaskGeometry
from neurofoci.focus.maps import Components
from neurofoci.focus.preparation import PreparedRun, high_passed
from neurofoci.focus.selection.denoising import remove_artefacts
from neurofoci.focus.stages import builtin_artefacts, measure_components
from neurofoci.focus.timecourses.spectra import power_spectra, resample_courses, standardise
from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import template_on
from neurofoci.simulate.activity import DEFAULT_NETWORK_MM
from neurofoci.simulate.timecourses import Courses

TRS_S = (0.5, 1.0, 2.0, 2.0, 3.0, 4.5, 7.0)
KINDS = ("blocks", "events", "network")
N_RESPONSES, N_ARTEFACTS = 21, 7
SYSTEMS_MM = {
    "auditory": [[-54, -20, 6], [54, -20, 6]],
    "hand": [[-38, -22, 58], [-4, -10, 54]],
    "face": [[-56, -8, 32], [56, -8, 32]],
    "visual": [[-14, -92, 2], [14, -92, 2]],
    "default": DEFAULT_NETWORK_MM,
    "frontoparietal": [[44, 26, 30], [46, -52, 46]],
}


def main() -> None:
    args = read_arguments(__doc__)
    left = responses_left(args.data, args.work)
    for by in ("tr_s", "kind", "person"):
        print(left.groupby(by)[["neurofoci", "aroma"]].agg(["mean", "min"]).round(2), "\n")
    print(left[["neurofoci", "aroma"]].agg(["mean", "min"]).round(3), "\n")
    make = partial(artefact_case, real_people(args.data, args.work))
    artefacts = pd.concat(kept(args.work, "artefacts", make, new_seeds(N_ARTEFACTS, 21)))
    print(
        f"Variance left, where no denoising leaves 1:\n{artefacts.groupby(level=0).mean().round(2)}"
    )


def responses_left(data: Path, work: Path) -> pd.DataFrame:
    make = partial(response_case, real_people(data, work))
    return pd.DataFrame(kept(work, "response", make, new_seeds(N_RESPONSES, 20)))


def response_case(people: dict[str, list[RealRun]], seed: int) -> dict[str, object]:
    """The share of a planted response that is left: 1 less what denoising removed along it."""
    rng, tr_s, kind = np.random.default_rng(seed), TRS_S[seed % 7], KINDS[seed // 7 % 3]
    long_enough = [name for name, runs in people.items() if runs[0].duration_s / tr_s >= 40]
    person, system = rng.choice(long_enough), rng.choice(list(SYSTEMS_MM))
    run = at_tr(people[person][rng.integers(len(people[person]))], tr_s, rng)
    courses = Courses(rng, len(run.series), tr_s)
    course = courses.slow() if kind == "network" else courses.task(kind == "blocks")[:, 0]
    pattern = np.max([run.blob(node, rng.uniform(9, 14)) for node in SYSTEMS_MM[system]], axis=0)
    pattern *= template_on(run.grid, "gm")[run.mask]
    planted = run.plus(rng.uniform(0.4, 1.2) * pattern, standardise(course))  # SD in percent
    core, regressor = pattern > pattern.max() / 2, high_passed(course, tr_s)
    size = regressor @ (planted.series - run.series)[:, core].mean(axis=1)
    left = {
        name: 1 - regressor @ (planted.series - series)[:, core].mean(axis=1) / size
        for name, series in denoised(planted).items()
    }
    return left | {"tr_s": tr_s, "kind": kind, "person": person, "system": system}


def artefact_case(people: dict[str, list[RealRun]], seed: int) -> pd.DataFrame:
    """The variance left of the run's own motion, and of three artefacts planted together."""
    rng, runs = np.random.default_rng(seed), [run for runs in people.values() for run in runs]
    run = planted = runs[seed % len(runs)]
    courses, points_mm = Courses(rng, len(run.series), run.tr_s), run.grid.coordinates_mm(run.mask)
    place_mm, geometry = run.grey_place(rng), MaskGeometry.of(run.mask, run.grid)
    artefacts = {
        "pulsing ventricles": (2.0 * ventricles(run), courses.pulse()),
        "flickering slice": (
            np.exp2(-(((points_mm[:, 2] - place_mm[2]) / 3) ** 2)) * run.blob(place_mm, 45),
            courses.white(),
        ),
        "shifting edge": (
            2 * np.clip(1 - geometry.depth_mm / 6, 0, 1) * np.tanh((points_mm[:, 1] + 18) / 30),
            standardise(courses.slow() + 0.5 * courses.white()),
        ),
    }
    for pattern, course in artefacts.values():
        planted = planted.plus(pattern, course)
    moves = np.linalg.qr(np.diff(run.motion, axis=0))[0]
    sizes = {"motion": (run, partial(_beyond_chance, moves))}
    for name, (pattern, course) in artefacts.items():
        sizes[name] = planted, partial(_squared_size, pattern, high_passed(course, run.tr_s))
    after = {source: denoised(source) for source in (run, planted)}
    return pd.DataFrame(
        {
            name: {
                method: size(series) / size(source.series)
                for method, series in after[source].items()
            }
            for name, (source, size) in sizes.items()
        }
    ).T


def _beyond_chance(basis: Array, series: Array) -> float:
    """The variance of the changes between volumes that the changes in position explain."""
    steps = np.diff(series, axis=0)
    explained, total = np.sum((basis.T @ steps) ** 2), np.sum(steps**2, dtype=float)
    return explained - (total - explained) * basis.shape[1] / (len(basis) - basis.shape[1])


def _squared_size(pattern: Array, course: Array, series: Array) -> float:
    return float(course @ series @ pattern) ** 2


def at_tr(run: RealRun, tr_s: float, rng: np.random.Generator) -> RealRun:
    series = resample_courses(run.series, run.tr_s, tr_s).astype(np.float32)
    if tr_s < 0.9 * run.tr_s:
        level = np.median(np.abs(np.diff(run.series, 2, axis=0)), axis=0) / 0.6745 / np.sqrt(6)
        noise = rng.standard_normal(series.shape, np.float32)
        series += noise * level * np.float32(np.sqrt(1 - tr_s / run.tr_s))
    return replace(
        run, series=series, tr_s=tr_s, motion=resample_courses(run.motion, run.tr_s, tr_s)
    )


def denoised(real: RealRun) -> dict[str, Array]:
    """By neurofoci, and by ICA-AROMA's rule and plain regression, on the same components."""
    run = real.prepared()
    components, table = measure_components(run, decompose(run)[0], real.motion)
    ours, is_artefact = real.series.copy(), builtin_artefacts(table)["artefact_reason"].notna()
    remove_artefacts(ours, components.mixing, is_artefact.to_numpy(), run.tr_s, run.censored)
    noise = aroma_rule(run, components, real)
    weights = np.linalg.pinv(components.mixing)[noise] @ (real.series - real.series.mean(axis=0))
    return {"neurofoci": ours, "aroma": real.series - components.mixing[:, noise] @ weights}


def aroma_rule(run: PreparedRun, components: Components, real: RealRun) -> Array:
    """The published limits (Pruim et al. 2015), on our own masks of the edge and the ventricles."""
    weights = np.abs(components.maps) * (np.abs(components.maps) > 2.5) + 1e-9
    at_edge = MaskGeometry.of(run.mask, run.grid).depth_mm < 6
    fluid, edge = (weights @ mask / weights.sum(axis=1) for mask in (ventricles(real), at_edge))
    motion = np.hstack([real.motion, np.diff(real.motion, axis=0, prepend=real.motion[:1])])
    motion = np.hstack([np.roll(motion, shift, axis=0) for shift in (-1, 0, 1)])
    correlations = [
        np.abs(standardise(components.mixing**power).T @ standardise(motion**power)) / len(motion)
        for power in (1, 2)
    ]
    moving = -19.975 + 9.951 * np.max(correlations, axis=(0, 2)) + 24.833 * edge > 0
    return (fluid > 0.1) | (high_frequency_content(components.mixing, run.tr_s) > 0.35) | moving


def high_frequency_content(courses: Array, tr_s: float) -> Array:
    """Where half of the power above 0.01 Hz is reached, from 0 there to 1 at Nyquist."""
    hz, power = power_spectra(courses, tr_s)
    hz, cumulative = hz[hz > 0.01], power[hz > 0.01].cumsum(axis=0)
    return (hz[(cumulative < cumulative[-1] / 2).sum(axis=0)] - 0.01) / (hz[-1] - 0.01)


def ventricles(run: RealRun) -> Array:
    fluid = default_structures().query("tissue == 'fluid'").index
    return np.isin(resample(load_atlas().labels, run.grid, order=0), fluid)[run.mask]


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
