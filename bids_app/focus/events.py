"""Which events.tsv belongs to a run, and whether its task and its spikes can be read."""

from collections.abc import Sequence
from pathlib import Path

from bids_app.engine import terminal
from bids_app.inputs.names import as_label, comparable
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.focus.events.discharges import discharges_in
from neurofoci.focus.events.table import read_events, require_types
from neurofoci.focus.events.task import task_in
from neurofoci.imaging.nifti import read_header


def find_events(scan: Scan, settings: Settings) -> Path | None:
    """By BIDS's inheritance, in any input dataset: the file that names most of the run's entities.

    Of equal ones, that beside the run wins, and then the order of the datasets.
    """
    wanted = comparable(scan.entities)
    folder = Path(scan.stem()).parent
    roots = dataset_roots(settings).values()
    folders = [root / level for root in roots for level in [folder, *folder.parents]]
    fitting = [
        (len(entities), path)
        for place in [scan.path.parent, *folders]
        for path in sorted(place.glob("[!.]*_events.tsv"))
        if (entities := comparable(read_entities(path.name))).items() <= wanted.items()
    ]
    if not fitting:
        return None
    n_entities, best = max(fitting, key=lambda entry: entry[0])
    if twins := {p for n, p in fitting if n == n_entities and p.parent == best.parent} - {best}:
        raise InputError(f"{best} and {min(twins).name} both fit {scan.path.name}. Keep one.")
    return best


def task_name(scan: Scan) -> str:
    return scan.entities.get("task") or str(scan.metadata.get("TaskName", ""))


def task_file(scan: Scan, settings: Settings) -> Path | None:
    """The run's events.tsv if it gives a task. Nobody asked for it, so a fault stops nothing."""
    if settings.focus.ignore_task:
        return None
    try:
        if not (path := find_events(scan, settings)):
            return None
        table, n_volumes = read_events(path, needs_types=False), read_header(scan.path).n_volumes
        task = task_in(table, task_name(scan), settings.focus.spikes, n_volumes, scan.tr_s)
    except InputError as error:
        terminal.note(f"The task of {scan.path.name} is not used. {error}")
        return None
    return path if task else None


def check_spikes(runs: Sequence[Scan], settings: Settings) -> None:
    """Read every table before any work. A run without one is left out of the spikes' map."""
    types = settings.focus.spikes
    if len({as_label(kind).casefold() for kind in types}) < len(types):
        raise UsageError(
            f"--spikes {' '.join(types)}: two types would get the same file name. Give each once, "
            "and let them differ in their letters or digits."
        )
    paths = {scan: path for scan in runs if (path := find_events(scan, settings))}
    if not paths:
        raise MissingInputError(
            f"--spikes needs each run's events.tsv, and there is none for {runs[0].path.name}. Put "
            "it beside the run, or give the raw dataset as the input and this one as --derivatives."
        )
    tables = {scan: read_events(path) for scan, path in paths.items()}
    require_types(list(tables.values()), types)
    for scan, table in tables.items():
        found = discharges_in(table, types, read_header(scan.path).n_volumes, scan.tr_s)
        if offset_s := found[types[0]].offset_s:
            terminal.note(
                f"{paths[scan].name}: the onsets are counted from the scanner's first trigger, at "
                f"{offset_s:g} s."
            )
    if bare := [scan.path.name for scan in runs if scan not in paths]:
        terminal.note(f"No events.tsv, so left out of the spikes' map: {terminal.listing(bare)}.")
