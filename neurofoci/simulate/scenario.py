"""The settings of a simulated fMRI run, and the ranges from which cohorts draw them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

TRAINING_TRS_S = [0.5, 0.8, 1, 1.5, 2, 2, 2, 2, 2, 3, 3, 4]


@dataclass(frozen=True)
class PlantedFocus:
    """An onset zone, and the spikes that arise in it.

    Attributes
    ----------
    centre_mm : in template space; None for a random place in one hemisphere's grey matter.
    radius_mm : where the response has fallen to half.
    amplitude_percent : the peak response to one event at the centre; negative for a deactivation.
    duration_s : 0 for single spikes. Otherwise each of the `n_spikes` events is a seizure or a run
        of spikes that lasts about this long.
    response : the family of haemodynamic shapes.
    bursts : whether spikes come in groups.
    spread : what else responds: a region that the spikes reach, a second and weaker focus with
        spikes of its own, or the default network, which they suppress. Generalised discharges
        have no onset zone: the thalamus and the cortex of both hemispheres respond.
    spread_share, spread_lag_s : the other place's amplitude relative to the onset zone's, and the
        delay of propagated spikes.
    heterotopic : whether it may lie outside the usual grey matter, as in a malformation.
    cavity : whether a resection cavity lies beside the onset zone.
    """

    centre_mm: tuple[float, float, float] | None = None
    radius_mm: float = 10.0
    n_spikes: int = 12
    amplitude_percent: float = 3.0
    response: Literal["double_gamma", "balloon"] = "double_gamma"
    bursts: bool = False
    spread: Literal["none", "propagation", "second_focus", "deactivation", "generalised"] = "none"
    heterotopic: bool = False
    cavity: bool = False
    duration_s: float = 0.0
    spread_share: float = 0.45
    spread_lag_s: float = 1.0


@dataclass(frozen=True)
class Scenario:
    """One person in one scanner. Percentages are of the mean signal; no focus makes a control.

    Attributes
    ----------
    noise_percent : standard deviation of thermal noise in a voxel, before any smoothing.
    network_percent : typical standard deviation at the centre of a network's node.
    background_percent : local fluctuations of grey matter that belong to no network.
    artefact_percent : typical standard deviation at the centre of a vessel or other artefact.
    fwhm_mm : smoothing that the run has already had.
    motion_mm : mean framewise displacement.
    atlas : whose coordinates place the networks.
    lesion, dropout : a patch of altered tissue; signal loss in one temporal lobe.
    task : what the person does meanwhile.
    further_foci : more foci, each with spikes of its own. The truth is that of `focus` alone.
    """

    focus: PlantedFocus | None = PlantedFocus()
    tr_s: float = 2.0
    n_volumes: int = 200
    voxel_mm: float = 4.0
    noise_percent: float = 0.8
    network_percent: float = 0.5
    background_percent: float = 0.25
    artefact_percent: float = 1.0
    fwhm_mm: float = 0.0
    motion_mm: float = 0.12
    atlas: Literal["seitzman", "dosenbach"] = "seitzman"
    lesion: bool = False
    dropout: bool = False
    task: Literal["rest", "blocks", "events"] = "rest"
    further_foci: tuple[PlantedFocus, ...] = ()


def draw_scenario(seed: int, patient: bool, held_out: bool = False) -> Scenario:
    """Random settings for one member of a cohort.

    With `held_out`, the TR, voxel size, haemodynamic family, network atlas and cavities come
    from families that the shipped models were never trained on.
    """
    rng = np.random.default_rng([seed, 1])
    tr_s = float(rng.choice([0.7, 1.2, 1.8, 2.5] if held_out else TRAINING_TRS_S))
    voxel_mm = float(rng.choice([2.8, 3.5, 4.5] if held_out else [3, 4, 4, 4, 4, 5]))
    return Scenario(
        tr_s=tr_s,
        n_volumes=min(round(rng.uniform(280, 720) / tr_s), 480),
        voxel_mm=voxel_mm,
        noise_percent=log_uniform(rng, 0.6, 1.8) * (2 / tr_s) ** 0.25,
        network_percent=log_uniform(rng, 0.3, 1.0),
        background_percent=log_uniform(rng, 0.08, 0.45),
        artefact_percent=log_uniform(rng, 0.6, 2.0),
        fwhm_mm=float(rng.choice([0, 0, 4, 6])),
        motion_mm=log_uniform(rng, 0.05, 0.5),
        atlas="dosenbach" if held_out else "seitzman",
        lesion=rng.random() < 0.2,
        dropout=rng.random() < 0.25,
        task=rng.choice(["rest", "rest", "blocks", "events"]).item(),
        focus=draw_focus(rng, held_out) if patient else None,
    )


def draw_focus(rng: np.random.Generator, held_out: bool = False) -> PlantedFocus:
    """A focus of random size, strength and spike count, at a place still to be chosen."""
    return PlantedFocus(
        radius_mm=log_uniform(rng, 6, 15),
        n_spikes=round(log_uniform(rng, 3, 130)),
        amplitude_percent=log_uniform(rng, 0.7, 3.0) * (-1 if rng.random() < 0.1 else 1),
        response="balloon" if held_out and rng.random() < 0.5 else "double_gamma",
        bursts=rng.random() < 0.2,
        spread=rng.choice(["none"] * 5 + ["propagation", "second_focus", "deactivation"]).item(),
        heterotopic=rng.random() < 0.15,
        cavity=held_out and rng.random() < 0.2,
        spread_share=rng.uniform(0.3, 0.6),
        spread_lag_s=rng.uniform(0, 2),
    )


def draw_seizures(rng: np.random.Generator, focus: PlantedFocus) -> PlantedFocus:
    """The same place with a few long events: seizures, or runs of spikes."""
    duration_s = log_uniform(rng, 6, 45)
    return replace(
        focus,
        n_spikes=int(rng.integers(1, 3 + int(70 / duration_s))),
        duration_s=duration_s,
        amplitude_percent=np.sign(focus.amplitude_percent) * log_uniform(rng, 1.5, 6),
        bursts=False,
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
