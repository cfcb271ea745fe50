"""A brainlife project's "Participants Info" as a participants table."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.inputs.names import as_label
from neurofoci.errors import InputError

_IDENTIFIERS = ("subject", "participant_id")


def project_table(subjects: Any, source: Path) -> pd.DataFrame:
    """From a list of objects with a `subject` or, as older projects have it, an object of them."""
    if isinstance(subjects, dict) and all(isinstance(row, dict) for row in subjects.values()):
        subjects = [row | {"subject": subject} for subject, row in subjects.items()]
    if not isinstance(subjects, list) or not all(map(_has_subject, subjects)):
        raise InputError(
            f"{source}: the participants must be as in the project's Participants Info: "
            '[{"subject": "01", "group": "AD", "age": 71}, ...]'
        )
    ids = [f"sub-{as_label(str(row['subject']).removeprefix('sub-'))}" for row in subjects]
    rows = [{key: row[key] for key in row if key not in _IDENTIFIERS} for row in subjects]
    table = pd.DataFrame(rows, dtype=object)
    table.insert(0, "participant_id", ids)
    return table


def _has_subject(row: Any) -> bool:
    return isinstance(row, dict) and row.get("subject") not in (None, "")
