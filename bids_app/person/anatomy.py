"""The one T1w that a person's findings are drawn on, and their lesion mask, from any command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_app.engine import terminal
from bids_app.focus.results.runs import read_results
from bids_app.focus.results.sources import link_to, scan_with_anatomy
from bids_app.inputs.companions import transform_to_t1w
from bids_app.inputs.dataset import raw_roots
from bids_app.inputs.names import NATIVE_SPACES
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.bids_files import read_entities
from neurofoci.tables import is_annex_pointer, read_json


@dataclass(frozen=True)
class Anatomy:
    """A T1w in its own space, and the transform onto it. `lesion` steered its warp."""

    t1w: Scan
    to_t1w: Path
    lesion: Path | None = None


@dataclass(frozen=True)
class Lesion:
    """A mask on the T1w of `anatomy`, or without one on the template."""

    path: Path
    uri: str
    anatomy: Anatomy | None

    @property
    def is_found(self) -> bool:
        return is_found_lesion(self.uri)


def is_found_lesion(name: str) -> bool:
    """Preprocessing found it in the T1w; nobody drew it."""
    return "_desc-found_" in name


def anatomy_of_foci(person: str, settings: Settings) -> Anatomy | None:
    """That of the foci's `peak_t1w_mm`, whichever command analysed the runs."""
    scan = scan_with_anatomy(read_results(settings.output_dir, person), settings)
    return _of_template_scan(scan) if scan else None


def anatomies_of(scans: Sequence[Scan], output_dir: Path) -> list[Anatomy]:
    """Of one person's scans, in the order of their names."""
    found = [
        _of_template_scan(scan) if scan.space else _of_raw_scan(scan, output_dir) for scan in scans
    ]
    by_name = {anatomy.t1w.uri: anatomy for anatomy in found if anatomy}
    return [by_name[uri] for uri in sorted(by_name)]


def lesions_of(person: str, anatomies: Sequence[Anatomy], settings: Settings) -> list[Lesion]:
    """The masks that steered a warp, and any others in the input that have a known place."""
    placed: dict[Path, Anatomy | None] = {a.lesion: a for a in anatomies if a.lesion}
    for path in _lesion_files(person, settings):
        if read_entities(path.name).get("space", "T1w") not in NATIVE_SPACES:
            placed[path] = None
        elif fitting := [anatomy for anatomy in anatomies if _is_drawn_on(path, anatomy.t1w)]:
            placed.setdefault(path, fitting[0])
        elif not placed:
            terminal.note(
                f"{path.name} is not among the findings of {person}: no analysed scan has a "
                "transform to the T1w that it was drawn on."
            )
    return [Lesion(path, _uri(path, settings), anatomy) for path, anatomy in placed.items()]


def _of_template_scan(scan: Scan) -> Anatomy | None:
    to_t1w = transform_to_t1w(scan)
    return Anatomy(scan.t1w, to_t1w) if scan.t1w and to_t1w and _is_there(scan.t1w.path) else None


def _of_raw_scan(scan: Scan, output_dir: Path) -> Anatomy | None:
    from bids_app.preprocess import anatomy, files  # only now, since they load ITK

    if not (raw := scan if scan.kind.raw_suffix == "T1w" else scan.t1w):
        return None
    metrics = output_dir / files.metrics_name(raw)
    if not (metrics.exists() and read_json(metrics)["passed"]):
        return None
    name = anatomy.anatomy_names(raw)["t1w_file"]
    t1w = Scan(output_dir / name, "T1w", read_entities(name), uri=f"bids::{name}")
    lesion = scan.lesion or raw.lesion or output_dir / anatomy.found_lesion_name(raw)
    return Anatomy(t1w, output_dir / anatomy.to_t1w_name(raw), lesion if lesion.exists() else None)


def _lesion_files(person: str, settings: Settings) -> Iterator[Path]:
    given = list(dataset_roots(settings).values())
    raw = [root for derivative in given for root in raw_roots(derivative)]
    for root in dict.fromkeys([*given, *raw]):
        for path in sorted(root.glob(f"{person}/**/anat/{person}_*[Ll]esion*.nii*")):
            if path.name.split(".")[0].endswith(("_roi", "_mask")) and _is_there(path):
                yield path


def _is_drawn_on(mask: Path, t1w: Scan) -> bool:
    """fMRIPrep averages a person's T1w images in the place of the first, so a raw mask fits only
    where there is no other."""
    entities = read_entities(mask.name)
    if mask.parent == t1w.path.parent:
        return all(entities.get(key, label) == label for key, label in _identity(t1w).items())
    folder = mask.parents[2 if "ses" in entities else 1]
    same_visit = f"ses-{t1w.entities['ses']}/anat" if "ses" in t1w.entities else "**/anat"
    raw = [path for path in folder.glob(f"{same_visit}/*_T1w.nii*") if "_desc-" not in path.name]
    return len(raw) == 1 and raw[0].parent == mask.parent


def _identity(t1w: Scan) -> dict[str, str]:
    return {key: label for key, label in t1w.entities.items() if key != "desc"}


def _is_there(path: Path) -> bool:
    return path.is_file() and not is_annex_pointer(path)


def _uri(path: Path, settings: Settings) -> str:
    if path.is_relative_to(settings.output_dir):
        return f"bids::{path.relative_to(settings.output_dir)}"
    return link_to(path, settings)
