"""`--ica-dir`: which existing MELODIC folder belongs to which run."""

from pathlib import Path

from bids_app.engine.terminal import listing
from bids_app.focus.results.run_names import entities_in
from bids_app.inputs.scan import Scan
from neurofoci.errors import MissingInputError, UsageError
from neurofoci.fsl.melodic import INNER_FOLDERS, MIX, outer_folder


def single_folder(ica_dir: Path) -> Path | None:
    """The MELODIC folder, if `ica_dir` is the output for one run."""
    folders = [ica_dir, *(ica_dir / name for name in INNER_FOLDERS)]
    return next((folder for folder in folders if (folder / MIX).exists()), None)


def find_ica_folder(ica_dir: Path, scan: Scan) -> Path:
    """Of many folders, the one whose path names the run's participant and most of its entities."""
    if folder := single_folder(ica_dir):
        return folder
    wanted = entities_in(scan.stem())
    named = {f.parent: entities_in(str(f.relative_to(ica_dir.parent))) for f in ica_dir.rglob(MIX)}
    fitting = {f: len(e) for f, e in named.items() if "sub" in dict(e) and e <= wanted}
    best = sorted(folder for folder, n in fitting.items() if n == max(fitting.values()))
    if not best:
        raise MissingInputError(
            f"{ica_dir} has no MELODIC folder for {scan.path.name}: sought {MIX} under a path "
            f"that names {scan.participant_id} and no other session, task or run."
        )
    if len(best) > 1:
        raise UsageError(
            f"{listing([str(outer_folder(folder)) for folder in best])} all fit {scan.path.name}. "
            "Put the run's entities in their names, or give one with --ica-dir."
        )
    return best[0]
