"""Options of regions."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path

from bids_app.options.fields import existing_path, number, option, path
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"write I/N with I from 1 to N, such as 3/10, not {text}")
    return int(match[1]), int(match[2])


def region_or_file(text: str) -> str:
    if text.lower() in REFERENCE_REGIONS:
        return text.lower()
    if not path(text).is_file():
        raise ArgumentTypeError(
            f"{text} is neither a file nor one of {', '.join(REFERENCE_REGIONS)}"
        )
    return str(path(text))


def file_label(text: str) -> str:
    if not re.fullmatch("[A-Za-z0-9]+", text):
        raise ArgumentTypeError(f"a label has only letters and digits, unlike {text}")
    return text


@dataclass(frozen=True)
class RegionsOptions:
    """regions (group level); deviations shares --alpha, --label, the mask and the scaling"""

    given_alpha: float | None = option(
        "--alpha",
        type=number(float, 0.001, 0.5),
        metavar="P",
        help="chance of any finding where nothing differs (default: 0.05, or that of --norms)",
    )
    permutations: int = option(
        "--permutations",
        default=0,
        type=number(int, 0, 100_000),
        metavar="N",
        help="test the accuracy by repeating the analysis on N permuted cohorts (default: 0)",
    )
    permutation_shard: tuple[int, int] | None = option(
        "--permutation-shard",
        type=shard,
        metavar="I/N",
        help="compute only share I of N of the permutations; the same command without this "
        "option then gathers the shares",
    )
    procedure: str = option(
        "--procedure",
        default="ensemble",
        choices=("ensemble", "paper"),
        help="ensemble: several smoothings and a blend of voxel sets; paper: the bootstrap and "
        "the best point of a (lambda, pi) grid, as published (default: ensemble)",
    )
    analysis_mask: Path | None = option(
        "--analysis-mask",
        type=existing_path,
        metavar="FILE",
        help="analyse only the voxels of this template-space mask",
    )
    reference_region: str | None = option(
        "--reference-region",
        type=region_or_file,
        metavar="NAME|FILE",
        help=f"scale each PET image by its mean in {', '.join(REFERENCE_REGIONS)}, or a "
        "template-space mask",
    )
    scaling: str = option(
        "--scaling",
        default="auto",
        choices=("auto", "none", "mode"),
        help="auto: by the kind of map, its tracer and its units; none: keep the values; mode: "
        "divide each image by its commonest ratio to the cohort's mean (default: auto)",
    )
    joint: bool = option(
        "--joint",
        default=False,
        action="store_true",
        help="also fit one model on all the modalities",
    )
    label: str | None = option(
        "--label",
        type=file_label,
        metavar="NAME",
        help="add label-NAME to the files, to keep this analysis beside others of its contrast",
    )

    @property
    def alpha(self) -> float:
        return self.given_alpha or 0.05
