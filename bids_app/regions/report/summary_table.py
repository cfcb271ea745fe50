"""One table of a command's regions experiments, like Table 1 of the paper."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.regions.results import Result
from neurofoci.regions.evaluation.metrics import holm

_SHOWN = {
    "n_stable_voxels": "stable",
    "n_voxels": "voxels",
    "accuracy": "acc",
    "sensitivity": "sen",
}
_SHOWN |= {"specificity": "spe", "auc": "AUC", "r": "r", "r2": "R²", "mae": "MAE"}


def summary_table(results: Sequence[Result]) -> pd.DataFrame:
    table = pd.DataFrame(map(_row, results))
    return table.assign(p_adjusted=holm([result.metrics["p_value"] for result in results]))


def _row(result: Result) -> dict[str, Any]:
    m = result.metrics
    names = ("patients", "reference", "outcome", "modality", "n_people")
    row = {name: m[name] for name in names if name in m}
    row |= dict(zip(("n_patients", "n_reference"), m.get("group_sizes", {}).values(), strict=False))
    row |= {name: m[name] for name in ("n_stable_voxels", "n_voxels")}
    for name in sorted(m["intervals"], key=lambda name: name != result.headline):
        low, high = m["intervals"][name]
        row |= {name: m[name], f"{name}_low": low, f"{name}_high": high}
    alone = (m["covariates_alone"] or {}).get(result.headline)
    return row | {f"covariates_{result.headline}": alone, "p_value": m["p_value"]}


def as_text(table: pd.DataFrame, results: Sequence[Result]) -> str:
    """The table and each experiment's findings, for the terminal."""
    if "outcome" in table:
        columns = {"outcome": table["outcome"], "images": table["modality"], "n": table["n_people"]}
    else:
        columns = {
            "contrast": table["patients"] + ":" + table["reference"],
            "images": table["modality"],
            "n": table["n_patients"].astype(str) + "+" + table["n_reference"].astype(str),
        }
    columns |= {title: table[name] for name, title in _SHOWN.items() if name in table}
    if table["p_adjusted"].notna().any():
        columns["p (Holm)"] = table["p_adjusted"].map("{:.3g}".format)
    text = pd.DataFrame(columns).to_string(index=False, float_format="{:.2f}".format)
    return "\n".join([text, "", *("\n  ".join(_findings(result)) for result in results)])


def _findings(result: Result) -> list[str]:
    m, main = result.metrics, "; ".join(result.main_clusters)
    nothing = (
        "No voxel differs stably between the groups."
        if result.has_groups
        else f"No voxel goes stably with {result.question}."
    )
    lines = [result.sentence, f"Stable clusters: {main}." if main else nothing]
    lines += [*result.reference, *result.gaps]
    if m["by_site"]:
        within = [f"{site} {own[result.headline]:.2f}" for site, own in m["by_site"].items()]
        lines.append(f"Within each site: {listing(within, 8)}.")
    lines.append(result.nuisance)
    if linked := [
        f"{one['column']} ({_p(one['p'])})" for one in m["other_columns"] if one["p"] < 0.05
    ]:
        lines.append(
            f"Not removed, and related to the {'group' if result.has_groups else 'outcome'}: "
            f"{listing(linked, 6)}."
        )
    if excluded := [f"{who} ({why.split(':')[0]})" for who, why in m["excluded"].items()]:
        lines.append(f"Left out: {listing(excluded, 6)}.")
    return lines + m["notes"][-6:]


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.1g}"
