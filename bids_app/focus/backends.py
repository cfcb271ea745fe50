"""Who decomposes a run and who rejects its artefacts: the embedded methods, or FSL's."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from bids_app.focus.events import check_spikes
from bids_app.focus.ica_folders import find_ica_folder, single_folder
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.errors import MissingInputError, UsageError
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.preparation.timing import stated_start_time
from neurofoci.fsl import melodic
from neurofoci.fsl.fix import Installation
from neurofoci.fsl.labels import find_labels, read_labels
from neurofoci.fsl.programs import locate
from nipype_interfaces.base import Step
from nipype_interfaces.focus_components import NOBODY, Ica
from nipype_interfaces.fsl import Fix, FixFeatures, ImportMelodic, Melodic


def check_backends(runs: Sequence[Scan], settings: Settings) -> None:
    """Refuse a missing program, model, folder or table before any work. No back end stands in."""
    options = settings.focus
    Model.load(model_path(options.model))
    if options.ica_dir and (options.ica == "melodic" or options.order):
        raise UsageError("--ica-dir takes finished components. Drop --ica and --ica-components.")
    if (options.denoise == "fix") != bool(options.fix_model):
        raise UsageError("--denoise fix and --fix-model go together. Give both, or neither.")
    if options.ica == "melodic":
        locate("melodic", "use --ica builtin, the default")
    if options.fix_model:
        Installation.find().resolve_model(options.fix_model)
        if bare := [scan for scan in runs if scan.space and not scan.confounds]:
            raise MissingInputError(
                f"{bare[0].path} has no confounds table, and FIX needs the head's motion. Add the "
                "table, or use --denoise builtin."
            )
    if options.ica_dir and single_folder(options.ica_dir) and len(runs) > 1:
        raise UsageError(
            f"{options.ica_dir} is the decomposition of one run, but {len(runs)} are selected. "
            "Narrow them with --participant-label and --task-id, or give a folder of folders."
        )
    if options.ica_dir:
        for scan in runs:
            melodic.read_mix(find_ica_folder(options.ica_dir, scan))
            given_noise(scan, settings)
    for scan in runs:
        stated_start_time(scan.path, scan.metadata)
    if options.spikes:
        check_spikes(runs, settings)


def decomposer(scan: Scan, settings: Settings) -> Step:
    options, seed = settings.focus, settings.analysis.seed
    if options.ica_dir:
        return ImportMelodic(ica_dir=str(find_ica_folder(options.ica_dir, scan)))
    if options.ica == "melodic":
        return Melodic(order=options.order, seed=seed)
    return Ica(order=options.order, seed=seed, max_iterations=options.max_iterations)


def needs_local_search(settings: Settings) -> bool:
    """The embedded ICA has its own, and --ica-components N gives exactly N with any back end."""
    options = settings.focus
    return bool(options.ica_dir or options.ica == "melodic") and not options.order


def dummy_volumes(scan: Scan, settings: Settings) -> int | None:
    """--dummy-scans, or else as many as FEAT dropped before an imported decomposition."""
    options = settings.focus
    if options.dummy_scans is None and options.ica_dir:
        return melodic.deleted_volumes(find_ica_folder(options.ica_dir, scan))
    return options.dummy_scans


def given_noise(scan: Scan, settings: Settings) -> dict[str, Any]:
    """The inputs of ClassifyComponents that replace its filter, where they are known already."""
    options = settings.focus
    if options.denoise == "none":
        return {"noise": [], "noise_source": NOBODY}
    if options.denoise or not options.ica_dir:
        return {}
    folder = find_ica_folder(options.ica_dir, scan)
    if not (path := find_labels([folder, melodic.outer_folder(folder)])):
        return {}
    labels = read_labels(path)
    labels.require_count(melodic.read_mix(folder).shape[1])
    return {"noise": list(labels.noise), "noise_source": path.name}


def fix_features(scan: Scan) -> FixFeatures:
    """With the person's T1w in the run's space, where preprocessing has left one."""
    if scan.t1w:
        pattern = f"{scan.t1w.path.name.split('_desc-')[0]}_space-{scan.space}_*T1w.nii*"
        if t1ws := sorted(scan.t1w.path.parent.glob(pattern)):
            return FixFeatures(t1w_file=str(t1ws[0]))
    return FixFeatures()


def fix_classifier(settings: Settings) -> Fix:
    model = _resolved(str(settings.focus.fix_model), settings)
    return Fix(model=model, threshold=settings.focus.fix_threshold)


@cache
def _resolved(model: str, settings: Settings) -> str:
    """Once a command, not once a run: asking `fix` for its models takes seconds."""
    return Installation.find().resolve_model(model)
