"""The last node of every job, which copies its files to the output folder."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, TraitedSpec, isdefined, traits

from bids_app.engine.publishing import (
    crash_log_name,
    publish,
    record_name,
    record_of,
    recorded_files,
)
from nipype_interfaces.base import Step, StepInputSpec


class _PublishInputSpec(DynamicTraitedSpec, StepInputSpec):
    output_dir = traits.Str(mandatory=True)
    job_name = traits.Str(mandatory=True)
    fingerprint = traits.Str(mandatory=True)
    names = traits.List(traits.Str, desc="where the inputs file_0, file_1... go")
    sidecars = traits.Dict(usedefault=True)
    outdates = traits.List(traits.Str, usedefault=True)


class Publish(Step):
    """Replaces a job's earlier files with its new ones.

    The old files go first and the record comes last, so a job that is killed meanwhile leaves
    no mixture of two results and is never taken as done.
    """

    label = "saving"
    input_spec = _PublishInputSpec
    output_spec = TraitedSpec
    _always_run = True

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, output_dir = self.inputs, Path(self.inputs.output_dir)
        sources = {name: getattr(inputs, f"file_{i}") for i, name in enumerate(inputs.names)}
        files = inputs.sidecars | {n: Path(s) for n, s in sources.items() if isdefined(s)}
        for name in files:  # left by a job that was killed while writing
            for part in (output_dir / name).parent.glob(f".{Path(name).name}.*.part"):
                part.unlink(missing_ok=True)
        record = record_name(inputs.job_name)
        stale = [record, *reversed(recorded_files(output_dir, inputs.job_name))]
        stale += [str(path) for pattern in inputs.outdates for path in output_dir.glob(pattern)]
        made = record_of(inputs.fingerprint, files)
        publish(output_dir, files | {record: made}, [*stale, crash_log_name(inputs.job_name)])
        return {}
