"""How the models that ship with neurofoci are made, from a seed and the labelled time courses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.focus.features import MAP_FEATURES, measure
from neurofoci.focus.fitting.curves import (
    FAMILIES,
    CurveFamily,
    calibrate,
    fit_model,
    highest_score,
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
from neurofoci.simulate.scenario import draw_scenario
from neurofoci.tables import write_json
from training.labelling import analyse, label_components
from training.rhythm import fit_rhythm_network
from training.spikes import fit_spike_network

N_RUNS = 800
SPECIFICITY = {"default": 0.97, "thesis": 0.77}
_CREDIT = "time courses labelled by Liu et al. 2019 (OpenNeuro ds001769)"
_BATCHES_PER_RUN = 14
_ARTEFACT_DESIGN = CurveFamily(
    {
        "noise_rhythm": (-4, -1, 1, 4),
        "fast_fraction": (0.1, 0.3, 0.5, 0.7),
        "motion_correlation": (0, 0.3, 0.6, 0.9),
        "abruptness": (-3, 1, 5, 15),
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


def training_run(seed: int, real: list[LabelledRun], networks: Networks) -> pd.DataFrame:
    """Even seeds are patients. Two in three borrow real time courses; one in five lacks motion."""
    scenario = draw_scenario(seed, patient=seed % 2 == 0)
    simulated = simulate_run(seed, scenario, real[seed * 5 % len(real)] if seed % 3 else None)
    run, components = analyse(simulated, networks)
    features = measure(run, components, simulated.motion if seed % 5 else None, networks=networks)
    labels = label_components(simulated, run, components)
    return features.join(labels).assign(patient=scenario.focus is not None)


def fit_models(runs: list[pd.DataFrame]) -> dict[str, Model]:
    """By file name."""
    n_patients = sum(run["patient"].iloc[0] for run in runs)
    trained_on = (
        f"{n_patients} simulated patients and {len(runs) - n_patients} simulated controls, with "
        f"{_CREDIT}; no real patient"
    )
    artefacts = _fit_artefact_filter(runs, trained_on)
    runs = [filter_artefacts(run, artefacts) for run in runs]
    labelled = [run.assign(target=_focus_targets(run)) for run in runs]
    models = {ARTEFACT_FILTER: artefacts}
    for name, design in FAMILIES.items():
        if name == "thesis":
            model = fit_model(labelled, design, name, trained_on)
        else:
            decoys = [_decoy(run, source) for run in labelled for source in ("network", "spike")]
            model = fit_model([*labelled, *decoys], design, name, trained_on, bias=10)
        scores = np.array([highest_score(model, run) for run in runs if not run["patient"].iloc[0]])
        models[f"{name}.json"] = calibrate(model, scores, SPECIFICITY[name])
    return models


def _focus_targets(run: pd.DataFrame) -> Array:
    candidate = is_candidate(run, run["artefact_reason"].isna())
    focus = run["recovered"] | (run["peak_cluster"] & (run["source"] == "focus"))
    return np.select([~candidate, focus, run["epileptic"]], [0, 1, 0], -1)


def _decoy(run: pd.DataFrame, source: str) -> pd.DataFrame:
    """Another source's time course on the focus's map, so that no map passes without responses."""
    focus = run[run["target"] > 0]
    decoy = run[(run["source"] == source) & ~run["epileptic"]].head(len(focus))
    maps = {name: focus[name].to_numpy()[: len(decoy)] for name in MAP_FEATURES}
    return decoy.assign(target=-1, **maps)


def _fit_artefact_filter(runs: list[pd.DataFrame], trained_on: str) -> Model:
    """Foci outweigh all other signal, and the threshold lets 99% of the recovered ones through."""
    table = pd.concat(runs, ignore_index=True)
    neural = table["source"].isin(NEURAL_KINDS) | table["recovered"]
    table["target"] = np.select([neural, table["source"] == "none"], [-1, 0], 1)
    foci = table[table["recovered"]]
    model = fit_model([table, *[foci] * 40], _ARTEFACT_DESIGN, "artefacts", trained_on)
    return replace(model, threshold=max(0.0, round(model.score(foci).quantile(0.99), 5)))
