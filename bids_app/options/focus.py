"""Options of focus."""

from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path

from bids_app.options.fields import existing_path, number, option, path


def focus_model(text: str) -> str:
    if text in ("default", "thesis"):
        return text
    if not path(text).is_file():
        raise ArgumentTypeError(f"{text} is neither default, thesis nor a file")
    return str(path(text))


@dataclass(frozen=True)
class FocusOptions:
    """focus (participant level)"""

    model: str = option(
        "--focus-model",
        default="default",
        type=focus_model,
        metavar="NAME|FILE",
        help="default, thesis (the four published features), or a file from neurofoci-tools train",
    )
    spikes: tuple[str, ...] = option(
        "--spikes",
        default=(),
        nargs="+",
        metavar="TYPE",
        help="also map the response to the rows of events.tsv with these values of trial_type",
    )
    ignore_task: bool = option(
        "--ignore-task",
        default=False,
        action="store_true",
        help="let a component be a focus even if it follows the task in events.tsv",
    )
    ica: str = option(
        "--ica",
        default="builtin",
        choices=("builtin", "melodic"),
        help="who decomposes the run (default: builtin)",
    )
    ica_dir: Path | None = option(
        "--ica-dir",
        type=existing_path,
        metavar="DIR",
        help="existing MELODIC or FEAT output for one run, or a folder of them; needs no FSL",
    )
    denoise: str | None = option(
        "--denoise",
        choices=("builtin", "fix", "none"),
        help="who rejects artefact components (default: the labels in --ica-dir, or else builtin)",
    )
    fix_model: str | None = option(
        "--fix-model", metavar="NAME|FILE", help="FIX's model: a file, or one that comes with it"
    )
    fix_threshold: int = option(
        "--fix-threshold",
        default=20,
        type=number(int, 0, 100),
        metavar="N",
        help="FIX's threshold; higher rejects more (default: 20)",
    )
    dummy_scans: int | None = option(
        "--dummy-scans",
        type=number(int, 0),
        metavar="N",
        help="volumes to drop from the start (default: those flagged or seen to be non-steady)",
    )
    order: int | None = option(
        "--ica-components",
        type=number(int, 1, 500),
        metavar="N",
        help="number of components (default: estimated, plus a local search for weak foci)",
    )
    max_iterations: int = option(
        "--ica-max-iterations",
        default=500,
        type=number(int, 1),
        metavar="N",
        help="iteration limit of each attempt at the embedded ICA (default: 500)",
    )
