"""BIDS file names: key-value pairs in a fixed order."""

import re
import unicodedata
from collections.abc import Mapping

from neurofoci.bids_files import read_entities

_NATIVE = "T1w anat orig func boldref petref individual scanner fsnative"
NATIVE_SPACES = frozenset(_NATIVE.split())
_ORDER = "sub ses task acq ce trc rec dir run mod echo flip inv mt part chunk"
RAW_ENTITIES = frozenset(_ORDER.split())
_DERIVED = "space cohort res den label desc"


def participant_of(name: str) -> str:
    return f"sub-{read_entities(name)['sub']}"


def comparable(entities: Mapping[str, str]) -> dict[str, str]:
    """Entities as different programs agree on them: fMRIPrep may write run-01 as run-1."""
    return {key: value.lstrip("0") if key == "run" else value for key, value in entities.items()}


def build_name(datatype: str, entities: Mapping[str, str | None]) -> str:
    """The folder and stem for these entities, without those that are None."""
    known = [*_ORDER.split(), *_DERIVED.split()]
    keys = [*_ORDER.split(), *(key for key in entities if key not in known), *_DERIVED.split()]
    pairs = {key: f"{key}-{entities[key]}" for key in keys if entities.get(key) is not None}
    folders = [pairs[key] for key in ("sub", "ses") if key in pairs]
    return "/".join([*folders, datatype, "_".join(pairs.values())])


def as_label(text: str) -> str:
    """Any text as a BIDS label: its letters and digits, without accents, and with β as beta."""
    spelled = unicodedata.normalize("NFKD", "minus" if text == "-" else text.replace("+", "plus"))
    if not re.search("[A-Za-z0-9]", spelled):
        return text.encode().hex()
    letters = (
        c if c.isascii() else unicodedata.name(c, "x").split()[-1].lower()
        for c in spelled
        if c.isalnum()
    )
    return re.sub("[^A-Za-z0-9]", "", "".join(letters))


def natural_order(text: str) -> list[tuple[str, int]]:
    """A sort key that puts run-2 before run-10."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d*)", text)]
