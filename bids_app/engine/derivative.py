"""The output folder as a BIDS derivative dataset."""

import os
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from bids_app.engine.exits import OutputError
from bids_app.engine.publishing import publish
from bids_app.engine.superseded import SUPERSEDED
from bids_app.options.settings import Settings, dataset_roots
from neurofoci import __version__
from neurofoci.errors import UsageError
from neurofoci.migrations import OUTPUT_FOLDER_VERSION, check_output_folder
from neurofoci.tables import read_json, read_text

DESCRIPTION = "dataset_description.json"
BIDS_VERSION = "1.10.0"
_RELATIVE_LINKS = "NeurofociRelativeLinks"
NOT_IN_BIDS = (
    "*.html",
    "figures",
    "group",
    SUPERSEDED,
    "*_components.*",
    "*_decomposition.json",
    "*_metrics.*",
    "*_mixing.*",
    "*_statmap.*",
    "*_timeseries.*",
    "*_xfm.*",
    "*_boldref.*",
    "*_desc-underlay_T1w.*",
    "**/pet/*_mask.*",
    "*_model.json",
    "*_labels.tsv",
    "*_desc-pooled*",
    "*_desc-findings_*",
    "*_desc-deviation_*",
    "**/pair-*",
)
README = """\
Results of neurofoci, for research use only.

group.html and sub-*.html are the reports; group.html leads to a page for each regions
analysis, group_*.html. group/ holds the regions analyses, the norms of deviations and the tables
of people; sub-*/ holds preprocessing, deviations and each run's focus analysis. logs/ records which
files were made together, so that a later run can tell whether they are up to date.
superseded/, if it is there, holds results that later commands replaced.
"""


def check_folders(settings: Settings) -> None:
    """Refuse, before any work, to write into an input or where nothing can be written."""
    folders = {"output": settings.output_dir, "work": settings.execution.work_dir}
    for role, folder in folders.items():
        if folder:
            for root in dataset_roots(settings).values():
                _check_outside(role, folder, root)
            check_writable(folder)
    description = settings.output_dir / DESCRIPTION
    if description.exists() and not is_ours(read_json(description)):
        raise UsageError(
            f"{settings.output_dir} holds a dataset that neurofoci did not write. Choose another "
            f"output folder, such as {settings.output_dir / 'derivatives' / 'neurofoci'}."
        )
    check_version(settings.output_dir)


def check_version(output_dir: Path) -> None:
    """Refuse an output folder that a later release wrote in a format unknown to this one."""
    if (path := output_dir / DESCRIPTION).exists():
        check_output_folder(read_json(path), output_dir)


def is_ours(description: dict[str, Any]) -> bool:
    makers = description.get("GeneratedBy")
    return isinstance(makers, list) and any(
        isinstance(maker, dict) and maker.get("Name") == "neurofoci" for maker in makers
    )


def _check_outside(role: str, folder: Path, root: Path) -> None:
    if folder.resolve().is_relative_to(root.resolve()):
        parts = folder.resolve().relative_to(root.resolve()).parts
        if not parts or parts[0].startswith("sub-"):
            raise UsageError(
                f"The {role} folder {folder} would write into the input dataset. Choose another, "
                f"such as {root / 'derivatives' / 'neurofoci'}."
            )


def check_writable(folder: Path) -> None:
    nearest = next(parent for parent in [folder, *folder.parents] if os.path.lexists(parent))
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OutputError(
            f"{folder} cannot be written: {error.strerror}. Choose a folder that you may write "
            "to; in a container, mount it without the read-only flag."
        ) from error


def describe_dataset(settings: Settings) -> None:
    """Bring the top-level files up to date, keeping what the user or an earlier run added."""
    output_dir, roots = settings.output_dir, dataset_roots(settings)
    earlier = read_description(output_dir)
    links = {name: root.as_uri() for name, root in roots.items()}
    nearby = {name: os.path.relpath(root, output_dir) for name, root in roots.items()}
    description = {"Name": "neurofoci results"} | earlier
    description |= {
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "neurofoci", "Version": __version__}],
        "NeurofociFormatVersion": OUTPUT_FOLDER_VERSION,
        "DatasetLinks": earlier.get("DatasetLinks", {}) | links,
        _RELATIVE_LINKS: earlier.get(_RELATIVE_LINKS, {}) | nearby,
    }
    if description != earlier:
        publish(output_dir, {DESCRIPTION: description})
    ignore = output_dir / ".bidsignore"
    ignored = read_text(ignore).splitlines() if ignore.exists() else []
    if not set(NOT_IN_BIDS) <= set(ignored):
        lines = "".join(f"{pattern}\n" for pattern in dict.fromkeys([*NOT_IN_BIDS, *ignored]))
        publish(output_dir, {ignore.name: lines.encode()})
    if not (output_dir / "README").exists():
        publish(output_dir, {"README": README.encode()})


def read_description(root: Path) -> dict[str, Any]:
    """A dataset's description, which is empty where it has none."""
    return read_json(root / DESCRIPTION) if (root / DESCRIPTION).exists() else {}


def linked_datasets(output_dir: Path) -> dict[str, Path]:
    """Each input dataset by its name: where it was, or where it went with the output folder."""
    description, roots = read_description(output_dir), {}
    for name, uri in description.get("DatasetLinks", {}).items():
        roots[name] = Path(url2pathname(urlparse(uri).path))
        if not roots[name].exists() and (way := description.get(_RELATIVE_LINKS, {}).get(name)):
            moved = Path(os.path.normpath(output_dir / way))
            roots[name] = moved if moved.exists() else roots[name]
    return roots


def analysed_by(output_dir: Path) -> str:
    """The version that last computed anything here, which may not be the one that draws."""
    path = output_dir / DESCRIPTION
    return read_json(path)["GeneratedBy"][0]["Version"] if path.exists() else __version__
