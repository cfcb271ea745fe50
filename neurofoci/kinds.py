"""The kinds of map: how each is found, named, masked and scaled.

`--help` imports this module, so it imports no numerical library.
"""

import re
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
        Without a datatype, it may lie in any folder.
    raw_suffix : the raw scan that preprocessing makes it from.
    quantitative : its values have units that hold across people, so they are not scaled.
    has_true_zeros : a zero inside the brain may be a value. Otherwise it means no data.
    has_tracer : it is PET.
    is_modulated : it is an amount of tissue, so its values may grow with the size of the head,
        and a zero is always a value.
    is_lesion : it is 1 in a lesion and 0 elsewhere, or a probability between.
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
    is_modulated: bool = False
    is_lesion: bool = False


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
    is_modulated=True,
)
PET = MapKind("pet", "PET", "pet", "pet", raw_suffix="pet", has_tracer=True)
LESION = MapKind(
    "lesion", "lesion maps", "", "lesion", quantitative=True, has_true_zeros=True, is_lesion=True
)
KINDS = {kind.name: kind for kind in (BOLD, T1W, GREY_MATTER, PET)}


# Maps that only other programs make. Any further name is taken like FA.
_TITLES = {
    "fa": "fractional anisotropy",
    "md": "mean diffusivity",
    "cbf": "cerebral blood flow",
    "reho": "regional homogeneity",
}
_IN_SCANNER_UNITS = ("alff", "t2w", "flair")


def kind_named(name: str) -> MapKind:
    """In any letter case. A name that is not in `KINDS` is the map's own, and its BIDS suffix."""
    for kind in (*KINDS.values(), LESION):
        if kind.name.lower() == name.lower():
            return kind
    if not re.fullmatch("[A-Za-z0-9]+", name) or name.lower() == "joint":
        raise UsageError(
            f"{name} cannot name a kind of map. Use letters and digits, as in FA or CBF; "
            "joint is taken."
        )
    quantitative, title = name.lower() not in _IN_SCANNER_UNITS, _TITLES.get(name.lower(), name)
    return MapKind(name, title, "", name, quantitative=quantitative, has_true_zeros=quantitative)
