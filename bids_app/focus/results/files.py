"""The files of focus. docs/focus-outputs.md says what each holds."""

# The endings of each run's names.
ICA_MASK = "desc-ica_mask.nii.gz"
ICA_MASK_SIDECAR = "desc-ica_mask.json"
MEAN = "desc-ica_boldref.nii.gz"
TIMESERIES = "desc-ica_timeseries.tsv"
COMPONENTS = "desc-ica_components.nii.gz"
SOURCES = "desc-ica_components.json"
MIXING = "desc-ica_mixing.tsv"
DECOMPOSITION = "desc-ica_decomposition.json"
FEATURES = "desc-ica_metrics.tsv"
PEAKS = "desc-peaks_timeseries.tsv"
FIX_BOLD = "desc-fix_bold.nii.gz"
FIX_SIDECAR = "desc-fix_bold.json"
DENOISED = "desc-denoised_bold.nii.gz"
DENOISED_SIDECAR = "desc-denoised_bold.json"
FOCUS_MAP = "desc-focus_statmap.nii.gz"
FOCUS_MAP_SIDECAR = "desc-focus_statmap.json"
FOCUS_MASK = "desc-focus_mask.nii.gz"
FOCUS_MASK_SIDECAR = "desc-focus_mask.json"
VERDICT = "desc-focus_metrics.json"
MODEL = "desc-focus_model.json"
READER_LABELS = "desc-reader_labels.tsv"
READER_COURSES = "desc-reader_timeseries.tsv"
UNDERLAY = "desc-underlay_T1w.nii.gz"

# Those of each person's.
POOLED = "desc-pooled_metrics.json"
SPIKES = "desc-spikes_metrics.json"
AGREEMENT = "desc-agreement_metrics.json"  # of release 0.2.0; a new verdict retires it

# The group level.
PARTICIPANTS = "group/focus_participants.tsv"
RUNS = "group/focus_runs.tsv"
SUMMARY = "group/focus_summary.json"
ONSET_ZONES = "group/onset_zones"


def pooled_map(number: int = 1) -> str:
    """Of a person's best focus, or of a further one."""
    return f"desc-pooled{number if number > 1 else ''}_statmap.nii.gz"


def pooled_mask(number: int = 1) -> str:
    return pooled_map(number).replace("statmap", "mask")


def spike_map(label: str) -> str:
    return f"label-{label}_desc-spikes_statmap.nii.gz"


def spike_ranking(label: str) -> str:
    return f"label-{label}_desc-spikes_metrics.tsv"
