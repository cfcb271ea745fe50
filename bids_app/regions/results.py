"""Published regions results, read back from the output folder, and put into sentences."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.regions import files
from neurofoci import migrations
from neurofoci.imaging.clusters import side_of
from neurofoci.tables import read_json, read_own_table
from neurofoci.wording import listing

_SIGNIFICANT = 0.05
_MAIN_SHARE, _MOST_NAMED = 0.1, 4  # of the largest cluster's size
_WIDE_ML = 150  # no one structure holds much of a larger cluster
_FATES = {
    True: "These voxels are left out for everyone.",
    False: "Everyone else still counts there.",
}
_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}


@dataclass(frozen=True, eq=False)
class Result:
    """One experiment. `stem` is the path of its files, without their endings."""

    stem: Path

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return migrations.regions_metrics(read_json(files.METRICS.of(self.stem)))

    def table(self, file: files.Output) -> pd.DataFrame:
        text = ["participant_id", "group", "cv_group", *(["predicted"] * self.has_groups)]
        table = read_own_table(file.of(self.stem), text)
        return migrations.regions_clusters(table, self.metrics) if file is files.CLUSTERS else table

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
        text += ")."
        if alone and "r_whole" in m:
            text += f" Images and covariates together: r {m['r_whole']:.2f}."
        return text if self.has_groups else f"{text} Mean absolute error {m['mae']:.3g}."

    @property
    def main_clusters(self) -> list[str]:
        """The place, side, direction and size of each. A left and a right one of a name are one."""
        clusters = self.table(files.CLUSTERS)
        is_main = clusters["n_voxels"] >= _MAIN_SHARE * clusters["n_voxels"].max()
        is_main |= ~clusters["modality"].duplicated()
        alike = clusters[is_main].groupby(["region", "direction", "modality"], sort=False)
        return [self._named(pair) for _, pair in islice(alike, _MOST_NAMED)]

    def _named(self, alike: pd.DataFrame) -> str:
        first, sides = alike.iloc[0], set(alike["side"])
        volume_ml = alike["volume_mm3"].sum() / 1000
        place = first["region"]
        if sides >= {"left", "right"}:
            place = f"left and right {place}"
        elif first["side"] in _SIDES:
            place = f"{place} {_SIDES[first['side']]}"
        else:
            place = f"{first['side']} {place}"
        if volume_ml > _WIDE_ML:
            peak = f"{side_of(np.array([first['peak_x']]))} {first['peak_region']}"
            side = _SIDES.get(first["side"], f"on the {first['side']}")
            place = f"a wide area {side}, with its peak in the {peak}"
        titles = {kind["name"]: kind["title"] for kind in self.metrics["kinds"]}
        kind = f"{titles.get(first['modality'], '')} " if len(titles) > 1 else ""
        return (
            f"{place} ({kind}{first['direction']}, {volume_ml:,.{0 if volume_ml >= 10 else 1}f} mL)"
        )

    @property
    def reference(self) -> list[str]:
        """A sentence for each kind of map whose reference was found in the data."""
        return [
            f"{kind['title']} is scaled to the tissue that the disease spares most: "
            f"{kind['reference_region']}."
            for kind in self.metrics["kinds"]
            if kind["scaling"] == "spared"
        ]

    @property
    def gaps(self) -> list[str]:
        """Sentences that name the regions and people where an image has no data."""
        sentences = []
        for kind in self.metrics["kinds"]:
            for is_left_out, fate in _FATES.items():
                gaps = [gap for gap in kind["gaps"] if gap["is_left_out"] == is_left_out]
                people = dict.fromkeys(person for gap in gaps for person in gap["people"])
                places = (f"{gap['region']} ({gap['volume_mm3'] / 1000:.1f} mL)" for gap in gaps)
                if gaps:
                    sentences.append(
                        f"No {kind['title']} data for {listing(people, 6)} in: "
                        f"{listing(places, 6)}. "
                        f"{fate}"
                    )
        return sentences

    @property
    def nuisance(self) -> str:
        record = self.metrics["nuisance"]
        parts = {"Not available": record["missing"], "Known but not removed": record["not_removed"]}
        more = "".join(f" {title}: {', '.join(names)}." for title, names in parts.items() if names)
        return f"Removed: {', '.join(record['removed']) or 'nothing'}.{more}"


def read_results(output_dir: Path) -> list[Result]:
    return list(map(Result, files.published_stems(output_dir)))


def headline(output_dir: Path) -> tuple[list[str], Path | None]:
    """A sentence for each experiment, and the first one's stable mask."""
    results = read_results(output_dir)
    texts = [f"{one.sentence} {one.metrics['n_stable_voxels']} stable voxels." for one in results]
    return texts, Path(files.STABLE.of(results[0].stem)) if results else None
