"""The files of regions. docs/outputs.md says what each holds."""

from dataclasses import dataclass
from pathlib import Path

TABLE = "group/regions_summary.tsv"
SHARDS = "group/permutations"


@dataclass(frozen=True)
class Output:
    """The `ending` of a file's name, and the "step.output" that makes it. A map has a sidecar."""

    ending: str
    source: str
    description: str = ""

    def of(self, stem: str | Path) -> str:
        return f"{stem}_{self.ending}"


STABLE = Output("desc-stable_mask.nii.gz", "stability.stable_file", "Voxels selected stably")
SELECTION = Output(
    "desc-selection_probseg.nii.gz", "stability.selection_file", "Selection probability"
)
IMPORTANCE = Output(
    "desc-importance_statmap.nii.gz",
    "stability.importance_file",
    "Mean selection probability over lambda",
)
EFFECT = Output(
    "desc-effect_statmap.nii.gz",
    "stability.effect_file",
    "Partial correlation with being a patient",
)
SELECTED = Output(
    "desc-selected_mask.nii.gz", "classifier.selected_file", "Voxels that the classifier uses"
)
WEIGHTS = Output(
    "desc-weights_statmap.nii.gz", "classifier.weights_file", "The classifier's weights"
)
ANALYSED = Output("desc-analysis_mask.nii.gz", "matrix.mask_file", "Voxels analysed")
MEAN = Output(
    "desc-mean_statmap.nii.gz", "matrix.mean_file", "Mean of the smoothed and scaled images"
)
PEOPLE = Output("participants.tsv", "matrix.people_file")
MODEL = Output("model.npz", "classifier.model_file")
CLUSTERS = Output("clusters.tsv", "clusters.out_file")
PREDICTIONS = Output("predictions.tsv", "summary.predictions_file")
METRICS = Output(
    "metrics.json", "summary.metrics_file"
)  # last, since it says that a result is whole
OUTPUTS = [value for value in list(globals().values()) if isinstance(value, Output)]


def published_stems(output_dir: Path) -> list[Path]:
    """Every experiment in the output folder, as the path of its files without their endings."""
    paths = sorted(output_dir.glob(METRICS.of("group/contrast-*")))
    return [Path(str(path).removesuffix(METRICS.of(""))) for path in paths]
