"""The stages of focus, which `Focus` and the Nipype interfaces both call.

In order: `prepare_run`, `decomposition.decompose`, `measure_components`, `classify_components`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.confounds import Confounds, read_confounds
from neurofoci.focus.features import measure
from neurofoci.focus.maps import Components, z_maps
from neurofoci.focus.model import ARTEFACT_FILTER, Model
from neurofoci.focus.networks import SHIPPED
from neurofoci.focus.preparation import FWHM_MM, PreparedRun, load_run
from neurofoci.focus.preparation.quality import RunQuality, assess, volume_change
from neurofoci.focus.selection import decide, filter_artefacts
from neurofoci.focus.selection.summary import summarise
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import Source, read_header


@dataclass(frozen=True, eq=False)
class GradedRun:
    """A prepared run, the `record` of its preparation and quality, and a value per volume."""

    run: PreparedRun
    record: dict[str, Any]
    times_s: Array
    change: Array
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
) -> GradedRun:
    """Mask, drop dummy volumes, high-pass, smooth, and grade the run's quality."""
    known = Confounds(None, None)
    if confounds is not None:
        known = read_confounds(confounds, bold, read_header(bold).n_volumes)
    n_dummy = known.n_dummy if n_dummy is None else n_dummy
    run, record = load_run(bold, tr_s, mask, n_dummy, fwhm_mm, n_jobs, unfiltered_path)
    motion = None if known.motion is None else known.motion[record["n_dummy"] :]
    change = volume_change(run.series)
    times_s = (record["n_dummy"] + np.arange(len(change))) * tr_s
    record["quality"] = vars(assess(run, motion, change))
    return GradedRun(run, record, times_s, change, motion)


def measure_components(
    run: PreparedRun, mixing: Array, motion: Array | None, n_jobs: int = 1
) -> tuple[Components, pd.DataFrame]:
    """The z maps of any back end's time courses, and a row of features for each."""
    components = z_maps(run, mixing, n_jobs)
    return components, measure(run, components, motion, n_jobs)


def classify_components(
    features: pd.DataFrame,
    components: Components,
    record: dict[str, Any],
    model: Model,
    atlas: Atlas,
    overrides: Mapping[int, str] | None = None,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each component's verdict, and the run's. A table that has artefact verdicts keeps them."""
    if "artefact_reason" not in features:
        features = filter_artefacts(features, Model.load(SHIPPED / ARTEFACT_FILTER))
    quality = RunQuality(**record["quality"])
    table = decide(features, model, quality.grade != "unusable", overrides)
    return table, summarise(table, components, quality, model, atlas, record["n_dummy"])
