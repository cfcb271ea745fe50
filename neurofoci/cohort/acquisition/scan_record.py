"""What the cohort needs to know of a scan, whoever found it."""

from collections.abc import Mapping
from typing import Any, Protocol

from neurofoci.imaging.nifti import Source
from neurofoci.kinds import MapKind

UNSTATED_SPACE = "MNI152"  # SPM, CAT12 and FSL-VBM all normalise to some template of that family


class ScanRecord(Protocol):
    """`entities` are those of its name, and `metadata` its sidecars. A raw scan has no `space`."""

    @property
    def path(self) -> Source: ...

    @property
    def mask(self) -> Source | None: ...

    @property
    def kind(self) -> MapKind: ...

    @property
    def space(self) -> str | None: ...

    @property
    def entities(self) -> Mapping[str, str]: ...

    @property
    def metadata(self) -> Mapping[str, Any]: ...
