"""Who takes part in one contrast of one modality."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from bids_app.inputs.names import as_label
from bids_app.inputs.scan import Scan
from neurofoci.kinds import MapKind, kind_named


@dataclass(frozen=True)
class Participant:
    """One person. A covariate is a float where its column is numeric, and else a level's name."""

    participant_id: str
    group: str
    scan: Scan
    covariates: dict[str, float | str]
    cv_group: str | None = None


@dataclass(frozen=True)
class Comparison:
    """`patients` against `reference`, with the members sorted by participant.

    `excluded` gives the reason for each person left out who might have belonged to either
    group; `notes` says how any value of the table was read other than as written.
    """

    patients: str
    reference: str
    modality: str
    members: tuple[Participant, ...]
    excluded: dict[str, str]
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> MapKind:
        return kind_named(self.modality)

    @property
    def stem(self) -> str:
        contrast = f"{as_label(self.patients)}vs{as_label(self.reference)}"
        return f"group/contrast-{contrast}_mod-{self.modality}"

    @property
    def group_sizes(self) -> dict[str, int]:
        counts = Counter(member.group for member in self.members)
        return {group: counts[group] for group in (self.patients, self.reference)}

    def with_scans(self, ready: Mapping[Scan, Scan], failed: Mapping[Scan, str]) -> Self:
        """The same people after preprocessing, without those whose scan failed."""
        members = tuple(
            replace(member, scan=ready.get(member.scan, member.scan))
            for member in self.members
            if member.scan not in failed
        )
        lost = {m.participant_id: failed[m.scan] for m in self.members if m.scan in failed}
        return replace(self, members=members, excluded=self.excluded | lost)
