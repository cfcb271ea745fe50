"""Options of preprocessing."""

from dataclasses import dataclass

from bids_app.options.fields import number, option


@dataclass(frozen=True)
class PreprocessingOptions:
    """preprocessing of raw scans"""

    voxel_mm: float = option(
        "--voxel-size",
        default=2.0,
        type=number(float, 1, 4),
        metavar="MM",
        help="of T1w, grey-matter and PET images on the template (default: 2; the paper has 1)",
    )
    pet_window_min: tuple[float, float] | None = option(
        "--pet-window",
        nargs=2,
        type=number(float, 0),
        metavar=("FROM", "TO"),
        help="average the PET frames of these minutes after the injection (default: the scan's "
        "last 30)",
    )
    ignore: tuple[str, ...] = option(
        "--ignore",
        default=(),
        nargs="+",
        choices=("fieldmaps",),
        help="do not correct the distortion of BOLD runs, even where they have a field map",
    )
    accepted: tuple[str, ...] = option(
        "--accept-registration",
        default=(),
        nargs="+",
        metavar="SCAN",
        help="analyse these raw scans, given by file name, although their registration fails "
        "quality control; look at the report's pictures first",
    )
