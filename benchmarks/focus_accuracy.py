"""Sensitivity and specificity of the shipped focus models on runs that they never saw.

    python -m benchmarks.focus_accuracy --data DIR --work DIR

`--data` holds ic-labels, studyforrest-raw and melodic-pixar. Measured components are kept in
`--work`, so a second call only decides again: empty it after a change to the measuring code.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from neurofoci.confounds import read_confounds
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.features import measure
from neurofoci.focus.maps import Components, z_maps
from neurofoci.focus.model import ARTEFACT_FILTER, FOCUS_MODELS, Model, model_path
from neurofoci.focus.networks import SHIPPED, shipped_networks
from neurofoci.focus.networks.rhythm import rhythm_statistics
from neurofoci.focus.preparation import PreparedRun, high_passed, prepare, read_series
from neurofoci.focus.preparation.quality import assess, volume_change
from neurofoci.focus.selection import decide, filter_artefacts
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.timecourses.spectra import power_spectra
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import template_on
from neurofoci.intervals import wilson
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.simulate.labelled import RESERVED_SUBJECTS, LabelledRun, read_labelled_runs
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, draw_focus, draw_scenario
from neurofoci.simulate.spikes import draw_response, draw_spike_times, plant_spikes
from neurofoci.tables import read_own_table, write_table
from training.labelling import analyse, label_components, label_focus

FIRST_SEED = 2_000_000  # far from every training seed
N_SIMULATED, N_HYBRIDS = 400, 100
SURVIVAL = "recovered foci that survive the filter"
STRATA = {"amplitude_percent": [0.7, 1, 1.5, 2, 3.01], "n_spikes": [3, 10, 40, 131]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    args = parser.parse_args()
    for title, runs in cohorts(args.data, args.work).items():
        columns = {
            name: {label: share(hits) for label, hits in tally(runs, name).items() if len(hits)}
            for name in FOCUS_MODELS
        }
        print(f"\n{title}\n{pd.DataFrame(columns).to_string()}\n")
    healthy = {
        "studyforrest": hybrid_run(args.data, args.work, None),
        "pixar": pixar_run(args.data),
    }
    for (title, run), name in product(healthy.items(), FOCUS_MODELS):
        result = outcome(run, Model.load(model_path(name)))
        print(f"{title}, {name}: selected {result['selected']}, top score {result['top']:.2f}")
    print(f"AUC on human labels: {human_label_aucs(args.data)}")


def headline(data: Path, work: Path) -> dict[str, float]:
    """The figures that have a target."""
    runs = cohorts(data, work)
    ours, thesis = (tally(runs["simulated"], name) for name in ("default", "thesis"))
    hybrid = tally(runs["hybrid"], "default")
    return {
        "simulated_sensitivity": ours["sensitivity"].mean(),
        "simulated_specificity": ours["specificity"].mean(),
        "hybrid_sensitivity": hybrid["sensitivity"].mean(),
        "thesis_sensitivity": thesis["sensitivity"].mean(),
        "thesis_specificity": thesis["specificity"].mean(),
        "survival": pd.concat([ours[SURVIVAL], hybrid[SURVIVAL]]).mean(),
        **human_label_aucs(data),
    }


def cohorts(data: Path, work: Path) -> dict[str, list[pd.DataFrame]]:
    work.mkdir(parents=True, exist_ok=True)
    real = read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS)
    studyforrest(data, work)  # before the threads ask for it
    return {
        "simulated": cohort(work / "simulated", N_SIMULATED, partial(held_out_run, real)),
        "hybrid": cohort(work / "hybrid", N_HYBRIDS, partial(hybrid_run, data, work)),
    }


def cohort(stem: Path, n_runs: int, make: Callable[[int], pd.DataFrame]) -> list[pd.DataFrame]:
    def kept(seed: int) -> pd.DataFrame:
        if not (path := Path(f"{stem}-{seed}.tsv")).exists():
            write_table(path, make(seed))
        return read_own_table(path)

    seeds = range(FIRST_SEED, FIRST_SEED + n_runs)
    return list(track(thread_map(kept, seeds, 2), stem.name, n_runs))


def held_out_run(real: list[LabelledRun], seed: int) -> pd.DataFrame:
    scenario = draw_scenario(seed, patient=seed % 2 == 0, held_out=True)
    simulated = simulate_run(seed, scenario, real[seed * 5 % len(real)] if seed % 3 else None)
    run, components = analyse(simulated)
    table = measured(run, components, simulated.motion, scenario.focus)
    return table.join(label_components(simulated, run, components))


def hybrid_run(data: Path, work: Path, seed: int | None) -> pd.DataFrame:
    """A focus planted in the preprocessed studyforrest run; without a seed, that run as it is."""
    series, mask, grid, motion = studyforrest(data, work)
    focus, zone, course, tr_s = None, None, np.empty(0), 2.0
    if seed is not None:
        rng, places_mm = np.random.default_rng(seed), grid.coordinates_mm(mask)
        focus = draw_focus(rng, held_out=True)
        grey = (template_on(grid, "gm")[mask] > 0.6) & (np.abs(places_mm[:, 0]) >= 12)
        distances_mm = np.linalg.norm(places_mm - rng.choice(places_mm[grey]), axis=1)
        weights = np.exp2(-np.minimum((distances_mm / focus.radius_mm) ** rng.choice([2, 8]), 40))
        times_s = draw_spike_times(rng, focus.n_spikes, len(series) * tr_s, focus.bursts)
        response = draw_response(rng, focus.response)
        series = plant_spikes(series.T, weights, times_s, tr_s, focus.amplitude_percent, response).T
        zone, course = (
            unmask(weights >= 0.5, mask),
            event_course(times_s, len(series), tr_s, response),
        )
    run = prepare(np.array(series, order="C"), mask, grid, tr_s)
    components = z_maps(run, decompose(run)[0])
    return measured(run, components, motion, focus).join(label_focus(run, components, zone, course))


@cache
def studyforrest(data: Path, work: Path) -> tuple[Array, Array, Grid, Array | None]:
    out = work / "studyforrest"
    if not out.exists():
        command = Path(sys.executable).with_name("neurofoci")
        subprocess.run([command, data / "studyforrest-raw", out, "participant"], check=True)
    bold, mask_path, confounds = (
        next(out.glob(f"sub-*/func/*_desc-{ending}"))
        for ending in ("preproc_bold.nii.gz", "brain_mask.nii.gz", "confounds_timeseries.tsv")
    )
    volume = read_volume(mask_path)
    series = read_series(bold, volume.data > 0)
    return series, volume.data > 0, volume.grid, read_confounds(confounds, bold, len(series)).motion


def pixar_run(data: Path) -> pd.DataFrame:
    """Only MELODIC's output exists, so the run is rebuilt as the one that has those z maps."""
    folder = data / "melodic-pixar"
    volume, mixing = read_volume(folder / "mask.nii.gz"), np.loadtxt(folder / "melodic_mix")
    mask, unmixing = volume.data > 0, np.linalg.pinv(mixing)
    betas = (
        read_series(folder / "melodic_IC.nii.gz", mask) * np.linalg.norm(unmixing, axis=1)[:, None]
    )
    noise = np.random.default_rng(0).normal(size=(len(mixing), mask.sum()))
    series = (noise + mixing @ (betas - unmixing @ noise)).astype(np.float32)
    run = prepare(series, mask, volume.grid, 2.0, fwhm_mm=0)
    components = z_maps(run, mixing)
    table = measured(run, components, np.roll(np.loadtxt(folder / "mc.txt"), 3, axis=1), None)
    return table.join(label_focus(run, components, None, np.empty(0)))


def measured(
    run: PreparedRun, components: Components, motion: Array | None, focus: PlantedFocus | None
) -> pd.DataFrame:
    return measure(run, components, motion).assign(
        grade=assess(run, motion, volume_change(run.series)).grade,
        amplitude_percent=abs(focus.amplitude_percent) if focus else 0,
        n_spikes=focus.n_spikes if focus else 0,
    )


def outcome(run: pd.DataFrame, model: Model) -> dict[str, object]:
    run = filter_artefacts(run, Model.load(SHIPPED / ARTEFACT_FILTER))
    table = decide(run, model, run["grade"].iloc[0] != "unusable")
    chosen = table[table["classification"] == "focus"]
    return {
        **run.iloc[0][["grade", *STRATA]],
        "selected": len(chosen) > 0,
        "top": table.loc[table["rank"].notna(), "score"].max(),
        "anywhere": chosen["anywhere"].any(),
        "peak_cluster": chosen["peak_cluster"].any(),
        "first": table.loc[table["rank"] <= 1, "peak_cluster"].any(),
        "in_first_three": table.loc[table["rank"] <= 3, "peak_cluster"].any(),
        "recovered": run["recovered"].any(),
        "survives": (run["recovered"] & run["artefact_reason"].isna()).any(),
    }


def tally(runs: list[pd.DataFrame], model_name: str) -> dict[str, pd.Series]:
    """For each measure, a yes or no for every run that it is about."""
    model = Model.load(model_path(model_name))
    results = pd.DataFrame(outcome(run, model) for run in runs)
    patients, controls = results[results["n_spikes"] > 0], results[results["n_spikes"] == 0]
    rows = {
        "specificity": ~controls["selected"],
        "sensitivity": patients["anywhere"],
        "sensitivity, peak cluster": patients["peak_cluster"],
        "wrong place selected": patients["selected"] & ~patients["anywhere"],
        "ranked first": patients["first"],
        "among the first three": patients["in_first_three"],
        "recovered": patients["recovered"],
        SURVIVAL: patients["survives"][patients["recovered"]],
        "runs below good quality": results["grade"] != "good",
    }
    for column, edges in STRATA.items():
        for stratum, part in patients.groupby(pd.cut(patients[column], edges, right=False)):
            rows[f"sensitivity, {column} {stratum}"] = part["anywhere"]
    return rows


def share(hits: pd.Series) -> str:
    low, high = wilson(hits.mean(), len(hits))
    return f"{hits.sum()}/{len(hits)} = {hits.mean():.0%} ({100 * low:.0f}-{100 * high:.0f})"


def human_label_aucs(data: Path) -> dict[str, float]:
    """These components have no maps or motion, so each filter is down to its temporal part."""
    real, rhythm = (
        read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS),
        shipped_networks().rhythm,
    )
    is_noise = np.concatenate([run.is_noise for run in real])
    ours = [rhythm.log_odds(rhythm_statistics(high_passed(r.mixing, r.tr_s), r.tr_s)) for r in real]
    scores = {"filter_auc": ours, "aroma_auc": [high_frequency_content(run) for run in real]}
    return {name: roc_auc_score(is_noise, np.concatenate(parts)) for name, parts in scores.items()}


def high_frequency_content(run: LabelledRun) -> Array:
    """Where half of the power above 0.01 Hz is reached, from 0 there to 1 at Nyquist."""
    hz, power = power_spectra(run.mixing, run.tr_s)
    hz, cumulative = hz[hz > 0.01], power[hz > 0.01].cumsum(axis=0)
    return (hz[(cumulative < cumulative[-1] / 2).sum(axis=0)] - 0.01) / (hz[-1] - 0.01)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
