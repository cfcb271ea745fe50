"""How the models that ship with neurofoci are made, from a seed and the labelled time courses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.focus.features import PEAK_COLUMNS, measure
from neurofoci.focus.features.healthy_places import HealthyPlaces
from neurofoci.focus.fitting.curves import (
    FAMILIES,
    CurveFamily,
    fit_focus_model,
    fit_model,
    stack_runs,
)
from neurofoci.focus.model import ARTEFACT_FILTER, Model
from neurofoci.focus.networks import Networks
from neurofoci.focus.selection import is_candidate
from neurofoci.focus.selection.artefacts import filter_artefacts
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

N_RUNS = 1200
SPECIFICITY = {"default": 0.97, "thesis": 0.77}
_BIAS = {"default": 100, "thesis": 1}  # how much more the rivals weigh than the foci
_CREDIT = "time courses labelled by Liu et al. 2019 (OpenNeuro ds001769)"
_N_BATCHES = 11_200  # for the spike network, at N_RUNS
_N_FOLDS = 5
# A rival weighs fully in the prior by place from this quantile of the controls' best scores, and e
# times less for each step below it.
_FULL_RIVAL, _RIVAL_STEP = 0.8, 0.3
_SHORT_SHARE, _SHORT_S = 0.25, (180, 280)  # down to the shortest run that can rule out a focus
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
    """Write the networks, the prior by place, the artefact filter and both focus models."""
    real = read_labelled_runs(labels_dir, TRAINING_SUBJECTS)
    spikes = fit_spike_network(real, seed, _N_BATCHES * n_runs // N_RUNS, n_jobs)
    networks = Networks(fit_rhythm_network(real, seed), spikes)
    seeds = range(seed * n_runs, (seed + 1) * n_runs)
    measured = thread_map(lambda s: training_run(s, real, networks), seeds, n_jobs)
    runs = list(track(measured, "simulating", n_runs))
    networks.save(folder)
    save_models(runs, folder)


def save_models(runs: list[pd.DataFrame], folder: Path) -> None:
    models, places = fit_models(runs)
    places.save(folder)
    for name, model in models.items():
        write_json(folder / name, model.as_json())


def training_scenario(seed: int) -> Scenario:
    """One seed in three is a patient, with three foci to give more examples for each run.

    A few of the others have generalised discharges, which are no focus.
    """
    scenario, rng = draw_scenario(seed, patient=False), np.random.default_rng([seed, 4])
    if rng.random() < _SHORT_SHARE:
        scenario = replace(scenario, n_volumes=round(rng.uniform(*_SHORT_S) / scenario.tr_s))
    if seed % 3 == 0:
        first, *further = (_training_focus(rng) for _ in range(3))
        return replace(scenario, focus=first, further_foci=tuple(further))
    if rng.random() < 0.05:
        return replace(scenario, focus=replace(draw_focus(rng), spread="generalised"))
    return scenario


def _training_focus(rng: np.random.Generator) -> PlantedFocus:
    """A random focus. Some have seizures, and some propagate, strongly or weakly."""
    focus, chance = draw_focus(rng), rng.random()
    if chance < 0.12:
        return draw_seizures(rng, focus)
    if chance < 0.18:
        share, lag_s = rng.uniform(0.6, 1), rng.uniform(0.5, 4)
        return replace(focus, spread="propagation", spread_share=share, spread_lag_s=lag_s)
    if chance < 0.28:
        return replace(focus, spread="propagation")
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


def fit_models(runs: list[pd.DataFrame]) -> tuple[dict[str, Model], HealthyPlaces]:
    """The artefact filter and the focus models, by the names of their files; and the prior."""
    n_patients = sum(run["patient"].iloc[0] for run in runs)
    trained_on = (
        f"{n_patients} simulated patients and {len(runs) - n_patients} simulated controls, with "
        f"{_CREDIT}; no real patient"
    )
    artefacts = _fit_artefact_filter(runs, trained_on)
    runs = [filter_artefacts(run, artefacts) for run in runs]
    labelled = [run.assign(target=_focus_targets(run)) for run in runs]
    places, labelled = _fit_healthy_places(labelled)
    models = {ARTEFACT_FILTER: artefacts}
    is_control = ~pd.concat([run["patient"] for run in runs], ignore_index=True)
    for name, design in FAMILIES.items():
        stacked = stack_runs(labelled, design)
        models[f"{name}.json"] = fit_focus_model(
            stacked,
            design,
            name,
            trained_on,
            is_control,
            SPECIFICITY[name],
            _BIAS[name],
            lowest=-np.inf,
        )
    default = models["default.json"]  # so that a score is the margin above the threshold
    intercept = round(default.intercept - default.threshold, 5)
    models["default.json"] = replace(default, intercept=intercept, threshold=0.0)
    return models, places


def _fit_healthy_places(runs: list[pd.DataFrame]) -> tuple[HealthyPlaces, list[pd.DataFrame]]:
    """The prior, from the rivals that a model without it scores highly; and the runs with it.

    Each run gets its `healthy_odds` from the other folds, or its own rivals would vouch for them.
    """
    knots = {name: k for name, k in FAMILIES["default"].knots.items() if name != "healthy_odds"}
    blind = fit_model(runs, CurveFamily(knots), "blind to place", "", _BIAS["default"])
    rivals = pd.concat(
        [run[run["target"] < 0].assign(run=n) for n, run in enumerate(runs)], ignore_index=True
    )
    scores = blind.score(rivals)
    is_control = ~rivals["patient"]
    full = scores[is_control].groupby(rivals["run"][is_control]).max().quantile(_FULL_RIVAL)
    weights = np.exp(np.minimum(scores - full, 0) / _RIVAL_STEP).to_numpy()
    peaks_mm, folds = rivals[PEAK_COLUMNS].to_numpy(), rivals["run"].to_numpy() % _N_FOLDS
    held_out = [
        HealthyPlaces.fit(peaks_mm[folds != k], weights[folds != k]) for k in range(_N_FOLDS)
    ]
    with_prior = [
        run.assign(healthy_odds=held_out[n % _N_FOLDS].at(run[PEAK_COLUMNS].to_numpy()))
        for n, run in enumerate(runs)
    ]
    return HealthyPlaces.fit(peaks_mm, weights), with_prior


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
