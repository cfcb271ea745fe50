"""focus: from a template-space run to its epileptic component, if it has one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nipype.interfaces.utility import IdentityInterface
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.engine.publishing import record_name
from bids_app.focus import backends
from bids_app.focus.anatomy import tissue_files, transform_to_t1w
from bids_app.focus.events import task_file, task_name
from bids_app.focus.memory import fsl_gb, run_gb
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult, run_name
from bids_app.focus.results.sources import describe_sources, recorded_atlas
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.focus.model import model_path
from neurofoci.focus.preparation.timing import stated_start_time
from neurofoci.tables import is_annex_pointer, read_json
from nipype_interfaces.focus_components import ClassifyComponents, LocalSearch, MeasureComponents
from nipype_interfaces.focus_preparation import Denoise, PrepareRun
from nipype_interfaces.focus_reviews import RecallVerdicts

# The ending of each output's name, with the node and field that make it.
DECOMPOSITION = {
    files.ICA_MASK: ("prepare", "mask_file"),
    files.MEAN: ("prepare", "mean_file"),
    files.TIMESERIES: ("prepare", "timeseries_file"),
    files.COMPONENTS: ("measure", "components_file"),
    files.MIXING: ("measure", "mixing_file"),
    files.PEAKS: ("measure", "peaks_file"),
    files.DECOMPOSITION: ("measure", "decomposition_file"),
}
FIX = {
    files.DECOMPOSITION: ("fix", "decomposition_file"),
    files.FIX_BOLD: ("fix", "cleaned_file"),
    files.FIX_SIDECAR: ("fix", "sidecar_file"),
}
VERDICTS = {
    files.FEATURES: ("classify", "metrics_file"),
    files.DENOISED: ("denoise", "out_file"),
    files.DENOISED_SIDECAR: ("denoise", "sidecar_file"),
    files.FOCUS_MAP: ("classify", "statmap_file"),
    files.FOCUS_MASK: ("classify", "mask_file"),
    files.VERDICT: ("classify", "summary_file"),
}


def focus_job(scan: Scan, settings: Settings, label_files: Sequence[Path] = ()) -> Job:
    """The verdicts in `label_files` are part of it, so no result is published without them."""
    stem, workflow = scan.stem(space=scan.space), init_focus_wf(scan, settings)
    workflow.get_node("recall").inputs.label_files = list(map(str, label_files))
    endings = DECOMPOSITION | (FIX if settings.focus.denoise == "fix" else {}) | VERDICTS
    sidecars = {
        f"{stem}_{files.SOURCES}": describe_sources(scan, settings),
        f"{stem}_{files.ICA_MASK_SIDECAR}": {"Type": "Brain", "Sources": [scan.uri]},
        f"{stem}_{files.FOCUS_MASK_SIDECAR}": {"Type": "ROI", "Sources": [scan.uri]},
        f"{stem}_{files.MODEL}": read_json(model_path(settings.focus.model)),
    }
    return Job(
        job_name(scan, "focus"),
        workflow,
        outputs_of(workflow, stem, endings),
        sidecars,
        (*native_copies(scan), record_name(job_name(scan, "relabel"))),
    )


def relabel_job(
    scan: Scan, result: RunResult, overrides: dict[int, str], settings: Settings
) -> Job:
    """Decides a published run again with a reader's verdicts, without a new ICA."""
    saved = {
        "mask_file": str(result.path(files.ICA_MASK)),
        "mixing_file": str(result.path(files.MIXING)),
        "decomposition_file": str(result.path(files.DECOMPOSITION)),
    }
    step = ClassifyComponents(
        features_file=str(result.path(files.FEATURES)),
        components_file=str(result.path(files.COMPONENTS)),
        model_file=str(result.path(files.MODEL)),
        space=scan.space,
        run_name=result.name,
        overrides=overrides,
        **saved,
    )
    if atlas := recorded_atlas(result, settings):
        step.inputs.atlas_file = str(atlas)
    if peaks_file := result.saved.peaks_file:
        step.inputs.peaks_file = peaks_file
    if to_t1w := transform_to_t1w(scan):
        step.inputs.to_t1w_file = str(to_t1w)
    classify, workflow = Node(step, "classify", mem_gb=run_gb(scan)), Workflow("relabel_wf")
    if _is_denoised_alike(result, overrides):
        denoise = Node(IdentityInterface(["out_file", "sidecar_file"]), "denoise")
        denoise.inputs.out_file = str(result.path(files.DENOISED))
        denoise.inputs.sidecar_file = str(result.path(files.DENOISED_SIDECAR))
        workflow.add_nodes([classify, denoise])
    else:
        denoise = Node(Denoise(in_file=str(scan.path), **saved), "denoise", mem_gb=run_gb(scan))
        connect_by_name(workflow, [(classify, denoise, "metrics_file")])
    outputs = outputs_of(workflow, scan.stem(), VERDICTS)
    return Job(job_name(scan, "relabel"), workflow, outputs, outdates=native_copies(scan))


def _is_denoised_alike(result: RunResult, overrides: dict[int, str]) -> bool:
    """Whether the published series lacks just the components that are now artefacts."""
    series, sidecar = result.path(files.DENOISED), result.path(files.DENOISED_SIDECAR)
    if not (series.exists() and sidecar.exists()) or is_annex_pointer(series):
        return False
    table = result.saved.decided().with_overrides(overrides).table
    artefacts = table["component"][table["classification"] == "artefact"]
    return artefacts.tolist() == read_json(sidecar).get("ComponentsRemoved")


def job_name(scan: Scan, task: str) -> str:
    """Without the space, so that a result in another space replaces the earlier one."""
    return f"{run_name(scan)}_{task}"


def native_copies(scan: Scan) -> tuple[str]:
    """The focus on the person's T1w, which any new verdict outdates."""
    return (f"{scan.stem(space='T1w', res=None, cohort=None, desc='focus')}_*",)


def outputs_of(
    workflow: Workflow, stem: str, endings: Mapping[str, tuple[str, str]]
) -> dict[str, tuple[Node, str]]:
    return {f"{stem}_{end}": (workflow.get_node(n), field) for end, (n, field) in endings.items()}


def init_focus_wf(scan: Scan, settings: Settings) -> Workflow:
    mem_gb, workflow = run_gb(scan), Workflow("focus_wf")
    prepare = Node(_prepare(scan, settings), "prepare", mem_gb=mem_gb)
    ica_gb = fsl_gb(scan) if settings.focus.ica == "melodic" else mem_gb
    decompose = Node(backends.decomposer(scan, settings), "decompose", mem_gb=ica_gb)
    measure = Node(_measure(scan, settings), "measure", mem_gb=mem_gb)
    recall = Node(RecallVerdicts(run_name=run_name(scan)), "recall", run_without_submitting=True)
    classify = Node(_classify(scan, settings), "classify", mem_gb=mem_gb)
    denoise = Node(Denoise(in_file=str(scan.path)), "denoise", mem_gb=mem_gb)
    links = [
        (prepare, decompose, "prepared_files"),
        (prepare, measure, "prepared_files timeseries_file"),
        (prepare, classify, "mask_file"),
        (measure, classify, "features_file components_file mixing_file decomposition_file"),
        (measure, classify, "peaks_file"),
        (measure, recall, "features_file mixing_file decomposition_file"),
        (recall, classify, "overrides confirmations"),
        (prepare, denoise, "mask_file unfiltered_file"),
        (measure, denoise, "mixing_file decomposition_file"),
        (classify, denoise, "metrics_file"),
    ]
    if backends.needs_local_search(settings):
        search = Node(LocalSearch(), "search", mem_gb=mem_gb)
        links += [
            (prepare, search, "prepared_files"),
            (decompose, search, "mixing_file method_file"),
            (search, measure, "mixing_file method_file"),
        ]
    else:
        links.append((decompose, measure, "mixing_file method_file"))
    if settings.focus.denoise == "fix":
        features = Node(backends.fix_features(scan), "fix_features", mem_gb=fsl_gb(scan))
        fix = Node(backends.fix_classifier(settings), "fix", mem_gb=fsl_gb(scan))
        links += [
            (prepare, features, "prepared_files timeseries_file"),
            (measure, features, "mixing_file decomposition_file"),
            (measure, fix, "decomposition_file"),
            (features, fix, "fix_dir"),
            (fix, classify, "noise noise_source"),
        ]
    connect_by_name(workflow, links)
    return workflow


def connect_by_name(workflow: Workflow, links: list[tuple[Node, Node, str]]) -> None:
    """Connect the listed outputs of each first node to the same-named inputs of the second."""
    for source, target, fields in links:
        for field in fields.split():
            workflow.connect(source, field, target, field)


def _prepare(scan: Scan, settings: Settings) -> PrepareRun:
    optional = {
        "start_time_s": stated_start_time(scan.path, scan.metadata),
        "mask_file": scan.mask,
        "confounds_file": scan.confounds,
        "n_dummy": backends.dummy_volumes(scan, settings),
        "fwhm_mm": settings.analysis.fwhm_mm,
    }
    given = {name: value for name, value in optional.items() if value is not None}
    return PrepareRun(in_file=str(scan.path), tr_s=scan.tr_s, **given)


def _measure(scan: Scan, settings: Settings) -> MeasureComponents:
    step = MeasureComponents(tissue_files=[str(path) for path in tissue_files(scan)])
    if events := task_file(scan, settings):
        step.inputs.events_file = str(events)
        step.inputs.task_name = task_name(scan)
        step.inputs.discharge_types = list(settings.focus.spikes)
    return step


def _classify(scan: Scan, settings: Settings) -> ClassifyComponents:
    model_file = str(model_path(settings.focus.model))
    step = ClassifyComponents(
        space=scan.space, model_file=model_file, **backends.given_noise(scan, settings)
    )
    step.inputs.run_name = run_name(scan)
    if to_t1w := transform_to_t1w(scan):
        step.inputs.to_t1w_file = str(to_t1w)
    if settings.analysis.atlas:
        step.inputs.atlas_file = str(settings.analysis.atlas)
    return step
