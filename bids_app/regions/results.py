"""Published regions results, read back from the output folder, and put into sentences."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.regions import files
from neurofoci.kinds import kind_named
from neurofoci.tables import read_json, read_own_table

_SIGNIFICANT = 0.05
_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}


@dataclass(frozen=True, eq=False)
class Result:
    """One experiment. `stem` is the path of its files, without their endings."""

    stem: Path

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return _with_later_keys(read_json(files.METRICS.of(self.stem)))

    def table(self, file: files.Output) -> pd.DataFrame:
        text = ["participant_id", "group", "cv_group", *(["predicted"] * self.has_groups)]
        return read_own_table(file.of(self.stem), text)

    def has(self, file: files.Output) -> bool:
        return Path(file.of(self.stem)).exists()

    @property
    def has_groups(self) -> bool:
        return "patients" in self.metrics

    @property
    def headline(self) -> str:
        """The key of the main measure."""
        return "balanced_accuracy" if self.has_groups else "r"

    @property
    def chance(self) -> float:
        return 0.5 if self.has_groups else 0.0

    @property
    def question(self) -> str:
        m = self.metrics
        return f"{m['patients']} against {m['reference']}" if self.has_groups else m["outcome"]

    @property
    def images(self) -> str:
        """Such as "change in grey matter and PET"."""
        titles = " and ".join(kind["title"] for kind in self.metrics["kinds"])
        return f"change in {titles}" if self.metrics["settings"]["change"] else titles

    @property
    def beats_chance(self) -> bool:
        """By its interval, and by its permutation test if that had enough permutations to tell."""
        m = self.metrics
        is_refuted = (m["n_permutations"] + 1) * _SIGNIFICANT >= 1 and m["p_value"] > _SIGNIFICANT
        return m["intervals"][self.headline][0] > self.chance and not is_refuted

    @property
    def sentence(self) -> str:
        m, name = self.metrics, self.headline
        low, high = m["intervals"][name]
        text = (
            f"{self.question}, {m['modality']}: held-out {name.replace('_', ' ')} {m[name]:.2f} "
            f"(95% interval {low:.2f} to {high:.2f}"
        )
        if m["is_mean_of_sites"]:
            text += f"; the mean of {len(m['by_site'])} sites"
        if alone := m["covariates_alone"]:
            text += f"; covariates alone {alone[name]:.2f}"
        return f"{text})." + ("" if self.has_groups else f" Mean absolute error {m['mae']:.3g}.")

    @property
    def largest_cluster(self) -> str | None:
        """Its place, side and direction."""
        if (clusters := self.table(files.CLUSTERS)).empty:
            return None
        top = clusters.iloc[0]
        side = _SIDES.get(top["side"], f"on the {top['side']}")
        return f"{top['n_voxels']:,} voxels {side}, peak in {top['region']}, {top['direction']}"

    @property
    def nuisance(self) -> str:
        record = self.metrics["nuisance"]
        parts = {"Not available": record["missing"], "Known but not removed": record["not_removed"]}
        more = "".join(f" {title}: {', '.join(names)}." for title, names in parts.items() if names)
        return f"Removed: {', '.join(record['removed']) or 'nothing'}.{more}"


def _with_later_keys(metrics: dict[str, Any]) -> dict[str, Any]:
    """What release 0.1.0 did, in the keys that it did not write."""
    if "kinds" in metrics:
        return metrics
    settings, kind = metrics["settings"], kind_named(metrics["modality"])
    scaling = {
        "scaling": metrics["intensity_scaling"],
        "reference_region": settings["reference_region"],
    }
    return (
        metrics
        | {
            "kinds": [{"name": kind.name, "title": kind.title} | scaling],
            "settings": settings | {"change": None, "per_year": False, "label": None},
            "nuisance": {"removed": settings["covariates"], "missing": [], "not_removed": []},
            "smoothings_mm": [settings["fwhm_mm"]],
            "other_columns": [],
            "by_site": {},
            "is_mean_of_sites": False,
        }
        | dict.fromkeys(["compact", "modulated", "n_patterns", "n_null_maps"])
    )


def read_results(output_dir: Path) -> list[Result]:
    return list(map(Result, files.published_stems(output_dir)))


def headline(output_dir: Path) -> tuple[list[str], Path | None]:
    """A sentence for each experiment, and the first one's stable mask."""
    results = read_results(output_dir)
    texts = [f"{one.sentence} {one.metrics['n_stable_voxels']} stable voxels." for one in results]
    return texts, Path(files.STABLE.of(results[0].stem)) if results else None
