"""Sensitivity and specificity of the shipped focus models on runs that they never saw.

    python -m benchmarks.focus.accuracy --data DIR --work DIR

Each run is judged alone. Measured components are kept in `--work`, so a second call only decides
again.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.focus import hybrids
from benchmarks.focus.denoising import high_frequency_content
from benchmarks.focus.healthy_cortex import whole_runs
from benchmarks.focus.hybrids import RealRun, decided, kept, measured, new_seeds, share
from neurofoci.focus.model import FOCUS_MODELS, Model, model_path
from neurofoci.focus.networks import shipped_networks
from neurofoci.focus.networks.rhythm import rhythm_statistics
from neurofoci.focus.preparation import high_passed, prepare, read_series
from neurofoci.focus.selection import is_bilateral_pattern
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.stages import measure_components
from neurofoci.imaging.nifti import read_volume
from neurofoci.simulate.labelled import RESERVED_SUBJECTS, LabelledRun, read_labelled_runs
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario, draw_focus, draw_scenario
from training.labelling import analyse, label_components, label_focus

N_SIMULATED, N_HYBRIDS = 60, 40  # in all, and for each person
SURVIVAL = "recovered foci that survive the filter"
STRATA = {"amplitude_percent": [0.7, 1, 1.5, 2, 3.01], "n_spikes": [3, 10, 40, 131]}

Case = tuple[DecidedRun, PlantedFocus | None]


def main() -> None:
    args = hybrids.read_arguments(__doc__)
    groups = cohorts(args.data, args.work)
    for title, cases in groups.items():
        columns = {
            name: {label: share(hits) for label, hits in tally(cases, name).items() if len(hits)}
            for name in FOCUS_MODELS
        }
        print(f"\n{title}\n{pd.DataFrame(columns).to_string()}\n")
    people = hybrids.real_people(args.data, args.work)
    healthy = {name: whole_runs(args.data, args.work, name) for name in people}
    for title, runs in (healthy | {"pixar": [pixar_run(args.data)]}).items():
        for name in FOCUS_MODELS:
            results = pd.DataFrame(outcome((run, None), name) for run in runs)
            print(f"{title}, {name}:", results[["selected", "top"]].round(2).to_dict("list"))
    controls = [outcome(case, "default")["top"] for case in groups["simulated"] if not case[1]]
    print(
        f"Simulated controls' top scores, quartiles: {np.nanquantile(controls, [0.25, 0.5, 0.75])}"
    )
    for shift in (0.2, 0.1, 0, -0.1, -0.2):
        print(f"Threshold {shift:+}: {at_other_threshold(groups, shift)}")
    print(f"AUC on human labels: {human_label_aucs(args.data)}")


def at_other_threshold(groups: dict[str, list[Case]], shift: float) -> dict[str, str]:
    """What the default model would give if its threshold were moved."""
    controls = pd.DataFrame(outcome(c, "default") for c in groups["simulated"] if not c[1])
    planted = pd.DataFrame(outcome(case, "default") for case in groups["hybrid"])
    threshold = Model.load(model_path("default")).threshold + shift
    return {
        "simulated specificity": share(~(controls["top"] > threshold)),
        "hybrid sensitivity": share(planted["first"] & (planted["top"] > threshold)),
    }


def headline(data: Path, work: Path) -> dict[str, float]:
    """The figures that have a target."""
    cases = cohorts(data, work)
    ours, thesis = (tally(cases["simulated"], name) for name in ("default", "thesis"))
    hybrid, people = tally(cases["hybrid"], "default"), hybrids.real_people(data, work)
    return {
        "simulated_sensitivity": ours["sensitivity"].mean(),
        "simulated_specificity": ours["specificity"].mean(),
        "hybrid_sensitivity": hybrid["sensitivity"].mean(),
        "worst_person": min(tally(cases[name], "default")["sensitivity"].mean() for name in people),
        "thesis_sensitivity": thesis["sensitivity"].mean(),
        "thesis_specificity": thesis["specificity"].mean(),
        "survival": pd.concat([ours[SURVIVAL], hybrid[SURVIVAL]]).mean(),
        **human_label_aucs(data),
    }


def cohorts(data: Path, work: Path) -> dict[str, list[Case]]:
    """The simulated runs, the hybrids of each real person, and all those hybrids together."""
    work.mkdir(parents=True, exist_ok=True)
    people = {
        name: kept(work, name, partial(hybrid_run, runs), new_seeds(N_HYBRIDS, block))
        for block, (name, runs) in enumerate(hybrids.real_people(data, work).items(), 1)
    }
    real = read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS)
    return {
        "simulated": kept(work, "simulated", partial(held_out_run, real), new_seeds(N_SIMULATED)),
        "hybrid": [case for cases in people.values() for case in cases],
        **people,
    }


def held_out_run(real: list[LabelledRun], seed: int) -> Case:
    scenario = draw_scenario(seed, patient=seed % 2 == 0, held_out=True)
    return simulated_run(real, seed, scenario), scenario.focus


def simulated_run(
    real: list[LabelledRun], seed: int, scenario: Scenario, run: int = 1
) -> DecidedRun:
    borrowed = real[(seed * 5 + run) % len(real)] if seed % 3 else None
    simulated = simulate_run(seed, scenario, borrowed, run)
    prepared, components = analyse(simulated)
    components, table = measure_components(prepared, components.mixing, simulated.motion)
    table = table.join(label_components(simulated, prepared, components))
    return measured(prepared, components, table, simulated.motion)


def hybrid_run(runs: list[RealRun], seed: int) -> Case:
    """A focus of the simulator's ranges, in one of a person's runs."""
    focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
    return hybrids.analyse(hybrids.plant([runs[seed % len(runs)]], focus, rng)[0]), focus


def pixar_run(data: Path) -> DecidedRun:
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
    motion = np.roll(np.loadtxt(folder / "mc.txt"), 3, axis=1)
    components, table = measure_components(run, mixing, motion)
    return measured(run, components, table.join(label_focus(run, components, None, None)), motion)


def outcome(case: Case, model_name: str) -> dict[str, object]:
    run, focus = decided(case[0], model_name), case[1]
    table = run.table
    chosen = table[table["classification"] == "focus"]
    return {
        "can_rule_out": run.quality.can_rule_out,
        "amplitude_percent": abs(focus.amplitude_percent) if focus else 0,
        "n_spikes": focus.n_spikes if focus else 0,
        "bilateral": bool(is_bilateral_pattern(table).any()),
        "selected": len(chosen) > 0,
        "top": table.loc[table["rank"].notna(), "score"].max(),
        "anywhere": chosen["anywhere"].any(),
        "peak_cluster": chosen["peak_cluster"].any(),
        "first": table.loc[table["rank"] <= 1, "peak_cluster"].any(),
        "in_first_three": table.loc[table["rank"] <= 3, "peak_cluster"].any(),
        "recovered": table["recovered"].any(),
        "survives": (table["recovered"] & table["artefact_reason"].isna()).any(),
    }


def tally(cases: list[Case], model_name: str) -> dict[str, pd.Series]:
    """For each measure, a yes or no for every run that it is about."""
    results = pd.DataFrame(outcome(case, model_name) for case in cases)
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
        "runs too poor to rule out a focus": ~results["can_rule_out"],
        "a bilateral pattern named in a control": controls["bilateral"],
    }
    for column, edges in STRATA.items():
        for stratum, part in patients.groupby(pd.cut(patients[column], edges, right=False)):
            rows[f"sensitivity, {column} {stratum}"] = part["anywhere"]
    return rows


def human_label_aucs(data: Path) -> dict[str, float]:
    """These components have no maps or motion, so each filter is down to its temporal part."""
    real, rhythm = (
        read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS),
        shipped_networks().rhythm,
    )
    is_noise = np.concatenate([run.is_noise for run in real])
    ours = [rhythm.log_odds(rhythm_statistics(high_passed(r.mixing, r.tr_s), r.tr_s)) for r in real]
    scores = {
        "filter_auc": ours,
        "aroma_auc": [high_frequency_content(r.mixing, r.tr_s) for r in real],
    }
    return {name: roc_auc_score(is_noise, np.concatenate(parts)) for name, parts in scores.items()}


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
