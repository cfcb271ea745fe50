"""The stages of focus, which `Focus` and the Nipype interfaces both call.

For each run, in order: `prepare_run`, `decomposition.decompose`, `measure_components`,
`measure_task` and `classify_components`. Then for the person: `eeg.response.respond` where spike
times are known, and `verdicts.person.judge_person`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.confounds import Confounds, read_confounds
from neurofoci.focus.events.table import Events
from neurofoci.focus.features import measure
from neurofoci.focus.features.peaks import measure_peaks
from neurofoci.focus.features.task import task_correlation
from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.maps import Components, z_maps
from neurofoci.focus.model import ARTEFACT_FILTER, Model
from neurofoci.focus.networks import SHIPPED
from neurofoci.focus.preparation import FWHM_MM, PreparedRun, load_run
from neurofoci.focus.preparation.quality import RunQuality, assess
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection import decide
from neurofoci.focus.selection.artefacts import filter_artefacts
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts.reader import real_overrides
from neurofoci.focus.verdicts.records import RunVerdict
from neurofoci.focus.verdicts.run import judge_run
from neurofoci.focus.verdicts.spread import sources_in
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import Source, read_header


@dataclass(frozen=True, eq=False)
class GradedRun:
    """A prepared run, the `record` of its preparation and quality, and its motion if known."""

    run: PreparedRun
    record: dict[str, Any]
    motion: Array | None


def prepare_run(
    bold: Source,
    tr_s: float,
    mask: Source | None = None,
    confounds: str | Path | pd.DataFrame | None = None,
    n_dummy: int | None = None,
    fwhm_mm: float = FWHM_MM,
    n_jobs: int = 1,
    unfiltered_path: Path | None = None,
    start_time_s: float = 0.0,
    censored_volumes: Sequence[int] | None = None,
) -> GradedRun:
    """Mask, drop dummy volumes, smooth, censor, high-pass, and grade the run's quality."""
    known = Confounds(None, None)
    if confounds is not None:
        known = read_confounds(confounds, bold, read_header(bold).n_volumes)
    n_dummy = known.n_dummy if n_dummy is None else n_dummy
    run, record = load_run(
        bold, tr_s, mask, n_dummy, fwhm_mm, n_jobs, unfiltered_path, known.motion, censored_volumes
    )
    motion = None if known.motion is None else known.motion[record["n_dummy"] :]
    record |= {"start_time_s": start_time_s, "quality": vars(assess(run, motion))}
    return GradedRun(run, record, motion)


def prepare_again(
    bold: Source, mask: Source, record: Mapping[str, Any], n_jobs: int = 1
) -> PreparedRun:
    """The run as `prepare_run` made it, from its record and the mask of its analysed voxels."""
    settings = record["tr_s"], mask, record["n_dummy"], record["fwhm_mm"], n_jobs
    return load_run(bold, *settings, censored_volumes=record["censored_volumes"])[0]


def measure_components(
    run: PreparedRun,
    mixing: Array,
    motion: Array | None,
    n_jobs: int = 1,
    local_copies: Sequence[int | None] = (),
    tissues: Tissues | None = None,
) -> tuple[Components, pd.DataFrame]:
    """The z maps of any back end's time courses, and a row of features for each."""
    components = z_maps(run, mixing, n_jobs, local_copies)
    features = measure(run, components, motion, n_jobs, tissues=tissues)
    sizes, signals = measure_peaks(run, components, features)
    return replace(components, peak_signals=signals), features.join(sizes)


def measure_task(
    features: pd.DataFrame, mixing: Array, record: dict[str, Any], task: Mapping[str, Events]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The features with each component's tie to the task, and the record with its conditions."""
    correlations = task_correlation(mixing, task, Timeline.of(record, len(mixing)))
    return features.assign(task_correlation=correlations), record | {"task_conditions": list(task)}


def builtin_artefacts(features: pd.DataFrame) -> pd.DataFrame:
    return filter_artefacts(features, Model.load(SHIPPED / ARTEFACT_FILTER))


def classify_components(
    features: pd.DataFrame,
    components: Components,
    record: dict[str, Any],
    model: Model,
    atlas: Atlas,
    overrides: Mapping[int, str] | None = None,
    name: str = "",
    confirmations: Mapping[int, str] | None = None,
) -> tuple[DecidedRun, RunVerdict]:
    """Each component's verdict, and the run's. A table that has artefact verdicts keeps them.

    A reader's `confirmations` become overrides only where the method now says otherwise.
    """
    run = decide_run(features, components.mixing, components.peak_signals, record, model, name)
    if confirmations:
        firm = overrides or {}
        overrides = real_overrides([run], 0, {**confirmations, **firm}, firm)
    if overrides:
        run = replace(run, table=decide(run.table, model, run.quality.is_usable, overrides))
    return run, judge_run(run, components, model, atlas)


def decide_run(
    features: pd.DataFrame,
    mixing: Array,
    peak_signals: pd.DataFrame | None,
    record: dict[str, Any],
    model: Model,
    name: str = "",
) -> DecidedRun:
    """The method's own verdicts. The spread of a focus is never selected, whatever its score."""
    if "artefact_reason" not in features:
        features = builtin_artefacts(features)
    usable = RunQuality(**record["quality"]).is_usable
    table = decide(features.assign(spread_of=np.nan), model, usable)
    run = DecidedRun(name, table, mixing, record, model.threshold, peak_signals)
    origins = {
        row["component"]: source.place.best["component"]
        for source in sources_in([run])[0]
        for place in source.spread
        for _, row in place.members.iterrows()
        if row["component"] not in source.place.components_in(0) and not row["is_second"]
    }
    if not origins:
        return run
    table = table.assign(spread_of=table["component"].map(origins))
    return replace(run, table=decide(table, model, usable))
