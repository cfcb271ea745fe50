"""`Focus`: the whole analysis of a person's fMRI, from images to a verdict."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from neurofoci.errors import InputError
from neurofoci.focus import stages
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.preparation import FWHM_MM, require_tr
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import unmask
from neurofoci.imaging.nifti import as_source, read_header, to_image

_FOCUS_KEYS = ("side", "peak_mm", "score", "region", "polarity")


class Focus(BaseEstimator):
    """Decomposes template-space fMRI, rejects artefacts, and selects the epileptic component.

    Parameters
    ----------
    t_r : the repetition time in seconds; by default the header's.
    mask_img : the brain mask; by default the template's.
    model : "default", "thesis", or a file from `neurofoci-tools train`.
    fwhm, dummy_scans, atlas, random_state : as the command's options of those names.
    n_jobs : threads, or -1 for all. It changes no result.

    Attributes
    ----------
    status_ : "focus", "none" or "inconclusive". The best run stands for several.
    foci_ : the `side`, `peak_mm`, `score`, `region` and `polarity` of each focus, best first.
    table_ : a row per component, with its `run` from 1, its features and its verdict.
    components_img_ : the z maps; for a list of runs, a list.
    metrics_ : the content of desc-focus_metrics.json; for a list of runs, a list.
    """

    def __init__(
        self,
        t_r: float | None = None,
        mask_img: Any = None,
        *,
        model: str = "default",
        fwhm: float = FWHM_MM,
        dummy_scans: int | None = None,
        atlas: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.t_r = t_r
        self.mask_img = mask_img
        self.model = model
        self.fwhm = fwhm
        self.dummy_scans = dummy_scans
        self.atlas = atlas
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, imgs: Any, confounds: Any = None) -> Self:
        """`imgs` is a run or a list of them, and `confounds` a table like fMRIPrep's for each."""
        is_list = isinstance(imgs, list | tuple)
        runs = list(imgs) if is_list else [imgs]
        tables = list(confounds) if isinstance(confounds, list | tuple) else [confounds]
        if confounds is None:
            tables *= len(runs)
        if not runs or len(tables) != len(runs):
            raise InputError(f"There are {len(runs)} runs and {len(tables)} confounds tables.")
        with threadpool_limits(1):
            results = map(self._analyse, range(1, len(runs) + 1), runs, tables)
            maps, verdicts, metrics = map(list, zip(*results, strict=True))
        statuses = {one["status"] for one in metrics}
        self.status_ = next(name for name in ("focus", "none", "inconclusive") if name in statuses)
        foci = [{key: one[key] for key in _FOCUS_KEYS} for one in metrics if one["selected"]]
        self.foci_ = sorted(foci, key=lambda focus: -focus["score"])
        self.table_ = pd.concat(verdicts, ignore_index=True)
        self.components_img_: Any = maps if is_list else maps[0]
        self.metrics_: Any = metrics if is_list else metrics[0]
        return self

    def _analyse(self, number: int, img: Any, confounds: Any) -> tuple[Any, Any, dict[str, Any]]:
        bold, model = as_source(img, f"run {number}"), Model.load(model_path(self.model))
        mask = None if self.mask_img is None else as_source(self.mask_img, "mask_img")
        tr_s = self.t_r or read_header(bold).tr_s
        tr_s = require_tr(bold, tr_s, "Give it in seconds as t_r.")
        graded = stages.prepare_run(
            bold, tr_s, mask, confounds, self.dummy_scans, self.fwhm, self.n_jobs
        )
        run, (mixing, _) = graded.run, decompose(graded.run, seed=self.random_state)
        components, features = stages.measure_components(run, mixing, graded.motion, self.n_jobs)
        table, summary = stages.classify_components(
            features, components, graded.record, model, load_atlas(self.atlas)
        )
        maps = to_image(unmask(np.transpose(components.maps), run.mask), run.grid)
        return maps, table.assign(run=number), summary
