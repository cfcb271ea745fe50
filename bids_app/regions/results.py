"""Published regions results, read back from the output folder."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from bids_app.regions import files
from bids_app.regions.stored_records import (
    RegionEffect,
    StoredCluster,
    StoredMetrics,
    chance_level,
    main_measure,
    read_metrics,
)
from neurofoci import migrations
from neurofoci.records import Record, from_json
from neurofoci.regions.question import Question
from neurofoci.regions.summaries import KindSummary
from neurofoci.tables import read_own_table

_SIGNIFICANT = 0.05
_TEXT_COLUMNS = (
    *("participant_id", "group", "original_group", "cv_group"),
    *("modality", "region", "peak_region"),
)


@dataclass(frozen=True, eq=False)
class Result:
    """One analysis. `stem` is the path of its files, without their endings."""

    stem: Path

    @cached_property
    def metrics(self) -> StoredMetrics:
        return read_metrics(files.METRICS.of(self.stem))

    def has(self, file: files.Output) -> bool:
        return Path(file.of(self.stem)).exists()

    def table(self, file: files.Output, columns: Collection[str] | None = None) -> pd.DataFrame:
        """Whole, or those of the `columns` that it has."""
        text = [*_TEXT_COLUMNS, "predicted"] if self.question.has_groups else _TEXT_COLUMNS
        is_wanted = None if columns is None else columns.__contains__
        return read_own_table(file.of(self.stem), text, is_wanted)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Everyone whose image was read."""
        return self.table(files.PEOPLE)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.table(files.PREDICTIONS)

    @cached_property
    def cluster_values(self) -> pd.DataFrame:
        """Release 0.1.0 has none."""
        if not self.has(files.CLUSTER_VALUES):
            return pd.DataFrame({"participant_id": []}, dtype=str)
        return self.table(files.CLUSTER_VALUES)

    @cached_property
    def clusters(self) -> list[StoredCluster]:
        """The largest first."""
        table = migrations.regions_clusters(self.table(files.CLUSTERS), self.metrics.modality)
        return self._rows(StoredCluster, table, files.CLUSTERS)

    @cached_property
    def region_effects(self) -> list[RegionEffect]:
        """The clearest first. Releases before 0.3.0 have none."""
        file = files.REGION_STATISTICS
        return self._rows(RegionEffect, self.table(file), file) if self.has(file) else []

    def _rows(self, record: type[Record], table: pd.DataFrame, file: files.Output) -> list[Record]:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        return [from_json(record, row, file.of(self.stem)) for row in rows]

    @property
    def question(self) -> Question:
        return self.metrics.question

    @property
    def is_joint(self) -> bool:
        return len(self.metrics.kinds) > 1

    def kind_named(self, name: str) -> KindSummary | None:
        """None for a cluster of a joint model of release 0.2.0, which recorded no kind for it."""
        return next((kind for kind in self.metrics.kinds if kind.name == name), None)

    def value_column(self, place: str, kind: str) -> str:
        """The name of a cluster's or a region's column, in the tables of each person's values."""
        return f"{place}_{kind}" if self.is_joint else place

    @property
    def main_measure(self) -> str:
        return main_measure(self.question)

    @property
    def chance(self) -> float:
        return chance_level(self.question)

    @property
    def beats_chance(self) -> bool:
        """By its interval, and by its permutation test if that had enough permutations to tell."""
        metrics = self.metrics
        could_pass = (metrics.n_permutations + 1) * _SIGNIFICANT >= 1
        if could_pass and metrics.p_value is not None and metrics.p_value > _SIGNIFICANT:
            return False
        low, _ = metrics.measures.intervals[self.main_measure]
        return low > self.chance


def read_results(output_dir: Path) -> list[Result]:
    return list(map(Result, files.published_stems(output_dir)))
