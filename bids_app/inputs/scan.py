"""One image that was found, with everything that goes with it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_app.inputs.names import build_name
from neurofoci.kinds import MapKind, kind_named

if TYPE_CHECKING:  # it loads the registration libraries, which only raw scans need
    from neurofoci.preprocess.fieldmaps.field_images import FieldImage


@dataclass(frozen=True)
class Scan:
    """A BOLD run, T1w, grey-matter map or PET scan. Equal scans have equal path and modality.

    Attributes
    ----------
    modality : the name of its `kind`. A raw GM scan is the T1w to derive the map from.
    entities : as in the file name, such as {"sub": "01", "run": "02"}.
    space : the template space, or None for a raw scan.
    uri : the BIDS URI, for `Sources`.
    metadata : the sidecars, inherited keys included. For BOLD, `RepetitionTime` is always set.
    mask, confounds : a template-space scan's brain mask and confounds table, where it has them.
    t1w : the person's anatomy in its own space: raw, or fMRIPrep's desc-preproc.
    lesion : a lesion mask drawn on that T1w.
    to_t1w : fMRIPrep's transform from `space` to that T1w.
    echoes : every echo of a raw multi-echo run, in order; `path` is the first, and `entities`
        has no echo.
    field_map : the images of a raw run's field map.
    """

    path: Path
    modality: str
    entities: dict[str, str] = field(compare=False)
    space: str | None = field(default=None, compare=False)
    uri: str = field(default="", compare=False)
    metadata: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    mask: Path | None = field(default=None, compare=False)
    confounds: Path | None = field(default=None, compare=False)
    t1w: "Scan | None" = field(default=None, compare=False, repr=False)
    lesion: Path | None = field(default=None, compare=False)
    to_t1w: Path | None = field(default=None, compare=False)
    echoes: "tuple[Scan, ...]" = field(default=(), compare=False, repr=False)
    field_map: "tuple[FieldImage, ...]" = field(default=(), compare=False, repr=False)

    @property
    def kind(self) -> MapKind:
        return kind_named(self.modality)

    @property
    def participant_id(self) -> str:
        return f"sub-{self.entities['sub']}"

    @property
    def tr_s(self) -> float:
        return float(self.metadata["RepetitionTime"])

    def stem(self, **entities: str | None) -> str:
        """Where this scan's derivatives go: "sub-01/func/sub-01_task-rest_space-X".

        It has the scan's entities without desc. Keywords add or replace some; None removes one.
        """
        return build_name(self.kind.datatype, self.entities | {"desc": None} | entities)
