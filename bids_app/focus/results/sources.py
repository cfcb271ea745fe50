"""What a focus result was made from, recorded so that later commands can find it again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bids_app.engine.checksums import checksum_of
from bids_app.engine.derivative import DESCRIPTION, linked_datasets
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from bids_app.inputs.scan import Scan
from bids_app.options.general import InputOptions
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError, MissingInputError
from neurofoci.tables import read_json


def describe_sources(scan: Scan, settings: Settings) -> dict[str, Any]:
    """The sidecar of desc-ica_components."""
    atlas, t1w = settings.analysis.atlas, scan.t1w
    return {
        "Description": "The z map of each independent component.",
        "Sources": [scan.uri],
        "SourceBytes": scan.path.stat().st_size,
        "SourceChecksum": checksum_of(scan.path).text,
        "Anatomy": t1w and t1w.uri,
        "TransformToAnatomy": scan.to_t1w and scan.to_t1w.name,
        "Atlas": atlas and link_to(atlas, settings),
    }


def recorded_settings(output_dir: Path, bids_dir: Path | None = None) -> Settings:
    """The folders of the command that wrote `output_dir`; `bids_dir` where that has moved."""
    if not (output_dir / DESCRIPTION).exists():
        raise MissingInputError(
            f"{output_dir} has no {DESCRIPTION}. Give neurofoci's output folder."
        )
    roots = linked_datasets(output_dir)
    recorded = roots.pop("raw", output_dir)
    inputs = InputOptions(derivatives=tuple(roots.items()))
    return Settings(bids_dir or recorded, output_dir, "participant", inputs)


def described_scan(result: RunResult, settings: Settings) -> Scan:
    """The template-space run that was analysed, as far as the result's own files say."""
    record = read_json(result.path(files.SOURCES))
    t1w = _scan(record["Anatomy"], "T1w", settings) if record["Anatomy"] else None
    transform = record["TransformToAnatomy"]
    to_t1w = t1w.path.with_name(transform) if t1w and transform else None
    scan = _scan(record["Sources"][0], "bold", settings)
    return replace(scan, space=result.verdict.space, t1w=t1w, to_t1w=to_t1w)


def scan_with_anatomy(runs: list[RunResult], settings: Settings) -> Scan | None:
    """The first of a person's runs that has a T1w. Their foci are put on that one."""
    scans = (described_scan(run, settings) for run in runs)
    return next((scan for scan in scans if scan.to_t1w), None)


def recorded_scan(result: RunResult, settings: Settings) -> Scan:
    """The same, which must still be there as it was."""
    scan = described_scan(result, settings)
    if not scan.path.exists():
        raise MissingInputError(
            f"{scan.path}, the run behind {result.name}, is not there. Say where its dataset is "
            "now with --bids-dir."
        )
    if has_changed(scan.path, read_json(result.path(files.SOURCES))):
        raise InputError(f"{scan.path} has changed since it was analysed. Run neurofoci again.")
    return scan


def has_changed(run: Path, record: dict[str, Any]) -> bool:
    """Whether a run differs from what `describe_sources` saw. Old records have only its size."""
    if "SourceChecksum" in record:
        return checksum_of(run).text != record["SourceChecksum"]
    return run.stat().st_size != record["SourceBytes"]


def recorded_atlas(result: RunResult, settings: Settings) -> Path | None:
    if not (link := read_json(result.path(files.SOURCES))["Atlas"]):
        return None
    path = path_of(link, settings) if link.startswith("bids:") else Path(link)
    if not (path and path.exists()):
        raise MissingInputError(
            f"{path or link}, the atlas used for {result.name}, is gone. Put it back."
        )
    return path


def path_of(uri: str, settings: Settings) -> Path | None:
    """The file that a BIDS URI names; None if it lies in a dataset that this command lacks."""
    _, dataset, name = uri.split(":", 2)
    root = dataset_roots(settings).get(dataset) if dataset else settings.output_dir
    return root and root / name


def link_to(path: Path, settings: Settings) -> str:
    """A file within a dataset gets a BIDS URI, which holds when the dataset moves."""
    for dataset, root in dataset_roots(settings).items():
        if path.is_relative_to(root):
            return f"bids:{dataset}:{path.relative_to(root)}"
    return str(path)


def _scan(uri: str, modality: str, settings: Settings) -> Scan:
    name = uri.split(":", 2)[2]
    path = path_of(uri, settings) or settings.output_dir / name
    return Scan(path, modality, read_entities(name), uri=uri)
