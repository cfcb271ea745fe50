"""Training on a site's own patients: the thesis's labelling rule, and cross-validation."""

import numpy as np
import pandas as pd
from scipy import stats

from neurofoci.errors import InputError
from neurofoci.focus.features import FEATURES
from neurofoci.focus.fitting.curves import CurveFamily, fit_focus_model, stack_runs
from neurofoci.focus.fitting.evaluation import peak_cluster
from neurofoci.focus.maps import Z_THRESHOLD, Components
from neurofoci.focus.model import Model
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.selection import decide, is_candidate
from neurofoci.focus.selection.places import find_places
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.timecourses.spectra import autocorrelation
from neurofoci.imaging.grid import Array

MIN_PATIENTS = 3
_ENOUGH_CONTROLS = 10
_MIN_OVERLAP = 0.1
_ALPHA = 0.05
_FOLLOWING_Z = 2.5  # p < 0.05, two-sided, for the best of four response shapes


def label_by_eeg_fmri(
    components: Components, activation: Array, threshold: float, spike_times_s: Array
) -> Array:
    """Which components are epileptic by the thesis's rule.

    They are the one that covers most of the activation map's peak cluster, and any that covers a
    tenth of it and correlates significantly with the response to the spikes. `activation` is on
    the components' grid, and the times count from their first volume.
    """
    covered = _covered(components, activation, threshold)
    epileptic = (covered >= _MIN_OVERLAP) & (_p_values(components, spike_times_s) < _ALPHA)
    epileptic[covered.argmax()] |= covered.max() > 0
    return epileptic


def label_by_spike_map(
    components: Components, activation: Array, threshold: float, following_z: Array
) -> Array:
    """The same rule for neurofoci's own map, where `following_z` is each component's z.

    The map is of all runs, and this run may not show the focus. So even the component that
    covers most must follow the spikes.
    """
    covered = _covered(components, activation, threshold)
    covers = (covered >= _MIN_OVERLAP) | (covered == covered.max()) & (covered > 0)
    return covers & (np.abs(following_z) > _FOLLOWING_Z)


def _covered(components: Components, activation: Array, threshold: float) -> Array:
    """The share of the activation's peak cluster that each component's map covers."""
    cluster = peak_cluster(activation, components.grid, threshold)[components.mask]
    return (components.maps[:, cluster] > Z_THRESHOLD).sum(axis=1) / max(cluster.sum(), 1)


def _p_values(components: Components, spike_times_s: Array) -> Array:
    """Two-sided, with Bartlett's effective number of volumes for autocorrelated series."""
    mixing, tr_s = components.mixing, components.tr_s
    regressor = high_passed(event_course(spike_times_s, len(mixing), tr_s), tr_s)
    lags = len(mixing) // 5
    shared = autocorrelation(regressor)[:lags] @ autocorrelation(mixing)[:lags]
    n_effective = len(mixing) / np.maximum(2 * shared - 1, 1)
    correlations = np.clip(regressor @ mixing / len(mixing), -0.9999, 0.9999)
    return 2 * stats.norm.sf(
        np.abs(np.arctanh(correlations)) * np.sqrt(np.maximum(n_effective - 3, 0))
    )


def train_site(
    runs: list[pd.DataFrame], design: CurveFamily, name: str, specificity: float
) -> Model:
    """Each run is a desc-ica_metrics table with `participant_id`, `run` and `epileptic` added."""
    return _train(_stacked(runs, design), design, name, specificity)


def _stacked(runs: list[pd.DataFrame], design: CurveFamily) -> pd.DataFrame:
    """The table of `stack_runs`, with the `person` of each row."""
    labelled = [
        run.assign(target=np.select([run["epileptic"], _candidates(run)], [1, -1], 0))
        for run in runs
    ]
    people = np.concatenate([run["participant_id"] for run in runs])
    return stack_runs(labelled, design).assign(person=people)


def _train(stacked: pd.DataFrame, design: CurveFamily, name: str, specificity: float) -> Model:
    """With few controls, the patients' other components also count for the threshold."""
    if not (stacked["target"] < 0).any():
        raise InputError("Every candidate component is labelled epileptic. Label only the foci.")
    patients = stacked["person"][stacked["target"] > 0].unique()
    n_controls = stacked["person"].nunique() - len(patients)
    trained_on = f"a site's own {len(patients)} patients and {n_controls} controls"
    is_null = ~stacked["person"].isin(patients) | (n_controls < _ENOUGH_CONTROLS)
    model = fit_focus_model(stacked, design, name, trained_on, is_null, specificity)
    if not model.curves:
        raise InputError(
            "No feature tells the labelled components from the rest. Check the labels."
        )
    return model


def leave_one_patient_out(
    runs: list[pd.DataFrame], design: CurveFamily, specificity: float
) -> pd.DataFrame:
    """A row per run, decided by a model and threshold that saw no run of that person.

    The `person_` columns are the same in all rows of a person: the verdict on their runs together.
    """
    if len(patients := _patients(runs)) < MIN_PATIENTS:
        raise InputError(
            f"Only {len(patients)} people have an epileptic component, and training needs at least "
            f"{MIN_PATIENTS}. Label more patients."
        )
    people, rows = [run["participant_id"].iloc[0] for run in runs], []
    stacked = _stacked(runs, design)
    for person in dict.fromkeys(people):
        model = _train(stacked[stacked["person"] != person], design, "held out", specificity)
        tables = [
            decide(run, model) for run, owner in zip(runs, people, strict=True) if owner == person
        ]
        together = _person_outcome(tables, model)
        rows += [_outcome(table, model) | together for table in tables]
    return pd.DataFrame(rows).astype({"selected": "Int64", "rank_of_epileptic": "Int64"})


def compare_features(runs: list[pd.DataFrame]) -> pd.DataFrame:
    """A Kruskal-Wallis test of each feature, epileptic components against the other candidates."""
    table, rows = pd.concat(runs, ignore_index=True), []
    epileptic, others = table[table["epileptic"]], table[_candidates(table) & ~table["epileptic"]]
    for name in (name for name in FEATURES if name in table):
        varies = pd.concat([epileptic[name], others[name]]).nunique() > 1
        h, p_value = (
            stats.kruskal(epileptic[name], others[name], nan_policy="omit")
            if varies
            else (0.0, 1.0)
        )
        rows.append((name, epileptic[name].median(), others[name].median(), h, p_value))
    return pd.DataFrame(
        rows, columns=["feature", "median_epileptic", "median_other", "h", "p_value"]
    )


def _outcome(table: pd.DataFrame, model: Model) -> dict[str, object]:
    chosen, epileptic = table[table["classification"] == "focus"], table[table["epileptic"]]
    return {
        "participant_id": table["participant_id"].iloc[0],
        "run": table["run"].iloc[0],
        "has_epileptic": len(epileptic) > 0,
        "selected": chosen["component"].max(),
        "correct": chosen["epileptic"].any() if len(epileptic) else chosen.empty,
        "rank_of_epileptic": epileptic["rank"].min(),
        "top_score": table.loc[table["rank"].notna(), "score"].max(),
        "threshold": model.threshold,
    }


def _person_outcome(tables: list[pd.DataFrame], model: Model) -> dict[str, object]:
    places = find_places(tables, [model.threshold] * len(tables), [True] * len(tables))
    best = places[0].best_of_each_run if places and places[0].is_focus else None
    is_patient = any(table["epileptic"].any() for table in tables)
    return {
        "person_has_epileptic": is_patient,
        "person_status": "none" if best is None else "focus",
        "person_correct": not is_patient if best is None else best["epileptic"].any(),
    }


def _candidates(table: pd.DataFrame) -> pd.Series:
    return is_candidate(table, table["artefact_reason"].isna())


def _patients(runs: list[pd.DataFrame]) -> set[str]:
    return {run["participant_id"].iloc[0] for run in runs if run["epileptic"].any()}
