"""One table of a command's regions experiments, like Table 1 of the paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine.publishing import publish
from bids_app.engine.terminal import listing
from bids_app.options.settings import Settings
from bids_app.regions import files
from bids_app.regions.comparison import Comparison
from neurofoci.regions.metrics import holm
from neurofoci.tables import read_json, read_own_table

_MEASURES = ("balanced_accuracy", "accuracy", "sensitivity", "specificity", "auc")


def summarise(comparisons: Sequence[Comparison], settings: Settings) -> str:
    """Write the table, and return the text for the terminal."""
    output_dir = settings.output_dir
    if shard := settings.regions.permutation_shard:
        return (
            f"Share {shard[0]} of {shard[1]} of the permutations is done. When all are, run the "
            f"same command without --permutation-shard.\nResults: {output_dir / 'group'}"
        )
    stems = [output_dir / comparison.stem for comparison in comparisons]
    results = [read_json(files.METRICS.of(stem)) for stem in stems]
    table = pd.DataFrame(map(_row, results))
    table["p_adjusted"] = holm([result["p_value"] for result in results])
    publish(output_dir, {files.TABLE: table})
    findings = [
        line
        for stem, result in zip(stems, results, strict=True)
        for line in _findings(stem, result)
    ]
    return "\n".join([_as_text(table), "", *findings, f"Results: {output_dir / 'group'}"])


def _row(metrics: dict[str, Any]) -> dict[str, Any]:
    row = {name: metrics[name] for name in ("patients", "reference", "modality")}
    row |= dict(zip(("n_patients", "n_reference"), metrics["group_sizes"].values(), strict=True))
    row |= {name: metrics[name] for name in ("n_stable_voxels", "n_voxels")}
    for name in _MEASURES:
        low, high = metrics["intervals"][name]
        row |= {name: metrics[name], f"{name}_low": low, f"{name}_high": high}
    alone = (metrics["covariates_alone"] or {}).get("balanced_accuracy")
    return row | {"covariates_balanced_accuracy": alone, "p_value": metrics["p_value"]}


def _as_text(table: pd.DataFrame) -> str:
    columns = {
        "contrast": table["patients"] + ":" + table["reference"],
        "images": table["modality"],
        "n": table["n_patients"].astype(str) + "+" + table["n_reference"].astype(str),
        "stable": table["n_stable_voxels"],
        "voxels": table["n_voxels"],
        "acc": table["accuracy"],
        "sen": table["sensitivity"],
        "spe": table["specificity"],
        "AUC": table["auc"],
    }
    if table["p_adjusted"].notna().any():
        columns["p (Holm)"] = table["p_adjusted"].map("{:.3g}".format)
    return pd.DataFrame(columns).to_string(index=False, float_format="{:.2f}".format)


def _findings(stem: Path, metrics: dict[str, Any]) -> list[str]:
    low, high = metrics["intervals"]["balanced_accuracy"]
    line = (
        f"{metrics['patients']} against {metrics['reference']}, {metrics['modality']}: held-out "
        f"balanced accuracy {metrics['balanced_accuracy']:.2f} "
        f"(95% interval {low:.2f} to {high:.2f}"
    )
    if alone := metrics["covariates_alone"]:
        line += f"; covariates alone {alone['balanced_accuracy']:.2f}"
    lines = [f"{line}).", f"  {_largest_cluster(stem)}"]
    if excluded := [f"{who} ({why.split(':')[0]})" for who, why in metrics["excluded"].items()]:
        lines.append(f"  Left out: {listing(excluded, 6)}.")
    return lines


def _largest_cluster(stem: Path) -> str:
    clusters = read_own_table(files.CLUSTERS.of(stem))
    if clusters.empty:
        return "No voxel differs stably between the groups."
    top = clusters.iloc[0]
    return (
        f"Stable clusters: {len(clusters)}. The largest: {top['n_voxels']} voxels, {top['side']}, "
        f"peak in {top['region']}, {top['direction']}."
    )
