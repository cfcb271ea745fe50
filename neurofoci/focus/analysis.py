"""`Focus`: the whole analysis of a person's fMRI, from images to a verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from neurofoci.errors import InputError
from neurofoci.focus import stages
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.eeg.events import discharges_in, read_events, require_types
from neurofoci.focus.eeg.response import SpikeRun, respond
from neurofoci.focus.maps import Components
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.preparation import FWHM_MM, require_tr
from neurofoci.focus.preparation.timing import stated_start_time
from neurofoci.focus.selection.findings import DecidedRun
from neurofoci.focus.selection.person import judge_person
from neurofoci.imaging.atlas import Atlas, load_atlas
from neurofoci.imaging.grid import Volume, unmask
from neurofoci.imaging.nifti import LoadedImage, Source, as_source, read_header, to_image
from neurofoci.tables import read_json


@dataclass(frozen=True, eq=False)
class _AnalysedRun:
    components: Components
    decided: DecidedRun
    metrics: dict[str, Any]
    for_spikes: SpikeRun


class Focus(BaseEstimator):
    """Finds the epileptic foci of one person in their template-space fMRI runs.

    Parameters
    ----------
    t_r, start_time : RepetitionTime and StartTime in seconds. By default they come from the JSON
        sidecar beside the run's file; without one, from the header and 0.
    mask_img : the brain mask; by default the template's.
    model : "default", "thesis", or a file from `neurofoci-tools train`.
    spikes : the `trial_type` of each kind of discharge in the `events` given to `fit`.
    fwhm, dummy_scans, atlas, random_state : as the command's options of those names.
    n_jobs : threads, or -1 for all. It changes no result.

    `t_r`, `start_time` and `mask_img` may each be a list, with an entry for each run.

    Attributes
    ----------
    status_ : "focus", "none" or "inconclusive", for all runs together.
    foci_ : every focus, best first, as in `metrics_`.
    metrics_ : the content of desc-pooled_metrics.json. The runs are named "run-1" and so on.
    focus_imgs_ : the z map of each focus.
    spike_imgs_ : the z map of the response to each type in `spikes`.
    table_ : a row per component, with its `run` from 1, its features and its verdict.
    components_img_ : the z maps; for a list of runs, a list.
    run_metrics_ : the content of desc-focus_metrics.json; for a list of runs, a list.
    """

    def __init__(
        self,
        t_r: Any = None,
        mask_img: Any = None,
        *,
        start_time: Any = None,
        model: str = "default",
        spikes: str | Sequence[str] = (),
        fwhm: float = FWHM_MM,
        dummy_scans: int | None = None,
        atlas: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.t_r = t_r
        self.mask_img = mask_img
        self.start_time = start_time
        self.model = model
        self.spikes = spikes
        self.fwhm = fwhm
        self.dummy_scans = dummy_scans
        self.atlas = atlas
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, imgs: Any, confounds: Any = None, events: Any = None) -> Self:
        """`imgs` is a run or a list of them. For each, `confounds` is a table like fMRIPrep's,
        and `events` one like BIDS's; either may be a path, a DataFrame or None."""
        if not (runs := list(imgs) if _is_list(imgs) else [imgs]):
            raise InputError("There are no runs. Give an image, or a list of them.")
        types = [self.spikes] if isinstance(self.spikes, str) else list(self.spikes)
        if bool(types) != (events is not None):
            raise InputError("`spikes` and `events` go together. Give both, or neither.")
        events = _each(events, len(runs), "events tables")
        events = [None if one is None else read_events(one) for one in events]
        require_types([table for table in events if table is not None], types)
        inputs = zip(
            runs,
            _each(confounds, len(runs), "confounds tables"),
            events,
            *(_each(getattr(self, name), len(runs), name, shared=True) for name in _PER_RUN),
            strict=True,
        )
        atlas, model = load_atlas(self.atlas), Model.load(model_path(self.model))
        with threadpool_limits(1):
            done = [
                self._analyse(f"run-{n}", atlas, model, types, *own)
                for n, own in enumerate(inputs, 1)
            ]
            for_spikes = [run.for_spikes for run in done]
            responses = {one: respond(one, for_spikes, atlas, self.random_state) for one in types}
        self.metrics_, maps = judge_person(
            [run.decided for run in done],
            lambda run, number: _z_map(done[run].components, number),
            atlas,
            {name: one.metrics for name, one in responses.items()} if types else None,
        )
        self.status_, self.foci_ = self.metrics_["status"], self.metrics_["foci"]
        self.focus_imgs_ = [to_image(one.z, one.grid) for one in maps]
        self.spike_imgs_ = {name: to_image(r.z.data, r.z.grid) for name, r in responses.items()}
        tables = [run.decided.table.assign(run=number) for number, run in enumerate(done, 1)]
        self.table_ = pd.concat(tables, ignore_index=True)
        images = [_all_maps(run.components) for run in done]
        self.components_img_: Any = images if _is_list(imgs) else images[0]
        self.run_metrics_: Any = (
            [run.metrics for run in done] if _is_list(imgs) else done[0].metrics
        )
        return self

    def _analyse(
        self,
        name: str,
        atlas: Atlas,
        model: Model,
        types: list[str],
        img: Any,
        confounds: Any,
        events: pd.DataFrame | None,
        t_r: float | None,
        start_s: float | None,
        mask_img: Any,
    ) -> _AnalysedRun:
        bold = as_source(img, name)
        header, sidecar = read_header(bold), _sidecar(bold)
        stated = t_r or sidecar.get("RepetitionTime", header.tr_s)
        tr_s = require_tr(bold, stated, "Give it in seconds as t_r.")
        discharges = discharges_in(events, types, header.n_volumes * tr_s)
        graded = stages.prepare_run(
            bold,
            tr_s,
            None if mask_img is None else as_source(mask_img, "mask_img"),
            confounds,
            self.dummy_scans,
            self.fwhm,
            self.n_jobs,
            start_time_s=stated_start_time(
                bold, sidecar if start_s is None else {"StartTime": start_s}
            ),
        )
        run, record, motion = graded.run, graded.record, graded.motion
        mixing, _ = decompose(run, seed=self.random_state)
        components, features = stages.measure_components(run, mixing, motion, self.n_jobs)
        decided, metrics = stages.classify_components(
            features, components, record, model, atlas, name=name
        )
        mask = as_source(to_image(run.mask, run.grid), "mask_img")
        load = partial(stages.prepare_again, bold, mask, record, self.n_jobs)
        analysed = Volume(run.mask, run.grid)
        for_spikes = SpikeRun(name, record, analysed, components.mixing, motion, discharges, load)
        return _AnalysedRun(components, decided, metrics, for_spikes)


_PER_RUN = ("t_r", "start_time", "mask_img")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _each(value: Any, n_runs: int, name: str, shared: bool = False) -> list[Any]:
    """An entry for each run. With `shared`, one value serves them all."""
    values = (
        list(value) if _is_list(value) else [value] * (n_runs if shared or value is None else 1)
    )
    if len(values) != n_runs:
        raise InputError(f"There are {n_runs} runs and {len(values)} {name}. Give one for each.")
    return values


def _sidecar(bold: Source) -> dict[str, Any]:
    file = bold.image.get_filename() if isinstance(bold, LoadedImage) else bold
    path = Path(re.sub(r"(\.nii)?(\.gz)?$", "", str(file), count=1) + ".json")
    return read_json(path) if file and path.exists() else {}


def _z_map(components: Components, number: int) -> Volume:
    return Volume(components.volume(number - 1), components.grid)


def _all_maps(components: Components) -> Any:
    return to_image(unmask(np.transpose(components.maps), components.mask), components.grid)
