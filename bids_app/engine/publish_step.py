"""The last node of every job, which copies its files to the output folder."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, TraitedSpec, isdefined, traits

from bids_app.engine.moves import finish_moves, taking_turns
from bids_app.engine.publishing import (
    RECORDS,
    crash_log_name,
    put_in_place,
    record_name,
    record_of,
    recorded_files,
    staging,
)
from bids_app.engine.superseded import would_lose
from neurofoci.imaging.nifti import read_header
from neurofoci.tables import read_json
from nipype_interfaces.base import Step, StepInputSpec


class _PublishInputSpec(DynamicTraitedSpec, StepInputSpec):
    output_dir = traits.Str(mandatory=True)
    job_name = traits.Str(mandatory=True)
    fingerprint = traits.Str(mandatory=True)
    names = traits.List(traits.Str, desc="where the inputs file_0, file_1... go")
    sidecars = traits.Dict(usedefault=True)
    outdates = traits.List(traits.Str, usedefault=True)
    source = traits.Dict(usedefault=True, desc="what tells this job's dataset from another")
    shelf = traits.Str(usedefault=True, desc="where the earlier files go; if empty, they are lost")


class Publish(Step):
    """Replaces a job's earlier files with its new ones.

    The old files go first and the record comes last, so no other command sees a mixture of two
    results. Two commands that save the same job take turns.
    """

    label = "saving"
    input_spec = _PublishInputSpec
    output_spec = TraitedSpec
    _always_run = True

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, output_dir = self.inputs, Path(self.inputs.output_dir)
        sources = {name: getattr(inputs, f"file_{i}") for i, name in enumerate(inputs.names)}
        made_files = {name: Path(source) for name, source in sources.items() if isdefined(source)}
        unmade = {name.replace(".nii.gz", ".json") for name in sources if name not in made_files}
        sidecars = {name: known for name, known in inputs.sidecars.items() if name not in unmade}
        files = sidecars | made_files
        files |= _sidecars_with_resolution(files)
        made = record_of(inputs.fingerprint, files) | {"source": inputs.source}
        with taking_turns(output_dir / RECORDS / f".{inputs.job_name}.lock"):
            finish_moves(output_dir)
            names = list(files)
            files[record_name(inputs.job_name)] = made
            for name in files:  # left by a job that was killed while writing
                for part in (output_dir / name).parent.glob(f".{Path(name).name}.*.part"):
                    part.unlink(missing_ok=True)
            with staging(output_dir, files) as staged:
                self._replace_earlier(output_dir, names, staged)
        (output_dir / crash_log_name(inputs.job_name)).unlink(missing_ok=True)
        return {}

    def _replace_earlier(self, output_dir: Path, names: list[str], staged: dict[str, str]) -> None:
        job_name, shelf = self.inputs.job_name, self.inputs.shelf
        results = [*reversed(recorded_files(output_dir, job_name)), *reversed(names)]
        dependent = [
            str(path.relative_to(output_dir))
            for pattern in self.inputs.outdates
            for path in output_dir.glob(pattern)
        ]
        is_kept = shelf and would_lose(output_dir, results, staged)
        earlier = [record_name(job_name), *results, *dependent]
        put_in_place(output_dir, staged, earlier, shelf if is_kept else "")


def _sidecars_with_resolution(files: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """BIDS requires `Resolution` of an image whose name took `res-` from its input."""
    amended = {}
    for name, sidecar in files.items():
        if "_res-" in name and (image := files.get(name.removesuffix(".json") + ".nii.gz")):
            sizes = " x ".join(f"{size:.4g}" for size in read_header(image).grid.voxel_sizes_mm)
            known = read_json(sidecar) if isinstance(sidecar, Path) else sidecar
            amended[name] = {"Resolution": f"{sizes} mm"} | known
    return amended
