"""Published assessments and norms, read back as records."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd

from bids_app.deviations import files
from bids_app.inputs.names import natural_order
from neurofoci.bids_files import read_entities
from neurofoci.deviations.assessing.verdict import Status, Verdict, title_of
from neurofoci.deviations.norms.summary import NormsSummary
from neurofoci.kinds import kind_named
from neurofoci.records import from_json
from neurofoci.tables import read_json

_IN_OUTPUT = "bids::"


@dataclass(frozen=True, kw_only=True)
class PublishedAssessment(Verdict):
    """The `Verdict` on one scan, with its files. An unusable image has no maps.

    Attributes
    ----------
    stem : the path of its files, without their endings.
    session : the label, if the scan has one.
    mask_path, statmap_path : the voxels of all `findings`, and the z map, in the template space.
        A finding is the cluster of the mask that holds its peak.
    t1w_mask_path, t1w_statmap_path : the same on the person's T1w, if they have one.
    t1w_path : that T1w, or a copy of it, within the output folder.
    """

    stem: Path
    session: str | None
    mask_path: Path | None
    statmap_path: Path | None
    t1w_mask_path: Path | None
    t1w_statmap_path: Path | None
    t1w_path: Path | None

    @property
    def title(self) -> str:
        """Such as "FDG PET" or "grey matter, ses-2"."""
        title = title_of(kind_named(self.modality), self.norms.tracer)
        return f"{title}, ses-{self.session}" if self.session else title

    def read_regions(self) -> pd.DataFrame:
        return _read_table(Path(f"{self.stem}_{files.REGIONS}"))


def read_assessments(output_dir: Path, participant_id: str) -> list[PublishedAssessment]:
    """One for each session, kind of map and tracer, in the order of their names."""
    paths = output_dir.glob(f"{participant_id}/**/sub-*_{files.METRICS}")
    stems = [str(path).removesuffix(f"_{files.METRICS}") for path in paths]
    return [read_assessment(output_dir, Path(stem)) for stem in sorted(stems, key=natural_order)]


def read_assessment(output_dir: Path, stem: Path) -> PublishedAssessment:
    path = Path(f"{stem}_{files.METRICS}")
    verdict = from_json(Verdict, read_json(path), path)
    t1w_statmap = _map(stem, files.STATMAP, on_t1w=True)
    return PublishedAssessment(
        **vars(verdict),
        stem=stem,
        session=read_entities(path.name).get("ses"),
        mask_path=_map(stem, files.MASK, on_t1w=False),
        statmap_path=_map(stem, files.STATMAP, on_t1w=False),
        t1w_mask_path=_map(stem, files.MASK, on_t1w=True),
        t1w_statmap_path=t1w_statmap,
        t1w_path=_t1w_under(t1w_statmap, output_dir, stem) if t1w_statmap else None,
    )


def _map(stem: Path, ending: str, on_t1w: bool) -> Path | None:
    paths = stem.parent.glob(files.in_space(stem.name, "*", ending))
    native = files.in_space(stem.name, files.T1W_SPACE, ending)
    return next((path for path in paths if (path.name == native) == on_t1w), None)


def _t1w_under(statmap: Path, output_dir: Path, stem: Path) -> Path | None:
    uri = read_json(Path(str(statmap).replace(".nii.gz", ".json")))["SpatialReference"]
    path = Path(files.in_space(stem, files.T1W_SPACE, files.UNDERLAY))
    if not path.exists() and uri.startswith(_IN_OUTPUT):
        path = output_dir / uri.removeprefix(_IN_OUTPUT)
    return path if path.exists() else None


@dataclass(frozen=True)
class CohortMetrics:
    """The content of group/controls-*_metrics.json.

    Attributes
    ----------
    norms_file : the name of the file that the people were assessed against.
    left_out : the reason for each person of the controls' group who is not in the norms.
    notes : how the table and the scans were read.
    """

    modality: str
    norms: NormsSummary
    norms_file: str
    n_controls: int
    direction: str
    alpha: float
    left_out: dict[str, str]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class PublishedCohort:
    """Everyone who was assessed against one set of norms at the group level."""

    stem: Path
    metrics: CohortMetrics
    people: pd.DataFrame

    def counts(self) -> pd.DataFrame:
        """Of scans: a row for each group, and a column for each status."""
        assessed = self.people.dropna(subset="status")
        counts = pd.crosstab(assessed["group"].fillna("no group"), assessed["status"])
        return counts.reindex(columns=list(get_args(Status)), fill_value=0)


def read_cohorts(output_dir: Path) -> list[PublishedCohort]:
    cohorts = []
    for path in sorted(output_dir.glob(f"group/controls-*_{files.GROUP_METRICS}")):
        stem = Path(str(path).removesuffix(f"_{files.GROUP_METRICS}"))
        metrics = from_json(CohortMetrics, read_json(path), path)
        cohorts.append(PublishedCohort(stem, metrics, _read_table(Path(f"{stem}_{files.PEOPLE}"))))
    return cohorts


def _read_table(path: Path) -> pd.DataFrame:
    texts = dict.fromkeys(["region", "group", "session_id"], str)
    return pd.read_csv(path, sep="\t", dtype=texts, na_values="n/a", keep_default_na=False)
