"""One analysis in words that fit its design. The terminal, the pages and the figures share them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_app.regions.results import Result
from bids_app.regions.stored_records import StoredCluster
from bids_app.reports.wording import listed, opening
from neurofoci.imaging.clusters import side_of
from neurofoci.kinds import LESION, PET
from neurofoci.regions.question import Question
from neurofoci.regions.summaries import KindSummary
from neurofoci.wording import counted, listing

_MAIN_SHARE = 0.1  # of the largest cluster's size
_MOST_CLUSTERS, _MOST_LISTED = 4, 6
_WIDE_ML = 150  # no one structure holds much of a larger cluster
_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}


def question_title(question: Question) -> str:
    if question.has_groups:
        return f"{question.patients} vs {question.reference}"
    return question.outcome


def images_title(kind_titles: Sequence[str], is_change: bool) -> str:
    """Such as "change in grey matter and PET together"."""
    titles = listed(kind_titles) + (" together" if len(kind_titles) > 1 else "")
    return f"change in {titles}" if is_change else titles


@dataclass(frozen=True, eq=False)
class Statements:
    """Plain text, which a page must still escape."""

    result: Result

    @property
    def title(self) -> str:
        """It tells the analysis from every other in its folder."""
        label = self.result.metrics.settings.label
        ending = f" (label {label})" if label else ""
        return f"{question_title(self.result.question)}, {self.images}{ending}"

    @property
    def images(self) -> str:
        metrics = self.result.metrics
        return images_title([kind.title for kind in metrics.kinds], bool(metrics.settings.change))

    @property
    def are_images_plural(self) -> bool:
        metrics = self.result.metrics
        is_plural = self.result.is_joint or metrics.modality == LESION.name
        return is_plural and not metrics.settings.change

    @property
    def figures(self) -> str:
        """The main measure with its interval, in one line."""
        metrics, name = self.result.metrics, self.result.main_measure
        values, (low, high) = metrics.measures.values, metrics.measures.intervals[name]
        details = [f"95% interval {low:.2f} to {high:.2f}"]
        if metrics.is_mean_of_sites:
            details.append(f"the mean of {len(metrics.by_site)} sites")
        if metrics.covariates_alone:
            details.append(f"covariates alone {metrics.covariates_alone.values[name]:.2f}")
        question = metrics.question
        asked = question.outcome or f"{question.patients} against {question.reference}"
        text = (
            f"{asked}, {metrics.modality}: held-out {name.replace('_', ' ')} {values[name]:.2f} "
            f"({'; '.join(details)})."
        )
        if metrics.covariates_alone and "r_whole" in values:
            text += f" Images and covariates together: r {values['r_whole']:.2f}."
        if "mae" in values:
            text += f" Mean absolute error {values['mae']:.3g}."
        return text

    def direction(self, is_lower: bool, kind: str) -> str:
        """What a sign means anywhere in a `kind` of map, such as "lower in AD"."""
        question = self.result.question
        if self.result.metrics.settings.change:
            words = "more loss, or less increase," if is_lower else "less loss, or more increase,"
            return f"{words} {self._in_whom}"
        if kind == LESION.name and question.has_groups:
            return f"{'less' if is_lower else 'more'} often damaged {self._in_whom}"
        if kind == LESION.name:
            return f"damage goes with {'lower' if is_lower else 'higher'} {question.outcome}"
        return f"{'lower' if is_lower else 'higher'} {self._in_whom}"

    def cluster_direction(self, cluster: StoredCluster) -> str:
        """For a change, people's values in the cluster tell a loss from an increase."""
        settings, values = self.result.metrics.settings, self.result.cluster_values
        column = self.result.value_column(f"cluster_{cluster.cluster}", cluster.modality)
        if not settings.change or column not in values:
            return self.direction(cluster.is_lower, cluster.modality)
        is_loss = values[column].mean() < 0
        greater, smaller = ("faster", "slower") if settings.per_year else ("more", "less")
        size = greater if cluster.is_lower == is_loss else smaller
        return f"{size} {'loss' if is_loss else 'increase'} {self._in_whom}"

    @property
    def _in_whom(self) -> str:
        question = self.result.question
        return (
            f"in {question.patients}" if question.has_groups else f"with higher {question.outcome}"
        )

    def colours(self, kind: str) -> str:
        return f"Blue: {self.direction(True, kind)}. Orange: {self.direction(False, kind)}."

    def kind_title(self, name: str) -> str:
        kind = self.result.kind_named(name)
        return kind.title if kind else "not recorded"

    def quantity(self, kind: str) -> str:
        """What a person's value in a cluster or a region is."""
        settings, title = self.result.metrics.settings, self.kind_title(kind)
        if settings.change:
            return f"Change in {title}" + (" per year" if settings.per_year else "")
        return "Share that is damaged" if kind == LESION.name else f"Mean {title}"

    def place(self, cluster: StoredCluster) -> str:
        return _place([cluster])

    def is_wide(self, cluster: StoredCluster) -> bool:
        return _is_wide(cluster)

    @property
    def main_clusters(self) -> list[str]:
        """The place, direction and size of each."""
        return [self._described(alike) for alike in self._main_clusters]

    @property
    def has_minor_clusters(self) -> bool:
        return sum(map(len, self._main_clusters)) < len(self.result.clusters)

    @cached_property
    def _main_clusters(self) -> list[list[StoredCluster]]:
        """Those of one name go together. The largest of every kind of map is among them."""
        clusters = self.result.clusters
        largest_of_kind = {cluster.modality: cluster for cluster in reversed(clusters)}.values()
        alike: dict[tuple[str, str, str], list[StoredCluster]] = {}
        for cluster in clusters:
            if cluster in largest_of_kind or cluster.n_voxels >= _MAIN_SHARE * clusters[0].n_voxels:
                key = cluster.region, self.cluster_direction(cluster), cluster.modality
                alike.setdefault(key, []).append(cluster)
        n_further = _MOST_CLUSTERS - len(largest_of_kind)
        further = [group for group in alike.values() if group[0] not in largest_of_kind][:n_further]
        return [
            group for group in alike.values() if group[0] in largest_of_kind or group in further
        ]

    def _described(self, alike: list[StoredCluster]) -> str:
        volume_ml = sum(cluster.volume_mm3 for cluster in alike) / 1000
        volume = f"{volume_ml:,.0f}" if volume_ml >= 10 else f"{volume_ml:.1f}"
        kind = self.result.kind_named(alike[0].modality)
        of_kind = f"{kind.title}: " if kind and self.result.is_joint else ""
        return f"{_place(alike)} ({of_kind}{self.cluster_direction(alike[0])}, {volume} mL)"

    @cached_property
    def pooled(self) -> dict[str, str]:
        """For each group that is made of several, their names and sizes."""
        people = self.result.people
        if "original_group" not in people:
            return {}
        parts = {}
        for group, members in people[people["included"]].groupby("group"):
            sizes = members["original_group"].value_counts(sort=False).sort_index()
            if list(sizes.index) != [group]:
                parts[str(group)] = listed(f"{size:,} {name}" for name, size in sizes.items())
        return parts

    @property
    def sample(self) -> str:
        question = self.result.question
        if not question.has_groups:
            return f"{counted(question.n_people, 'person', 'people')}."
        sizes = {
            question.patients: question.n_patients,
            question.reference: question.n_people - question.n_patients,
        }
        groups = [
            f"{size:,} in {name}" + (f" ({self.pooled[name]})" if name in self.pooled else "")
            for name, size in sizes.items()
        ]
        return f"{question.n_people:,} people: {listed(groups)}."

    @property
    def references(self) -> list[str]:
        """What each kind of map was divided by. Of PET, it is also said if that was nothing."""
        return [
            f"{opening(kind.title)} is {_reference(kind)}."
            for kind in self.result.metrics.kinds
            if kind.scaling != "none" or kind.name == PET.name
        ]

    @property
    def nuisance(self) -> str:
        record = self.result.metrics.nuisance
        text = f"Removed: {', '.join(record.removed) or 'nothing'}."
        if record.missing:
            text += f" Not available: {', '.join(record.missing)}."
        if record.not_removed:
            text += f" Known but not removed: {', '.join(record.not_removed)}."
        return text

    @property
    def people_left_out(self) -> str | None:
        excluded = self.result.metrics.excluded
        named = (f"{person} ({reason.split(':')[0]})" for person, reason in excluded.items())
        return f"Left out: {listing(named, _MOST_LISTED)}." if excluded else None

    @property
    def gaps(self) -> list[str]:
        """Sentences that name the regions and people where an image has no data."""
        metrics = self.result.metrics
        sentences = [sentence for kind in metrics.kinds for sentence in _gap_sentences(kind)]
        if metrics.method_version < 3 and metrics.mask.n_missing:
            sentences.append(
                f"Left out for everyone, because somebody has no data there: "
                f"{counted(metrics.mask.n_missing, 'voxel')}. Release {metrics.settings.version} "
                "did not record where, or who."
            )
        return sentences


def _is_wide(cluster: StoredCluster) -> bool:
    return cluster.volume_mm3 / 1000 > _WIDE_ML


def _place(alike: list[StoredCluster]) -> str:
    """Of clusters with one region's name, the largest first."""
    largest = alike[0]
    if _is_wide(largest):
        side = _SIDES.get(largest.side, f"on the {largest.side}")
        if {cluster.side for cluster in alike} >= {"left", "right"}:
            side = _SIDES["bilateral"]
        peak = f"{side_of(np.array([largest.peak_x]))} {largest.peak_region}"
        return f"a wide area {side}, with its peak in the {peak}"
    if {cluster.side for cluster in alike} >= {"left", "right"}:
        return f"left and right {largest.region}"
    if largest.side in _SIDES:
        return f"{largest.region} {_SIDES[largest.side]}"
    return f"{largest.side} {largest.region}"


def _reference(kind: KindSummary) -> str:
    if kind.scaling == "spared":
        return f"scaled to the tissue that the disease spares most: {kind.reference_region}"
    if kind.scaling == "region":
        return f"scaled to the reference region: {kind.reference_region}"
    if kind.scaling == "mode":
        return "scaled to the bulk of the brain, so every difference is relative to that"
    return "not scaled: its values are used as they were given"


def _gap_sentences(kind: KindSummary) -> list[str]:
    fates = {
        True: "These voxels are left out for everyone.",
        False: "Everyone else still counts there.",
    }
    sentences = []
    for is_left_out, fate in fates.items():
        gaps = [gap for gap in kind.gaps if gap.is_left_out == is_left_out]
        people = dict.fromkeys(person for gap in gaps for person in gap.people)
        places = (f"{gap.region} ({gap.volume_mm3 / 1000:.1f} mL)" for gap in gaps)
        if gaps:
            sentences.append(
                f"No {kind.title} data for {listing(people, _MOST_LISTED)} in: "
                f"{listing(places, _MOST_LISTED)}. {fate}"
            )
    return sentences
