"""The verdicts on a run and on a person. docs/focus-outputs.md explains each field as a key."""

from dataclasses import dataclass
from typing import Any, Literal

from neurofoci.findings import Direction, Finding, Point
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.records import to_json

CAUTION = "For research use only. The method has not been validated on patients."

Status = Literal["focus", "none", "inconclusive"]
Polarity = Literal["positive", "negative", "unclear"]


@dataclass(frozen=True, kw_only=True)
class ScoredPlace:
    """The peak of a component, or of several runs' components."""

    side: str
    peak_mm: Point
    region: str
    polarity: Polarity
    score: float
    peak_t1w_mm: Point | None = None


@dataclass(frozen=True, kw_only=True)
class Candidate(ScoredPlace):
    component: int


@dataclass(frozen=True, kw_only=True)
class LockedResponse:
    """The mean signal change around an event's onset."""

    lags_s: list[float]
    percent: list[float]


@dataclass(frozen=True, kw_only=True)
class MeasuredPlace(Finding):
    """A focus or its spread. `volume_above` is "z = 5" in the results of earlier releases."""

    polarity: Polarity
    volume_above: Literal["half of the peak", "z = 5"]
    percent_signal_change: float | None
    response: LockedResponse | None


@dataclass(frozen=True, kw_only=True)
class Spread(MeasuredPlace):
    """A weaker place that fires with a focus. `lag_s` is negative if it comes before the focus."""

    correlation: float | None
    lag_s: float


@dataclass(frozen=True, kw_only=True)
class FocusFinding(MeasuredPlace, ScoredPlace):
    spread: list[Spread]


@dataclass(frozen=True, kw_only=True)
class RunFocus(FocusFinding):
    """`component` shows it best, of all the `components` at its place."""

    component: int
    components: list[int]


@dataclass(frozen=True, kw_only=True)
class RunEvidence:
    """What one run shows at the place of a person's focus. It may be nothing."""

    run: str
    component: int | None
    components: list[int]
    score: float | None
    events_s: list[float]


@dataclass(frozen=True, kw_only=True)
class PersonFocus(FocusFinding):
    by_reader: bool
    runs: list[RunEvidence]

    @property
    def best_evidence(self) -> RunEvidence:
        showing = [evidence for evidence in self.runs if evidence.component]
        return max(showing, key=lambda evidence: evidence.score or 0)


@dataclass(frozen=True, kw_only=True)
class Link:
    """How two foci, numbered from 1, are related in time."""

    foci: tuple[int, int]
    firing: Literal["together", "independent", "unclear"]
    correlation: float | None = None
    leader: int | None = None
    lag_s: float | None = None


@dataclass(frozen=True, kw_only=True)
class BilateralPattern:
    """A component with clear events in both hemispheres at once.

    `region` is given where it has one place on each side, with its peak on one of them.
    """

    run: str
    component: int
    region: str | None = None
    peak_mm: Point | None = None
    peak_t1w_mm: Point | None = None
    polarity: Polarity
    events_s: list[float]


@dataclass(frozen=True, kw_only=True)
class TaskResponse(Candidate):
    """A component that would be a focus, but follows the `conditions` of events.tsv."""

    run: str
    conditions: list[str]


@dataclass(frozen=True, kw_only=True)
class FailedRun:
    """A run of the input that could not be analysed."""

    run: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class AutomaticVerdict:
    """What is kept of the method's own verdict, beside a reader's."""

    status: Status
    foci: list[ScoredPlace]


@dataclass(frozen=True, kw_only=True)
class FollowingComponent:
    """A component whose time course follows the marked spikes."""

    run: str
    component: int
    z: float
    p_fwe: float


@dataclass(frozen=True, kw_only=True)
class SpikeVerdict:
    """The response to one type of marked spike. `n_events` has each run that was used.

    Without `has_times`, no run of the person has an event of this type.
    """

    status: Status
    side: str | None = None
    peak_mm: Point | None = None
    peak_t1w_mm: Point | None = None
    region: str | None = None
    peak_region: str | None = None
    volume_mm3: float | None = None
    polarity: Polarity | None = None
    z: float | None = None
    p_fwe: float | None = None
    threshold: float | None = None
    response_peak_s: float | None = None
    components: list[FollowingComponent]
    n_events: dict[str, int]
    clock_offset_s: dict[str, float]
    clock_doubt: str | None = None
    has_times: bool = True

    @property
    def finding(self) -> Finding | None:
        """The place of a significant response. Release 0.2.0 did not measure its volume."""
        if not (self.side and self.region and self.peak_mm):
            return None
        return Finding(
            source="spikes",
            side=self.side,
            region=self.region,
            peak_region=self.peak_region or self.region,
            peak_mm=self.peak_mm,
            peak_t1w_mm=self.peak_t1w_mm,
            volume_mm3=self.volume_mm3 or float("nan"),
            direction=direction_of(self.polarity),
        )

    @property
    def sign(self) -> int:
        """What makes the response that was found positive in its z map."""
        return -1 if self.polarity == "negative" else 1


@dataclass(frozen=True, kw_only=True)
class ComparedSpikeVerdict(SpikeVerdict):
    """It `agrees` if the method alone finds a focus at its place, without the spike times.

    `focus` is the number of the person's focus there, which may follow a reader.
    """

    agrees: bool | None
    focus: int | None


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    name: str
    trained_on: str
    features: list[str]


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """One of a person's runs."""

    run: str
    grade: str
    usable_s: float | None
    selected: int | None
    relabelled: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the verdicts on a run and on a person share. The place is that of the best focus."""

    status: Status
    summary: str = ""
    side: str | None = None
    peak_mm: Point | None = None
    peak_t1w_mm: Point | None = None
    region: str | None = None
    polarity: Polarity | None = None
    score: float | None = None
    threshold: float
    links: list[Link]
    near_threshold: list[ScoredPlace]
    generalised: list[BilateralPattern]
    task_responses: list[TaskResponse]
    unseen: list[str]
    automatic: AutomaticVerdict | None
    caution: str = CAUTION
    space: str = ""
    atlas: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunVerdict(Verdict):
    """The content of desc-focus_metrics.json."""

    selected: int | None
    volume_mm3: float
    events_s: list[float]
    start_time_s: float
    foci: list[RunFocus]
    runners_up: list[Candidate]
    n_components: int
    n_artefacts: int
    artefact_source: str
    automatic_selected: int | None
    overridden: list[int]
    quality: RunQuality
    model: ModelSummary


@dataclass(frozen=True, kw_only=True)
class PersonVerdict(Verdict):
    """The content of desc-pooled_metrics.json. `made_from` is a digest of the runs' files."""

    foci: list[PersonFocus]
    coverage_by_part: dict[str, float]
    runs: list[RunSummary]
    rests_on: list[str]
    failed: list[FailedRun]
    conflict: str | None = None
    spikes: dict[str, ComparedSpikeVerdict] | None = None
    made_from: str = ""

    def as_json(self) -> dict[str, Any]:
        """It has the key `spikes` only if spike times were given."""
        content = to_json(self)
        if self.spikes is None:
            del content["spikes"]
        return content


def direction_of(polarity: Polarity | None) -> Direction | None:
    directions: dict[Polarity | None, Direction] = {"positive": "higher", "negative": "lower"}
    return directions.get(polarity)


def place_fields(place: ScoredPlace) -> dict[str, Any]:
    """The fields that a verdict, or a shorter record, repeats from a place."""
    return {name: getattr(place, name) for name in ScoredPlace.__dataclass_fields__}
