"""Which rows of events.tsv are a task. Those that may mark discharges never are."""

import re
from collections.abc import Collection

import pandas as pd

from neurofoci.focus.events.clock import TRIGGER_NAME, first_volume_s
from neurofoci.focus.events.table import Events, rows_of, type_key, types_in

_DISCHARGE_NAME = re.compile(
    r"spike|sharp|discharg|seiz|ictal|epilep|parox|absence|burst|slowing|eeg"
    r"|(?<![a-z])(ieds?|ies?|g?swd?s?|gpsw|psw|spk|sz|hfos?|[lg]pds?|pleds?)(?![a-z])",
    re.IGNORECASE,
)
_NO_TASK = re.compile(r"(?<![a-z])rest|resting|sleep|eeg|spike|ictal|epilep", re.IGNORECASE)
_SHORTEST_BLOCK_S = 5.0


def task_in(
    table: pd.DataFrame | None,
    task_name: str,
    discharges: Collection[str],
    n_volumes: int,
    tr_s: float,
) -> dict[str, Events]:
    """Each condition's events, counted from the first volume.

    In a run that is named for rest, rows are most likely an EEG's marks under any name. There only
    blocks of one fixed length count, since no brain makes those.
    """
    if table is None:
        return {}
    start_s = first_volume_s(table, n_volumes, tr_s, discharges) or 0.0
    conditions = {}
    for kind in types_in(table):
        if type_key(kind) in map(type_key, discharges) or _DISCHARGE_NAME.search(kind):
            continue
        rows = rows_of(table, kind).dropna()
        is_trigger = TRIGGER_NAME.search(kind) and len(rows) >= n_volumes - 1
        if rows.empty or is_trigger or (_NO_TASK.search(task_name) and not _are_blocks(rows)):
            continue
        durations_s = rows["duration"].clip(0, n_volumes * tr_s).to_numpy()
        conditions[kind] = Events(rows["onset"].to_numpy() - start_s, durations_s, start_s)
    return conditions


def _are_blocks(rows: pd.DataFrame) -> bool:
    shortest_s, longest_s = rows["duration"].min(), rows["duration"].max()
    return len(rows) > 1 and shortest_s >= _SHORTEST_BLOCK_S and longest_s < 1.02 * shortest_s
