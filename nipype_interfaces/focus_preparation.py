"""The steps of focus that read or write the whole run."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, isdefined, traits

from neurofoci.focus import files
from neurofoci.focus.preparation import FWHM_MM, PreparedRun, read_series
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection.denoising import remove_artefacts
from neurofoci.focus.stages import prepare_run
from neurofoci.imaging.grid import unmask
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.tables import read_json, read_own_table, write_json
from nipype_interfaces.base import Step, StepInputSpec

_SERIES, _MASK, _MEAN, _RECORD = "series.npy", "mask.nii.gz", "mean.nii.gz", "preparation.json"
_UNFILTERED, _TIMESERIES = "unfiltered.npy", "timeseries.tsv"


class _PrepareRunInputSpec(StepInputSpec):
    in_file = File(exists=True, mandatory=True, desc="BOLD series in a template space")
    tr_s = traits.Float(mandatory=True, desc="repetition time")
    start_time_s = traits.Float(0.0, usedefault=True, desc="when the first volume was taken")
    mask_file = File(exists=True, desc="brain mask; else the template's, less the air")
    confounds_file = File(exists=True, desc="table with motion and non-steady volumes")
    n_dummy = traits.Union(None, traits.Int, desc="leading volumes to drop; else flagged or found")
    censored_volumes = traits.List(traits.Int, desc="as in an earlier record; else they are found")
    fwhm_mm = traits.Float(FWHM_MM, usedefault=True, desc="smoothing")


class _PrepareRunOutputSpec(TraitedSpec):
    prepared_files = traits.List(File(exists=True), desc="for `read_prepared`; a JSON record first")
    mask_file = File(exists=True, desc="the voxels analysed")
    mean_file = File(exists=True, desc="their mean intensity")
    unfiltered_file = File(exists=True, desc="their series as read, for Denoise")
    timeseries_file = File(exists=True, desc="time, change and motion of each analysed volume")


class PrepareRun(Step):
    """Mask, drop dummy volumes, smooth, censor, high-pass, and grade the run's quality."""

    label = "filtering and smoothing"
    input_spec = _PrepareRunInputSpec
    output_spec = _PrepareRunOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        graded = prepare_run(
            inputs.in_file,
            inputs.tr_s,
            inputs.mask_file or None,
            inputs.confounds_file or None,
            inputs.n_dummy if isinstance(inputs.n_dummy, int) else None,
            inputs.fwhm_mm,
            inputs.num_threads,
            folder / _UNFILTERED,
            inputs.start_time_s,
            inputs.censored_volumes if isdefined(inputs.censored_volumes) else None,
        )
        run = graded.run
        np.save(folder / _SERIES, run.series)
        write_volume(folder / _MASK, run.mask, run.grid)
        write_volume(folder / _MEAN, unmask(run.mean, run.mask), run.grid)
        write_json(folder / _RECORD, graded.record)
        timeline = Timeline.of(graded.record, len(run.series))
        files.write_timeseries(folder / _TIMESERIES, timeline, run.change, graded.motion)
        parts = _RECORD, _SERIES, _MASK, _MEAN, _TIMESERIES
        return {
            "prepared_files": [str(folder / name) for name in parts],
            "mask_file": folder / _MASK,
            "mean_file": folder / _MEAN,
            "unfiltered_file": folder / _UNFILTERED,
            "timeseries_file": folder / _TIMESERIES,
        }


def read_prepared(prepared_files: list[str]) -> PreparedRun:
    """The run that `PrepareRun` made, with its series mapped from the disk and read-only."""
    record_file, series_file, mask_file, mean_file, timeseries_file = prepared_files
    mean, mask = read_volume(mean_file), read_volume(mask_file).data > 0
    series = np.asarray(np.load(series_file, mmap_mode="r"))
    timeline = Timeline.of(read_json(record_file), len(series))
    change = read_own_table(timeseries_file)["volume_change"].to_numpy()
    return PreparedRun(
        series, mean.data[mask], mask, mean.grid, timeline.tr_s, timeline.censored, change
    )


class _DenoiseInputSpec(StepInputSpec):
    in_file = File(exists=True, mandatory=True, desc="the series that PrepareRun was given")
    unfiltered_file = File(exists=True, desc="from PrepareRun; spares decompressing in_file again")
    mask_file = File(exists=True, mandatory=True, desc="desc-ica_mask")
    mixing_file = File(exists=True, mandatory=True, desc="desc-ica_mixing")
    decomposition_file = File(exists=True, mandatory=True, desc="desc-ica_decomposition")
    metrics_file = File(exists=True, mandatory=True, desc="desc-ica_metrics")


class _DenoiseOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc="masked and without dummy volumes; not filtered or smoothed")
    sidecar_file = File(exists=True, desc="its BIDS sidecar")


class Denoise(Step):
    """Regress the artefact components out of the run."""

    label = "removing artefacts"
    input_spec = _DenoiseInputSpec
    output_spec = _DenoiseOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        record = files.read_decomposition(inputs.decomposition_file)
        volume = read_volume(inputs.mask_file)
        mask, tr_s = volume.data > 0, record["tr_s"]
        table = read_own_table(inputs.metrics_file)
        is_artefact = (table["classification"] == "artefact").to_numpy()
        if inputs.unfiltered_file:
            series = np.load(inputs.unfiltered_file)
        else:
            series = read_series(inputs.in_file, mask, record["n_dummy"])
        mixing, timeline = files.read_mixing(inputs.mixing_file), Timeline.of(record, len(series))
        remove_artefacts(series, mixing, is_artefact, tr_s, timeline.censored)
        files.write_rows(folder / "denoised.nii.gz", series, mask, volume.grid, tr_s, scaled=True)
        sidecar = {
            "RepetitionTime": tr_s,
            "StartTime": round(timeline.times_s[0], 6),
            "SkullStripped": True,
            "InterpolatedVolumes": np.flatnonzero(timeline.censored).tolist(),
            "NumberOfVolumesDiscardedByUser": record["n_dummy"],
            "ComponentsRemoved": table.loc[is_artefact, "component"].tolist(),
        }
        write_json(folder / "denoised.json", sidecar)
        return {"out_file": folder / "denoised.nii.gz", "sidecar_file": folder / "denoised.json"}
