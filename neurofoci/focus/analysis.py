"""`Focus`: the whole analysis of a person's fMRI, from images to a verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from neurofoci.bids_files import Companions
from neurofoci.errors import InputError
from neurofoci.focus import stages
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.eeg.response import SpikeRun, respond
from neurofoci.focus.events.discharges import discharges_in
from neurofoci.focus.events.table import read_events, require_types
from neurofoci.focus.events.task import task_in
from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.files import mixing_table
from neurofoci.focus.maps import Components
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.preparation import FWHM_MM, require_tr
from neurofoci.focus.preparation.timing import stated_start_time
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts.person import judge_person
from neurofoci.focus.verdicts.records import RunVerdict
from neurofoci.imaging.atlas import Atlas, atlas_name, load_atlas
from neurofoci.imaging.grid import Grid, Volume, unmask
from neurofoci.imaging.nifti import LoadedImage, Source, as_source, read_header, to_image
from neurofoci.records import to_json


@dataclass(frozen=True, eq=False)
class _GivenRun:
    """One run, with what `fit` and the parameters give for it."""

    name: str
    img: Any
    confounds: Any
    events: pd.DataFrame | None
    tr_s: float | None
    start_time_s: float | None
    mask_img: Any


@dataclass(frozen=True, eq=False)
class _AnalysedRun:
    components: Components
    decided: DecidedRun
    verdict: RunVerdict
    for_spikes: SpikeRun

    def maps_img(self) -> Any:
        components = self.components
        return to_image(unmask(components.maps.T, components.mask), components.grid)

    def time_courses(self) -> pd.DataFrame:
        times_s = pd.Index(self.decided.timeline.times_s, name="time_s")
        return mixing_table(self.components.mixing).set_index(times_s)


class Focus(BaseEstimator):
    """Find the epileptic foci of one person in their template-space fMRI runs.

    Parameters
    ----------
    t_r : float or list of float, optional
        The repetition time in seconds. By default it comes from the JSON sidecar beside the run's
        file, or else from the header.
    mask_img : image, path or a list of them, optional
        The brain mask. By default it is the one beside a BIDS file, or else the template's.
    start_time : float or list of float, optional
        The time of the first volume in seconds. By default it is the sidecar's StartTime, or 0.
    model : {"default", "thesis"} or path, default="default"
        A shipped model, or a file from ``neurofoci-tools train``.
    spikes : str or list of str, default=()
        The `trial_type` of each kind of discharge in the `events` given to `fit`.
    ignore_task : bool, default=False
        Whether a component that follows the other rows of `events` may still be a focus.
    tissue_imgs : list of images or paths, optional
        The person's maps of grey and white matter, or their bias-corrected T1w alone, in the runs'
        space. By default the template's tissues are used.
    fwhm : float, default=6.0
        Smoothing, in mm.
    dummy_scans : int, optional
        Volumes to drop from the start. By default, those before the steady state.
    atlas : path, optional
        A label image with a table of names beside it.
    random_state : int, RandomState instance or None, default=0
        Seeds the ICA and the surrogate spike trains. With None, each fit draws a new seed.
    n_jobs : int, default=1
        Threads, or -1 for all. It changes no result.

    Attributes
    ----------
    status_ : {"focus", "none", "inconclusive"}
        For all runs together.
    verdict_ : neurofoci.focus.verdicts.records.PersonVerdict
        The whole verdict, as a record. The runs are named "run-1" and so on.
    metrics_ : dict
        The same as the content of desc-pooled_metrics.json.
    foci_ : list of dict
        Every focus, best first, as in `metrics_`.
    focus_imgs_ : list of Nifti1Image
        The z map of each focus.
    spike_imgs_ : dict of Nifti1Image
        The z map of the response to each type in `spikes`.
    table_ : DataFrame
        A row for each component, with its `run` from 1, its features and its verdict.
    components_img_ : Nifti1Image, or a list with one for each run
        The components' z maps.
    time_courses_ : DataFrame, or a list with one for each run
        A standardised column for each component. The index is the time in seconds.
    run_metrics_ : dict, or a list with one for each run
        The content of desc-focus_metrics.json.

    Examples
    --------
    >>> from neurofoci.imaging.nifti import to_image
    >>> from neurofoci.simulate.run import simulate_run
    >>> from neurofoci.simulate.scenario import PlantedFocus, Scenario
    >>> run = simulate_run(7, Scenario(PlantedFocus(centre_mm=(-48, -24, 10)), voxel_mm=7))
    >>> img = to_image(np.stack(list(run.frames()), axis=-1), run.grid)
    >>> focus = Focus(t_r=run.tr_s).fit(img)
    >>> focus.status_, focus.foci_[0]["side"]
    ('focus', 'left')
    """

    def __init__(
        self,
        t_r: Any = None,
        mask_img: Any = None,
        *,
        start_time: Any = None,
        model: str = "default",
        spikes: str | Sequence[str] = (),
        ignore_task: bool = False,
        tissue_imgs: Any = None,
        fwhm: float = FWHM_MM,
        dummy_scans: int | None = None,
        atlas: Any = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int = 1,
    ) -> None:
        self.t_r = t_r
        self.mask_img = mask_img
        self.start_time = start_time
        self.model = model
        self.spikes = spikes
        self.ignore_task = ignore_task
        self.tissue_imgs = tissue_imgs
        self.fwhm = fwhm
        self.dummy_scans = dummy_scans
        self.atlas = atlas
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # it takes images, or their paths
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, imgs: Any, confounds: Any = None, events: Any = None) -> Self:
        """Analyse each run, and weigh the runs together. If it fails, an earlier fit stays whole.

        Parameters
        ----------
        imgs : image, path or a list of them
            One person's 4D runs in a template space.
        confounds : DataFrame, path or a list of them, optional
            For each run, a table like fMRIPrep's.
        events : DataFrame, path or a list of them, optional
            For each run, a table like BIDS's events.tsv, with the task, the `spikes`, or both.

        Returns
        -------
        self : Focus

        Raises
        ------
        neurofoci.errors.InputError
            If an input is faulty. A run of poor quality only makes `status_` "inconclusive".
        """
        given = self._given_runs(imgs, confounds, events)
        atlas, model = load_atlas(self.atlas), Model.load(model_path(self.model))
        seed = self._seed()
        with threadpool_limits(1):
            runs = [self._analyse(run, atlas, model, seed) for run in given]
            for_spikes = [run.for_spikes for run in runs]
            responses = {kind: respond(kind, for_spikes, atlas, seed) for kind in self._types()}
        verdict, maps = judge_person(
            [run.decided for run in runs],
            lambda index, number: runs[index].components.z_map(number),
            atlas,
            {kind: response.verdict for kind, response in responses.items()} or None,
        )
        if verdict.conflict:
            raise InputError(verdict.conflict)
        verdict = replace(verdict, atlas=atlas_name(self.atlas))
        tables = [run.decided.table.assign(run=number) for number, run in enumerate(runs, 1)]
        table = pd.concat(tables, ignore_index=True)
        focus_imgs = [to_image(focus_map.z, focus_map.grid) for focus_map in maps]
        spike_imgs = {kind: to_image(r.z.data, r.z.grid) for kind, r in responses.items()}
        maps_imgs = [run.maps_img() for run in runs]
        time_courses = [run.time_courses() for run in runs]
        run_metrics = [to_json(replace(run.verdict, atlas=verdict.atlas)) for run in runs]

        # Nothing below can fail, so the attributes are always those of one fit.
        which: Any = slice(None) if _is_list(imgs) else 0
        self.verdict_ = verdict
        self.status_ = verdict.status
        self.metrics_ = verdict.as_json()
        self.foci_ = self.metrics_["foci"]
        self.focus_imgs_ = focus_imgs
        self.spike_imgs_ = spike_imgs
        self.table_ = table
        self.components_img_ = maps_imgs[which]
        self.time_courses_ = time_courses[which]
        self.run_metrics_ = run_metrics[which]
        return self

    def focus_time_courses(self, number: int = 1) -> dict[str, pd.Series]:
        """The time course of one focus in each run that shows it.

        Parameters
        ----------
        number : int, default=1
            The focus, counted from 1 in the order of `foci_`.

        Returns
        -------
        dict of Series
            By the run's name, its best component at that place.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            Before `fit`.
        """
        check_is_fitted(self)
        foci = self.verdict_.foci
        if number not in range(1, len(foci) + 1):
            raise InputError(f"There is no focus {number}. The fit found {len(foci)}.")
        tables = self.time_courses_ if _is_list(self.time_courses_) else [self.time_courses_]
        return {
            evidence.run: table.iloc[:, evidence.component - 1]
            for evidence, table in zip(foci[number - 1].runs, tables, strict=True)
            if evidence.component
        }

    def _types(self) -> list[str]:
        return [self.spikes] if isinstance(self.spikes, str) else list(self.spikes)

    def _tissues(self, grid: Grid) -> Tissues | None:
        if self.tissue_imgs is None:
            return None
        images = self.tissue_imgs if _is_list(self.tissue_imgs) else [self.tissue_imgs]
        return Tissues.read([as_source(image, "tissue_imgs") for image in images], grid)

    def _seed(self) -> int:
        """A whole number is the command's --random-seed."""
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _given_runs(self, imgs: Any, confounds: Any, events: Any) -> list[_GivenRun]:
        imgs = list(imgs) if _is_list(imgs) else [imgs]
        if not imgs:
            raise InputError("There are no runs. Give an image, or a list of them.")
        if self._types() and events is None:
            raise InputError("`spikes` names rows of `events`. Give those tables too.")
        n_runs = len(imgs)
        events = _each(events, n_runs, "events tables")
        needs_types = bool(self._types())
        tables = [None if source is None else read_events(source, needs_types) for source in events]
        require_types([table for table in tables if table is not None], self._types())
        columns = [
            [f"run-{number}" for number in range(1, n_runs + 1)],
            imgs,
            _each(confounds, n_runs, "confounds tables"),
            tables,
            _each(self.t_r, n_runs, "t_r", shared=True),
            _each(self.start_time, n_runs, "start_time", shared=True),
            _each(self.mask_img, n_runs, "mask_img", shared=True),
        ]
        return list(map(_GivenRun, *columns))

    def _analyse(self, given: _GivenRun, atlas: Atlas, model: Model, seed: int) -> _AnalysedRun:
        bold = as_source(given.img, given.name)
        header, sidecar = read_header(bold), _sidecar(bold)
        stated_tr = given.tr_s or sidecar.get("RepetitionTime", header.tr_s)
        tr_s = require_tr(bold, stated_tr, "Give it in seconds as t_r.")
        if given.start_time_s is not None:
            sidecar["StartTime"] = given.start_time_s
        discharges = discharges_in(given.events, self._types(), header.n_volumes, tr_s)
        task = {}
        if not self.ignore_task:
            task_name = _task_name(bold, sidecar)
            task = task_in(given.events, task_name, self._types(), header.n_volumes, tr_s)
        graded = stages.prepare_run(
            bold,
            tr_s,
            _mask_of(bold) if given.mask_img is None else as_source(given.mask_img, "mask_img"),
            given.confounds,
            self.dummy_scans,
            self.fwhm,
            self.n_jobs,
            start_time_s=stated_start_time(bold, sidecar),
        )
        run, record, motion = graded.run, graded.record, graded.motion
        mixing, _ = decompose(run, seed=seed)
        components, features = stages.measure_components(
            run, mixing, motion, self.n_jobs, tissues=self._tissues(run.grid)
        )
        features, record = stages.measure_task(features, components.mixing, record, task)
        decided, verdict = stages.classify_components(
            features, components, record, model, atlas, name=given.name
        )
        mask = as_source(to_image(run.mask, run.grid), "mask_img")
        load = partial(stages.prepare_again, bold, mask, record, self.n_jobs)
        analysed = Volume(run.mask, run.grid)
        for_spikes = SpikeRun(
            given.name, record, analysed, components.mixing, motion, discharges, load
        )
        return _AnalysedRun(components, decided, verdict, for_spikes)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _each(value: Any, n_runs: int, name: str, shared: bool = False) -> list[Any]:
    """An entry for each run. With `shared`, one value serves them all."""
    if _is_list(value):
        values = list(value)
    elif shared or value is None:
        values = [value] * n_runs
    else:
        values = [value]
    if len(values) != n_runs:
        raise InputError(f"There are {n_runs} runs and {len(values)} {name}. Give one for each.")
    return values


def _file_of(bold: Source) -> Any:
    return bold.image.get_filename() if isinstance(bold, LoadedImage) else bold


def _task_name(bold: Source, sidecar: dict[str, Any]) -> str:
    in_name = re.search(r"_task-([^_]+)", Path(_file_of(bold) or "").name)
    return in_name[1] if in_name else str(sidecar.get("TaskName", ""))


def _mask_of(bold: Source) -> Path | None:
    file = _file_of(bold)
    return Companions().brain_mask(Path(file)) if file else None


def _sidecar(bold: Source) -> dict[str, Any]:
    file = _file_of(bold)
    return Companions().sidecar(Path(file).absolute()) if file else {}
