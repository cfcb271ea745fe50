"""The steps of focus that take all of a person's runs."""

from functools import partial
from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, File, traits

from neurofoci.focus import files
from neurofoci.focus.eeg.response import SpikeRun, respond
from neurofoci.focus.events.discharges import discharges_in
from neurofoci.focus.events.table import read_events
from neurofoci.focus.stages import prepare_again
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS, FocusMap
from neurofoci.focus.verdicts.person import judge_person
from neurofoci.focus.verdicts.records import FailedRun
from neurofoci.imaging.atlas import atlas_name, load_atlas
from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_header, write_volume
from neurofoci.records import to_json
from neurofoci.tables import write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.t1w_peaks import add_t1w_peaks


class _PersonInputSpec(StepInputSpec):
    space = traits.Str(mandatory=True, desc="name of the template space")
    made_from = traits.Str(usedefault=True, desc="recorded, to tell later whether the runs changed")
    atlas_file = File(exists=True, desc="for the regions' names")
    to_t1w_file = File(exists=True, desc="ITK transform onto the person's T1w, for the peaks")


class _NumberedOutputs(Step):
    """A step whose `summary_file` comes with a varying number of files: `statmap_1` and so on."""

    output_spec = DynamicTraitedSpec

    def _numbered_outputs(self) -> list[str]:
        raise NotImplementedError

    def _outputs(self) -> Any:
        outputs = super()._outputs()
        for name in ["summary_file", *self._numbered_outputs()]:
            outputs.add_trait(name, File())
            getattr(outputs, name)  # a trait that was never read is not copied
        return outputs

    def _write_summary(self, folder: Path, content: dict[str, Any]) -> dict[str, Any]:
        inputs = self.inputs
        about = {"space": inputs.space, "atlas": atlas_name(inputs.atlas_file or None)}
        write_json(folder / "summary.json", content | about | {"made_from": inputs.made_from})
        return {"summary_file": folder / "summary.json"}


class _PoolInputSpec(_PersonInputSpec):
    runs = traits.List(traits.Dict, mandatory=True, desc="the fields of each run's SavedRun")
    spikes_file = File(exists=True, desc="from SpikeResponses")
    failed = traits.List(traits.Dict, usedefault=True, desc="the fields of each FailedRun")
    mask_names = traits.List(traits.Str, usedefault=True, desc="where each focus's mask will lie")


class PoolRuns(_NumberedOutputs):
    """One verdict from all of a person's runs, with a `statmap_N` and `mask_N` of each focus.

    Without a focus, the first pair holds zeros.
    """

    label = "weighing the runs together"
    input_spec = _PoolInputSpec

    def _numbered_outputs(self) -> list[str]:
        numbers = range(1, MAX_FOCUS_MAPS + 1)
        return [f"{kind}_{number}" for kind in ("statmap", "mask") for number in numbers]

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, runs = self.inputs, [files.SavedRun(**run) for run in self.inputs.runs]
        verdict, maps = judge_person(
            [run.decided() for run in runs],
            lambda run, number: runs[run].z_map(number),
            load_atlas(inputs.atlas_file or None),
            files.read_spike_verdicts(inputs.spikes_file) if inputs.spikes_file else None,
            [FailedRun(**failure) for failure in inputs.failed],
        )
        content = verdict.as_json()
        add_t1w_peaks(content, inputs.to_t1w_file or None)
        for focus, name in zip(content["foci"], inputs.mask_names, strict=False):
            focus["map"] = name
        outputs = self._write_summary(folder, content)
        maps = maps[:MAX_FOCUS_MAPS] or [FocusMap.empty(read_header(runs[0].components_file).grid)]
        for number, focus in enumerate(maps, 1):
            for name, data in {f"statmap_{number}": focus.z, f"mask_{number}": focus.mask}.items():
                outputs[name] = folder / f"{name}.nii.gz"
                write_volume(outputs[name], data, focus.grid)
        return outputs


class _SpikesInputSpec(_PersonInputSpec):
    runs = traits.List(
        traits.Dict,
        mandatory=True,
        desc="each run's name, in_file, mask_file, mixing_file, timeseries_file, "
        "decomposition_file and events_file, which may be None",
    )
    types = traits.List(traits.Str, mandatory=True, desc="values of trial_type")
    seed = traits.Int(0, usedefault=True, desc="of the shifts")


class SpikeResponses(_NumberedOutputs):
    """The response to each type of spike across runs: a `statmap_N` and a `ranking_N` for each."""

    label = "fitting the response to the spikes"
    input_spec = _SpikesInputSpec

    def _numbered_outputs(self) -> list[str]:
        numbers = range(1, len(self.inputs.types) + 1)
        return [f"{kind}_{number}" for kind in ("statmap", "ranking") for number in numbers]

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, atlas = self.inputs, load_atlas(self.inputs.atlas_file or None)
        runs, outputs, metrics = [self._read(run) for run in inputs.runs], dict[str, Path](), {}
        for number, kind in enumerate(inputs.types, 1):
            response = respond(kind, runs, atlas, inputs.seed)
            statmap, ranking = folder / f"statmap{number}.nii.gz", folder / f"ranking{number}.tsv"
            write_volume(statmap, response.z.data, response.z.grid)
            write_table(ranking, response.ranking)
            outputs |= {f"statmap_{number}": statmap, f"ranking_{number}": ranking}
            metrics[kind] = to_json(response.verdict)
        content = {"spikes": metrics}
        add_t1w_peaks(content, inputs.to_t1w_file or None)
        return outputs | self._write_summary(folder, content)

    def _read(self, run: dict[str, Any]) -> SpikeRun:
        record = files.read_decomposition(run["decomposition_file"])
        motion = files.read_motion(run["timeseries_file"])
        mixing = files.read_mixing(run["mixing_file"])
        table = read_events(run["events_file"]) if run["events_file"] else None
        n_volumes = record["n_dummy"] + len(mixing)
        events = discharges_in(table, self.inputs.types, n_volumes, record["tr_s"])
        load = partial(
            prepare_again, run["in_file"], run["mask_file"], record, self.inputs.num_threads
        )
        return SpikeRun(
            run["name"], record, read_mask(run["mask_file"]), mixing, motion, events, load
        )
