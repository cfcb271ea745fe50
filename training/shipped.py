"""How the models that ship with neurofoci are made, from a seed and the labelled time courses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.focus.features import measure
from neurofoci.focus.fitting.curves import (
    FAMILIES,
    CurveFamily,
    fit_focus_model,
    fit_model,
    stack_runs,
)
from neurofoci.focus.model import ARTEFACT_FILTER, Model
from neurofoci.focus.networks import Networks
from neurofoci.focus.selection import filter_artefacts, is_candidate
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.simulate.head import NEURAL_KINDS
from neurofoci.simulate.labelled import TRAINING_SUBJECTS, LabelledRun, read_labelled_runs
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import (
    PlantedFocus,
    Scenario,
    draw_focus,
    draw_scenario,
    draw_seizures,
)
from neurofoci.tables import write_json
from training.labelling import analyse, label_components
from training.rhythm import fit_rhythm_network
from training.spikes import fit_spike_network

N_RUNS = 800
SPECIFICITY = {"default": 0.96, "thesis": 0.77}
_BIAS = {"default": 10, "thesis": 1}  # how much more the rivals weigh than the foci
_CREDIT = "time courses labelled by Liu et al. 2019 (OpenNeuro ds001769)"
_BATCHES_PER_RUN = 14
_ARTEFACT_DESIGN = CurveFamily(
    {
        "noise_rhythm": (-4, -1, 1, 4),
        "fast_fraction": (0.1, 0.3, 0.5, 0.7),
        "motion_correlation": (0, 0.3, 0.6, 0.9),
        "abruptness": (-3, 1, 5, 15, 40),
        "response_z": (6, 4, 3, 2, 1),
        "focality": (1, 0.95, 0.7),
        "peak_value": (12, 7, 4),
        "grey_fraction": (0.7, 0.5, 0.3),
        "fluid_fraction": (0.15, 0.3, 0.5),
        "edge_fraction": (0.1, 0.3, 0.6),
        "dipole": (0.2, 0.5, 0.9),
    }
)


def build_models(
    labels_dir: Path, folder: Path, seed: int = 0, n_runs: int = N_RUNS, n_jobs: int = 1
) -> None:
    """Write the networks, the artefact filter and both focus models into `folder`."""
    real = read_labelled_runs(labels_dir, TRAINING_SUBJECTS)
    spikes = fit_spike_network(real, seed, _BATCHES_PER_RUN * n_runs, n_jobs)
    networks = Networks(fit_rhythm_network(real, seed), spikes)
    seeds = range(seed * n_runs, (seed + 1) * n_runs)
    measured = thread_map(lambda s: training_run(s, real, networks), seeds, n_jobs)
    runs = list(track(measured, "simulating", n_runs))
    networks.save(folder)
    for name, model in fit_models(runs).items():
        write_json(folder / name, model.as_json())


def training_scenario(seed: int) -> Scenario:
    """One seed in three is a patient, with three foci to give more examples for each run.

    A few of the others have generalised discharges, which are no focus.
    """
    scenario, rng = draw_scenario(seed, patient=False), np.random.default_rng([seed, 4])
    if seed % 3 == 0:
        first, *further = (_training_focus(rng) for _ in range(3))
        return replace(scenario, focus=first, further_foci=tuple(further))
    if rng.random() < 0.05:
        return replace(scenario, focus=replace(draw_focus(rng), spread="generalised"))
    return scenario


def _training_focus(rng: np.random.Generator) -> PlantedFocus:
    """A random focus. Some have seizures, and some propagate strongly."""
    focus, chance = draw_focus(rng), rng.random()
    if chance < 0.12:
        return draw_seizures(rng, focus)
    if chance < 0.18:
        share, lag_s = rng.uniform(0.6, 1), rng.uniform(0.5, 4)
        return replace(focus, spread="propagation", spread_share=share, spread_lag_s=lag_s)
    return focus


def training_run(seed: int, real: list[LabelledRun], networks: Networks) -> pd.DataFrame:
    """The labelled features of one simulated run.

    Three runs in four use real time courses, and one in five is analysed without its motion.
    """
    scenario = training_scenario(seed)
    simulated = simulate_run(seed, scenario, real[seed * 5 % len(real)] if seed % 4 else None)
    run, components = analyse(simulated, networks)
    features = measure(run, components, simulated.motion if seed % 5 else None, networks=networks)
    labels = label_components(simulated, run, components)
    return features.join(labels).assign(patient=simulated.truth.onset_zone is not None)


def fit_models(runs: list[pd.DataFrame]) -> dict[str, Model]:
    """The artefact filter and the focus models, by the names of their files."""
    n_patients = sum(run["patient"].iloc[0] for run in runs)
    trained_on = (
        f"{n_patients} simulated patients and {len(runs) - n_patients} simulated controls, with "
        f"{_CREDIT}; no real patient"
    )
    artefacts = _fit_artefact_filter(runs, trained_on)
    runs = [filter_artefacts(run, artefacts) for run in runs]
    labelled = [run.assign(target=_focus_targets(run)) for run in runs]
    models = {ARTEFACT_FILTER: artefacts}
    is_control = ~pd.concat([run["patient"] for run in runs], ignore_index=True)
    for name, design in FAMILIES.items():
        stacked = stack_runs(labelled, design)
        models[f"{name}.json"] = fit_focus_model(
            stacked, design, name, trained_on, is_control, SPECIFICITY[name], _BIAS[name]
        )
    return models


def _focus_targets(run: pd.DataFrame) -> Array:
    candidate = is_candidate(run, run["artefact_reason"].isna())
    focus = run["recovered"] | (run["peak_cluster"] & (run["source"] == "focus"))
    return np.select([~candidate, focus, run["epileptic"]], [0, 1, 0], -1)


def _fit_artefact_filter(runs: list[pd.DataFrame], trained_on: str) -> Model:
    """Foci weigh more than other signal, and the threshold keeps 99% of the recovered ones."""
    table = pd.concat(runs, ignore_index=True)
    neural = table["source"].isin(NEURAL_KINDS) | table["recovered"]
    table["target"] = np.select([neural, table["source"] == "none"], [-1, 0], 1)
    foci = table[table["recovered"]]
    model = fit_model([table, *[foci] * 40], _ARTEFACT_DESIGN, "artefacts", trained_on)
    return replace(model, threshold=max(0.0, round(model.score(foci).quantile(0.99), 5)))
