"""One table of a command's regions analyses, like Table 1 of the paper, and their findings."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.regions import files
from bids_app.regions.report.statements import Statements
from bids_app.regions.results import Result, read_results
from neurofoci.regions.evaluation.metrics import holm

_SHOWN = {
    "n_stable_voxels": "stable",
    "n_voxels": "voxels",
    "accuracy": "acc",
    "sensitivity": "sen",
    "specificity": "spe",
    "auc": "AUC",
    "r": "r",
    "r2": "R²",
    "mae": "MAE",
}


def summary_table(results: Sequence[Result]) -> pd.DataFrame:
    table = pd.DataFrame(map(_row, results))
    return table.assign(p_adjusted=holm([result.metrics.p_value for result in results]))


def _row(result: Result) -> dict[str, str | float | None]:
    metrics, question, main = result.metrics, result.question, result.main_measure
    row: dict[str, str | float | None]
    if question.has_groups:
        row = {
            "patients": question.patients,
            "reference": question.reference,
            "modality": metrics.modality,
            "n_patients": question.n_patients,
            "n_reference": question.n_people - question.n_patients,
        }
    else:
        row = {
            "outcome": question.outcome,
            "modality": metrics.modality,
            "n_people": question.n_people,
        }
    row |= {"n_stable_voxels": metrics.n_stable_voxels, "n_voxels": metrics.n_voxels}
    for name in sorted(metrics.measures.values, key=lambda name: name != main):
        low, high = metrics.measures.intervals[name]
        row |= {name: metrics.measures.values[name], f"{name}_low": low, f"{name}_high": high}
    alone = metrics.covariates_alone.values[main] if metrics.covariates_alone else None
    return row | {f"covariates_{main}": alone, "p_value": metrics.p_value}


def as_text(table: pd.DataFrame, results: Sequence[Result]) -> str:
    """The table and each analysis's findings, for the terminal."""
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
    metrics, question, said = result.metrics, result.question, Statements(result)
    lines = [said.figures]
    if said.main_clusters:
        lines.append(f"Stable clusters: {'; '.join(said.main_clusters)}.")
    elif question.has_groups:
        lines.append("No voxel differs stably between the groups.")
    else:
        lines.append(f"No voxel goes stably with {question.outcome}.")
    if said.pooled:
        lines.append(said.sample)
    lines += [*said.references, *said.gaps]
    within = [
        f"{site} {measures.values[result.main_measure]:.2f}"
        for site, measures in metrics.by_site.items()
    ]
    if within:
        lines.append(f"Within each site: {listing(within, 8)}.")
    lines.append(said.nuisance)
    linked = [
        f"{other.column} ({_p(other.p)})" for other in metrics.other_columns if other.p < 0.05
    ]
    if linked:
        lines.append(
            f"Not removed, and related to the {'group' if question.has_groups else 'outcome'}: "
            f"{listing(linked, 6)}."
        )
    if said.people_left_out:
        lines.append(said.people_left_out)
    return lines + metrics.notes[-6:]


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.1g}"


def headline(output_dir: Path) -> tuple[list[str], Path | None]:
    """A sentence for each analysis, and the first one's stable mask."""
    results = read_results(output_dir)
    texts = [
        f"{Statements(result).figures} {result.metrics.n_stable_voxels} stable voxels."
        for result in results
    ]
    return texts, Path(files.STABLE.of(results[0].stem)) if results else None
