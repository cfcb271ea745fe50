"""What is said of one person's image, as a record and in a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from neurofoci.deviations.expectations import Asked
from neurofoci.deviations.norms.summary import NormsSummary
from neurofoci.findings import Finding
from neurofoci.kinds import MapKind
from neurofoci.wording import counted

Status = Literal["abnormal", "none", "inconclusive"]
_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}
_MOST_NAMED = 2
_WIDE_MM3 = 60_000  # no one structure holds much of a larger finding


@dataclass(frozen=True, kw_only=True)
class Deviation(Finding):
    """A place where a person's image differs from the controls'.

    Attributes
    ----------
    percent : float or None
        The difference from the expected value within its outline. None for a map that lies on
        both sides of zero.
    z : float
        The z map at its peak.
    p_fwe : float
        How often a healthy person has a finding at least this clear, anywhere.
    by_asymmetry : bool
        Only the comparison with the other side shows it.
    regions : list of str
        The structures that hold most of it, each with its side.
    """

    percent: float | None
    z: float
    p_fwe: float
    by_asymmetry: bool
    regions: list[str]

    @property
    def place(self) -> str:
        """Such as "the left hippocampus"."""
        if self.volume_mm3 > _WIDE_MM3:
            side = _SIDES.get(self.side, f"on the {self.side}")
            return f"a wide area {side}, deepest in the {self.peak_region}"
        if self.side in _SIDES:
            return f"the {self.region} {_SIDES[self.side]}"
        return f"the {self.side} {self.region}"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The content of desc-deviation_metrics.json.

    Attributes
    ----------
    participant_id, modality : str
    status : {"abnormal", "none", "inconclusive"}
    p_value : float or None
        How often a healthy person differs at least this much. None if the image is unusable.
    summary : str
        The verdict in words.
    findings : list of Deviation
        The clearest first. It is empty unless the status is "abnormal".
    unconfirmed : list of Deviation
        Differences that one of the `doubts` may explain.
    doubts : list of str
        Why the controls may not stand for this person, or why the image cannot be judged.
    notes : list of str
        What else a reader must know.
    detectable_percent : dict
        For each kind of place, about how large a change must be to be found half of the time.
    is_control : bool
        The person is one of the controls, and was compared with the others.
    direction, alpha, n_controls
        What was searched, at which error rate, and against how many people.
    norms : NormsSummary
        How those people's norms were made.
    """

    participant_id: str
    modality: str
    status: Status
    p_value: float | None
    summary: str
    findings: list[Deviation] = field(default_factory=list)
    unconfirmed: list[Deviation] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    detectable_percent: dict[str, float] = field(default_factory=dict)
    is_control: bool = False
    direction: Asked
    alpha: float
    n_controls: int
    norms: NormsSummary


def summary_of(
    kind: MapKind,
    direction: Asked,
    n_controls: int,
    findings: Sequence[Deviation],
    doubts: Sequence[str],
) -> str:
    title = measured_in(kind)
    if findings:
        return _abnormal(title, n_controls, findings)
    if doubts:
        return f"Inconclusive: the {title} cannot be judged, because {'; and '.join(doubts)}."
    searched = "unusual" if direction == "both" else f"unusually {direction[:-2]}"
    return f"Compared with {n_controls} controls, the {title} is nowhere {searched}."


def title_of(kind: MapKind, tracer: str | None) -> str:
    return f"{tracer} {kind.title}" if tracer else kind.title


def measured_in(kind: MapKind) -> str:
    """What can be lower or higher."""
    if kind.has_tracer:
        return f"{kind.title} uptake"
    return kind.title if kind.quantitative else f"{kind.title} signal"


def _abnormal(title: str, n_controls: int, findings: Sequence[Deviation]) -> str:
    first = findings[0]
    alike = {finding.place: finding for finding in reversed(findings)}
    named = [f for f in findings if alike[f.place] is f and f.direction == first.direction]
    named = named[:_MOST_NAMED]
    places = " and ".join(f"in {finding.place}{_size(finding)}" for finding in named)
    text = f"Compared with {n_controls} controls, the {title} is {first.direction} {places}."
    if n_more := len(findings) - len(named):
        text += f" There {'is' if n_more == 1 else 'are'} {counted(n_more, 'further finding')}."
    return text


def _size(finding: Deviation) -> str:
    volume_ml = finding.volume_mm3 / 1000
    volume = f"{volume_ml:,.{0 if volume_ml >= 10 else 1}f} mL"
    if finding.percent is None:
        return f" ({volume})"
    return f" (by {abs(finding.percent):.0f}% in {volume})"
