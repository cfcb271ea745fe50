"""What disease usually does to each kind of map. It sets the defaults and the shares of alpha."""

from dataclasses import dataclass
from typing import Literal

from neurofoci.cohort.images.scaling import ScalingRequest
from neurofoci.errors import UsageError
from neurofoci.findings import Direction
from neurofoci.kinds import GREY_MATTER, MapKind
from neurofoci.tracers import UNNAMED, is_ratio, tracer_in, usual_name

Asked = Literal["lower", "higher", "both"]
Scaling = Literal["none", "region", "spared"]
SIGNS: dict[Direction, int] = {"lower": -1, "higher": 1}
_RISING_MAPS = ("md", "rd", "adc", "flair", "t2w")  # damaged tissue holds more water
_TEMPORAL_GYRI = ("middle temporal gyrus", "inferior temporal gyrus")
_MEDIAL_TEMPORAL = ("amygdala", "entorhinal cortex", "parahippocampal gyrus")
_POSTERIOR = ("angular gyrus", "supramarginal gyrus", "precuneus", "posterior cingulate gyrus")
_FRONTAL = ("superior frontal gyrus", "middle frontal gyrus", "medial superior frontal gyrus")
# Each target is these structures of the default atlas, on one side.
TARGETS = {
    "hippocampus": ("hippocampus",),
    "temporoparietal cortex": (*_POSTERIOR, *_TEMPORAL_GYRI),
    "anterior and medial temporal lobe": (*_MEDIAL_TEMPORAL, "hippocampus", "temporal pole"),
    "association cortex": (*_FRONTAL, "anterior cingulate gyrus", *_POSTERIOR, *_TEMPORAL_GYRI),
    "temporal cortex": (*_MEDIAL_TEMPORAL, "fusiform gyrus", *_TEMPORAL_GYRI),
}


@dataclass(frozen=True)
class Expectation:
    """It is saved with the norms.

    Attributes
    ----------
    direction : what is searched by default.
    usual : how disease most often changes the map. None if that is unknown.
    scaling : what an image is divided by: nothing, a reference region, or the level of the
        tissue that seems spared.
    targets : the places that the commonest diseases strike, as keys of `TARGETS`.
    target_share, target_asymmetry_share : the parts of alpha that are set aside for them.
    """

    direction: Asked
    usual: Direction | None
    scaling: Scaling
    targets: tuple[str, ...] = ()
    target_share: float = 0.0
    target_asymmetry_share: float = 0.0

    @property
    def sign(self) -> int:
        """Of a change that is wide enough to hide the healthy level. Most such are losses."""
        return SIGNS[self.usual or "lower"]


def expectation_of(kind: MapKind, request: ScalingRequest, is_signed: bool = False) -> Expectation:
    if kind.is_lesion:
        raise UsageError(
            "A lesion map shows its lesion already, and healthy controls have none. Give another "
            "kind of map, such as GM or pet."
        )
    target = _target_of(kind, request)
    scaling = "none" if is_signed else _scaling_of(kind, request, target)
    if kind == GREY_MATTER:
        return Expectation("both", "lower", scaling, ("hippocampus",), 0.15, 0.6)
    if target == "glucose":
        targets = "temporoparietal cortex", "anterior and medial temporal lobe"
        return Expectation("lower", "lower", scaling, targets, 0.4, 0.1)
    if target:
        cortex = "association cortex" if target == "amyloid" else "temporal cortex"
        return Expectation("higher", "higher", scaling, (cortex,), 0.4)
    return Expectation("both", "higher" if kind.name.lower() in _RISING_MAPS else None, scaling)


def _target_of(kind: MapKind, request: ScalingRequest) -> str | None:
    """PET without a tracer's name is taken for FDG, unless it is a ratio, as amyloid's often is."""
    if not kind.has_tracer:
        return None
    if known := tracer_in(request.tracer):
        return known.target
    is_unnamed = usual_name(request.tracer) == UNNAMED
    is_scaled = is_ratio(request.units) or request.reference_region or request.scaling == "none"
    return "glucose" if is_unnamed and not is_scaled else None


def _scaling_of(kind: MapKind, request: ScalingRequest, target: str | None) -> Scaling:
    """Healthy people's overall levels differ more than most diseases change one place. So even
    maps with units are scaled, apart from a tracer whose overall level may be the disease."""
    divisor = request.resolved(kind).divisor
    if divisor == "region":
        return "region"
    is_level_meant = request.scaling == "none" or (kind.has_tracer and target != "glucose")
    return "none" if divisor == "none" and is_level_meant else "spared"


def directions_of(asked: Asked) -> tuple[Direction, ...]:
    if asked not in ("both", *SIGNS):
        raise UsageError(f"The direction must be lower, higher or both, not {asked}.")
    return ("lower", "higher") if asked == "both" else (asked,)
