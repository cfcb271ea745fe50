"""What each analysis brings to the comparison, and the result. docs/person.md explains the keys."""

from dataclasses import dataclass, field
from typing import Literal

from neurofoci.agreement.outlines import Outline
from neurofoci.findings import Finding

CAUTION = "For research use only. Agreement is described, and is no probability."
_WIDE_MM3 = 60_000  # no one structure holds much of a larger finding

Status = Literal["found", "none", "inconclusive", "not given"]
Agreement = Literal["same place", "same lobe", "same side", "opposite sides"]


@dataclass(frozen=True, eq=False)
class Outlined:
    """A finding with its voxels in the template space.

    Attributes
    ----------
    caveat : what a reader must know beside it, in a few words.
    at_focus : for a response to spikes, the number of the focus at its place, or 0 for none. The
        focus analysis settles this itself, since it has their time courses too.
    """

    finding: Finding
    outline: Outline
    caveat: str | None = None
    at_focus: int | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """One analysis of one scan, or of all runs.

    Attributes
    ----------
    name : the `source` of its findings.
    title : such as "FDG PET", for a sentence.
    tracer : two tracers are two kinds of evidence. Two sessions or types of spike are one.
    """

    name: str
    title: str
    status: Status
    places: list[Outlined] = field(default_factory=list)
    tracer: str | None = None

    @property
    def kind(self) -> tuple[str, str | None]:
        return self.name, self.tracer


@dataclass(frozen=True, kw_only=True)
class NumberedFinding(Finding):
    """`number` counts a person's findings from 1, the foci first. `title` is its source's."""

    number: int
    title: str
    lobe: str | None
    caveat: str | None

    @property
    def is_wide(self) -> bool:
        return self.volume_mm3 > _WIDE_MM3


@dataclass(frozen=True, kw_only=True)
class Pair:
    """Two findings of different sources, by their numbers.

    Attributes
    ----------
    distance_mm, gap_mm : between their peaks, and between their nearest voxels.
    overlap : the share of the smaller one that lies in the larger.
    agreement : None if they lie apart and one has no side.
    """

    findings: tuple[int, int]
    sources: tuple[str, str]
    distance_mm: float
    gap_mm: float
    overlap: float
    agreement: Agreement | None


@dataclass(frozen=True, kw_only=True)
class SourceSummary:
    source: str
    title: str
    status: Status
    findings: list[int]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The content of desc-findings_metrics.json.

    Attributes
    ----------
    groups : the numbers of findings that all lie at one place, the largest group first.
    t1w : the image that `peak_t1w_mm` refers to.
    """

    summary: str
    findings: list[NumberedFinding]
    pairs: list[Pair]
    groups: list[list[int]]
    sources: list[SourceSummary]
    t1w: str | None = None
    caution: str = CAUTION
