"""--accept-registration: the scans for which the user has overruled the quality control."""

import re
from glob import escape
from pathlib import PurePath

from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.errors import UsageError


def is_accepted(scan: Scan, settings: Settings) -> bool:
    names = {name for part in (scan, *scan.echoes) for name in _spellings(part.path.name)}
    return any(_bare(name) in names for name in settings.preprocessing.accepted)


def check_accepted(settings: Settings) -> None:
    """A name may belong to a person whom another command analyses, but it must exist."""
    for name in map(_bare, settings.preprocessing.accepted):
        person = escape(name.partition("_")[0])
        files = settings.bids_dir.glob(f"{person}/**/*.nii*") if name.startswith("sub-") else ()
        if not any(name in _spellings(path.name) for path in files):
            raise UsageError(
                f"--accept-registration: {settings.bids_dir} has no scan named {name}. Give the "
                "raw file's name, such as sub-01_task-rest_bold.nii.gz."
            )


def _spellings(file_name: str) -> set[str]:
    """With its suffix, or as the report shows it: without suffix and echo."""
    name = _bare(file_name)
    return {name, re.sub("_(echo-[0-9]+|[^-_]+$)", "", name)}


def _bare(name: str) -> str:
    return PurePath(name).name.partition(".")[0]
