"""What a focus result was made from, recorded so that later commands can find it again."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from bids_app.engine.derivative import DESCRIPTION
from bids_app.focus import files
from bids_app.focus.results import RunResult
from bids_app.inputs.names import read_entities
from bids_app.inputs.scan import Scan
from bids_app.options.general import InputOptions
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.errors import InputError, MissingInputError
from neurofoci.tables import read_json


def describe_sources(scan: Scan, settings: Settings) -> dict[str, Any]:
    """The sidecar of desc-ica_components."""
    atlas, t1w = settings.analysis.atlas, scan.t1w
    return {
        "Description": "The z map of each independent component.",
        "Sources": [scan.uri],
        "SourceBytes": scan.path.stat().st_size,
        "Anatomy": t1w and t1w.uri,
        "TransformToAnatomy": scan.to_t1w and scan.to_t1w.name,
        "Atlas": atlas and str(atlas),
    }


def recorded_settings(output_dir: Path, bids_dir: Path | None = None) -> Settings:
    """The folders of the command that wrote `output_dir`; `bids_dir` where that has moved."""
    if not (output_dir / DESCRIPTION).exists():
        raise MissingInputError(
            f"{output_dir} has no {DESCRIPTION}. Give neurofoci's output folder."
        )
    links = read_json(output_dir / DESCRIPTION).get("DatasetLinks", {})
    roots = {name: Path(url2pathname(urlparse(uri).path)) for name, uri in links.items()}
    recorded = roots.pop("raw", output_dir)
    inputs = InputOptions(derivatives=tuple(roots.items()))
    return Settings(bids_dir or recorded, output_dir, "participant", inputs)


def recorded_scan(result: RunResult, settings: Settings) -> Scan:
    """The template-space run that was analysed, which must still be as it was."""
    record = read_json(result.path(files.SOURCES))
    scan = _scan(record["Sources"][0], "bold", settings)
    if not scan.path.exists():
        raise MissingInputError(
            f"{scan.path}, the run behind {result.name}, is not there. Say where its dataset is "
            "now with --bids-dir."
        )
    if scan.path.stat().st_size != record["SourceBytes"]:
        raise InputError(f"{scan.path} has changed since it was analysed. Run neurofoci again.")
    t1w = _scan(record["Anatomy"], "T1w", settings) if record["Anatomy"] else None
    transform = record["TransformToAnatomy"]
    to_t1w = t1w.path.with_name(transform) if t1w and transform else None
    return replace(scan, space=result.metrics["space"], t1w=t1w, to_t1w=to_t1w)


def recorded_atlas(result: RunResult) -> str | None:
    path = read_json(result.path(files.SOURCES))["Atlas"]
    if path and not Path(path).exists():
        raise MissingInputError(f"{path}, the atlas used for {result.name}, is gone. Put it back.")
    return path


def _scan(uri: str, modality: str, settings: Settings) -> Scan:
    _, dataset, name = uri.split(":", 2)
    root = dataset_roots(settings).get(dataset, settings.output_dir)
    return Scan(root / name, modality, read_entities(name), uri=uri)
