"""The files of regions. docs/outputs.md says what each holds."""

import re
from dataclasses import dataclass
from pathlib import Path

TABLE = "group/regions_summary.tsv"
SHARDS = "group/permutations"
OUTDATED = "group/regions_outdated.json"
_STEM = r"(contrast|outcome)-[A-Za-z0-9]+_mod-[A-Za-z0-9]+(_label-[A-Za-z0-9]+)?"


@dataclass(frozen=True)
class Output:
    """The `ending` of a file's name, and the "step.output" that makes it. A map has a sidecar."""

    ending: str
    source: str
    description: str = ""
    is_only_joint: bool = False

    def of(self, stem: str | Path) -> str:
        return f"{stem}_{self.ending}"


STABLE = Output("desc-stable_mask.nii.gz", "stability.stable_file", "Voxels selected stably")
CORE = Output(
    "desc-core_mask.nii.gz", "stability.core_file", "Stable voxels that differ on their own"
)
STABLE_BY_KIND = Output(
    "desc-stableByKind_statmap.nii.gz",
    "clusters.stable_by_kind_file",
    "A volume for each kind of map, with the evidence in its own stable voxels",
    is_only_joint=True,
)
CORE_BY_KIND = Output(
    "desc-coreByKind_mask.nii.gz",
    "clusters.core_by_kind_file",
    "A volume for each kind of map, with its own core",
    is_only_joint=True,
)
SELECTION = Output(
    "desc-selection_probseg.nii.gz", "stability.selection_file", "Selection probability"
)
IMPORTANCE = Output(
    "desc-importance_statmap.nii.gz",
    "stability.importance_file",
    "The size of the evidence, from 0 to 1",
)
EFFECT = Output(
    "desc-effect_statmap.nii.gz",
    "stability.effect_file",
    "Partial correlation with the outcome",
)
T = Output("desc-t_statmap.nii.gz", "stability.t_file", "The t value of that correlation")
EVIDENCE = Output(
    "desc-evidence_statmap.nii.gz",
    "stability.evidence_file",
    "The signed statistic of each voxel's best search",
)
LOGP = Output(
    "desc-logp_statmap.nii.gz", "stability.logp_file", "-log10 of the family-wise corrected p-value"
)
CLUSTER_MAP = Output(
    "desc-clusters_dseg.nii.gz",
    "clusters.numbers_file",
    "Each stable voxel's number in clusters.tsv",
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
CLUSTERS = Output("clusters.tsv", "values.clusters_file")
CLUSTER_VALUES = Output("cluster_values.tsv", "values.cluster_values_file")
REGION_VALUES = Output("region_values.tsv", "values.region_values_file")
REGION_STATISTICS = Output("region_statistics.tsv", "regions.out_file")
PREDICTIONS = Output("predictions.tsv", "summary.predictions_file")
METRICS = Output(
    "metrics.json", "summary.metrics_file"
)  # last, since it says that a result is whole
OUTPUTS = [value for value in list(globals().values()) if isinstance(value, Output)]


def published_stems(output_dir: Path) -> list[Path]:
    """Every experiment in the output folder, as the path of its files without their endings."""
    paths = sorted(output_dir.glob(METRICS.of("group/*")))
    stems = [Path(str(path).removesuffix(METRICS.of(""))) for path in paths]
    return [s for s in stems if re.fullmatch(_STEM, s.name) and Path(STABLE.of(s)).exists()]
