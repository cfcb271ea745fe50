"""How a cohort's images were made, which new people's images must match."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Provenance:
    """It is saved with what is learned from the cohort.

    Attributes
    ----------
    voxel_mm, pet_window_min, change, group_column : the command's options. From Python, there is
        no `voxel_mm`.
    scanner_fields : the names' and sidecars' fields that make up the covariate for the scanner.
    steps : for each kind of map, its `acquisition.steps.steps_record`.
    """

    voxel_mm: float | None = None
    pet_window_min: tuple[float, float] | None = None
    change: tuple[str, str] | None = None
    group_column: str = "group"
    scanner_fields: tuple[str, ...] = ()
    steps: dict[str, dict[str, list[str]]] = field(default_factory=dict)
