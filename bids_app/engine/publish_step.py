"""The last node of every job, which copies its files to the output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import SoftFileLock, Timeout
from nipype.interfaces.base import DynamicTraitedSpec, TraitedSpec, isdefined, traits

from bids_app.engine.publishing import (
    RECORDS,
    crash_log_name,
    record_name,
    record_of,
    recorded_files,
    staging,
)
from bids_app.engine.superseded import shelve, would_lose
from neurofoci.imaging.nifti import read_header
from neurofoci.tables import read_json
from nipype_interfaces.base import Step, StepInputSpec

_LONGEST_SAVE_S = 60  # a lock that is held for longer was left by a command that was killed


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
        made_files = {name: Path(source) for name, source in sources.items() if isdefined(source)}
        unmade = {name.replace(".nii.gz", ".json") for name in sources if name not in made_files}
        sidecars = {name: known for name, known in inputs.sidecars.items() if name not in unmade}
        files = sidecars | made_files
        files |= _sidecars_with_resolution(files)
        made = record_of(inputs.fingerprint, files) | {"source": inputs.source}
        with _alone(output_dir / RECORDS / f".{inputs.job_name}.lock"):
            files[record_name(inputs.job_name)] = made
            for name in files:  # left by a job that was killed while writing
                for part in (output_dir / name).parent.glob(f".{Path(name).name}.*.part"):
                    part.unlink(missing_ok=True)
            with staging(output_dir, files) as staged:
                self._clear_earlier(output_dir, list(files)[:-1], staged)
        return {}

    def _clear_earlier(self, output_dir: Path, names: list[str], staged: dict[Path, Path]) -> None:
        job_name, shelf = self.inputs.job_name, self.inputs.shelf
        own = [*reversed(recorded_files(output_dir, job_name)), *reversed(names)]
        dependent = [path for pattern in self.inputs.outdates for path in output_dir.glob(pattern)]
        earlier = [
            record_name(job_name),
            *own,
            *(str(p.relative_to(output_dir)) for p in dependent),
        ]
        if shelf and would_lose({output_dir / name for name in own}, staged):
            shelve(output_dir, earlier, shelf)
        for name in [*earlier, crash_log_name(job_name)]:
            (output_dir / name).unlink(missing_ok=True)


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    """Two commands that save the same job take turns, so that their files are never mixed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = SoftFileLock(path, timeout=_LONGEST_SAVE_S)
    try:
        lock.acquire()
    except Timeout:
        path.unlink(missing_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _sidecars_with_resolution(files: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """BIDS requires `Resolution` of an image whose name took `res-` from its input."""
    amended = {}
    for name, sidecar in files.items():
        if "_res-" in name and (image := files.get(name.removesuffix(".json") + ".nii.gz")):
            sizes = " x ".join(f"{size:.4g}" for size in read_header(image).grid.voxel_sizes_mm)
            known = read_json(sidecar) if isinstance(sidecar, Path) else sidecar
            amended[name] = {"Resolution": f"{sizes} mm"} | known
    return amended
