"""The kinds of map: how each is found, named, masked and scaled.

`--help` imports this module, so it imports no numerical library.
"""

from dataclasses import dataclass

from neurofoci.errors import UsageError


@dataclass(frozen=True)
class MapKind:
    """All that neurofoci knows about one kind of image.

    Attributes
    ----------
    name : as in `--modality` and in file names.
    title : as in a report.
    datatype, suffix, label : its BIDS folder, suffix and `label-` entity in a template space.
    raw_suffix : the raw scan that preprocessing makes it from.
    quantitative : its values have units that hold across people, so they are not scaled.
    has_true_zeros : a zero inside the brain may be a value. Otherwise it means no data.
    has_tracer : it is PET.
    patterns : its names in the output of programs that do not follow BIDS.
    """

    name: str
    title: str
    datatype: str
    suffix: str
    label: str | None = None
    raw_suffix: str | None = None
    quantitative: bool = False
    has_true_zeros: bool = False
    has_tracer: bool = False
    patterns: tuple[str, ...] = ()


BOLD = MapKind("bold", "BOLD", "func", "bold", raw_suffix="bold")
T1W = MapKind("T1w", "T1-weighted MRI", "anat", "T1w", raw_suffix="T1w")
GREY_MATTER = MapKind(
    "GM",
    "grey matter",
    "anat",
    "probseg",
    label="GM",
    raw_suffix="T1w",
    quantitative=True,
    has_true_zeros=True,
    patterns=(  # normalised and modulated, by CAT12, SPM and FSL-VBM
        "**/mwp1{participant_id}[_.]*nii*",
        "**/m0wp1{participant_id}[_.]*nii*",
        "**/mwc1{participant_id}[_.]*nii*",
        "**/{participant_id}_*GM_to_template_GM_mod.nii*",
    ),
)
PET = MapKind("pet", "PET", "pet", "pet", raw_suffix="pet", has_tracer=True)
KINDS = {kind.name: kind for kind in (BOLD, T1W, GREY_MATTER, PET)}


def kind_named(name: str) -> MapKind:
    """In any letter case."""
    for kind in KINDS.values():
        if kind.name.lower() == name.lower():
            return kind
    raise UsageError(f"There is no kind of map {name}. Choose one of {', '.join(KINDS)}.")
