"""What earlier releases stored, brought to today's form as it is read. No file is rewritten.

Everything here takes and gives plain JSON or tables, so that the rest of the code knows only one
form. The output folders of releases 0.1.0 and 0.2.0 both state format version 1, so their files
are told apart by the keys that they lack.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from neurofoci.errors import check_format

Json = dict[str, Any]

FOCUS_MODEL_VERSION = 1
OUTPUT_FOLDER_VERSION = 1


def check_output_folder(description: Json, folder: Path) -> None:
    """Refuse a folder of a later release. Release 0.1.0 stated no version."""
    check_format(folder, description.get("NeurofociFormatVersion", 1), OUTPUT_FOLDER_VERSION)


def focus_model(content: Json, path: str | Path) -> Json:
    """A site's model or a run's copy of its model. Both releases wrote today's format."""
    check_format(path, content.get("format_version", 1), FOCUS_MODEL_VERSION)
    return content


def decomposition(content: Json) -> Json:
    """desc-ica_decomposition.json. Release 0.1.0 had no start time and censored nothing."""
    return {"start_time_s": 0.0, "censored_volumes": []} | content


def component_table(table: pd.DataFrame) -> pd.DataFrame:
    """desc-ica_metrics.tsv. Release 0.1.0 sought no second place in a map."""
    absent = {"second_value": 0.0, "second_correlation": 0.0, "second_lag_s": 0.0}
    absent |= dict.fromkeys(["second_x_mm", "second_y_mm", "second_z_mm"], float("nan"))
    return table.assign(**{name: value for name, value in absent.items() if name not in table})


def run_verdict(content: Json) -> Json:
    """desc-focus_metrics.json. Release 0.1.0 named at most one focus, and no reader."""
    if "foci" in content:
        return content
    foci = []
    if selected := content["selected"]:
        place = {key: content[key] for key in ("side", "peak_mm", "region", "polarity", "score")}
        foci.append(place | {"component": selected, "components": [selected]})
    summary = content["summary"]
    if content["overridden"] and "reader" not in summary:
        summary += " A reader changed some verdicts."
    empty: Json = {key: [] for key in ("links", "near_threshold", "generalised", "unseen")}
    added = {"foci": foci, "summary": summary, "automatic": None, "start_time_s": 0.0}
    return content | empty | added


def onset_zone_paths(link: str, output_dir: Path, bids_dir: Path) -> Iterator[Path]:
    """Where a zone of focus_summary.json may be. Release 0.1.0 stored an absolute path."""
    yield output_dir / link
    parts = Path(link).parts
    for start in range(1, len(parts)):
        yield bids_dir.joinpath(*parts[start:])
