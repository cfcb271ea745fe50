"""A sample of a BIDS dataset, with one modality or with all, and the names of its files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from bids_app.inputs.names import as_label
from bids_app.inputs.scan import Scan
from neurofoci.cohort.sample import Sample, joined
from neurofoci.errors import InputError

JOINT = "joint"


@dataclass(frozen=True, kw_only=True)
class Comparison(Sample[Scan]):
    """Its members are sorted by participant. `label` keeps it beside others of its question."""

    modality: str
    label: str | None = None

    @property
    def question(self) -> str:
        """The first entity of its files' names."""
        if self.outcome_column:
            return f"outcome-{as_label(self.outcome_column)}"
        return f"contrast-{as_label(self.patients)}vs{as_label(self.reference)}"

    @property
    def stem(self) -> str:
        label = f"_label-{self.label}" if self.label else ""
        return f"group/{self.question}_mod-{self.modality}{label}"

    @property
    def title(self) -> str:
        groups = f"{self.patients} against " if self.patients else "the controls "
        return f"{self.outcome_column or groups + self.reference}, {self.modality}"

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Start the message of any fault with the title."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.title}: {error}") from error

    def with_scans(self, ready: Mapping[Scan, Scan], failed: Mapping[Scan, str]) -> Self:
        """The same people after preprocessing, without those whose scan failed."""
        lost = {scan.participant_id: failed[scan] for scan in self.scans if scan in failed}
        members = tuple(
            replace(member, scans=tuple(ready.get(scan, scan) for scan in member.scans))
            for member in self.members
        )
        return replace(self, members=members).without(lost)


def joint_of(parts: Sequence[Comparison]) -> Comparison:
    """One question asked of several modalities at once."""
    return replace(joined({part.modality: part for part in parts}), modality=JOINT)


def by_question(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    questions: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        questions.setdefault(comparison.question, []).append(comparison)
    return list(questions.values())
