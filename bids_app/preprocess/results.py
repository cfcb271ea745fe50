"""The registrations that preprocessing made, found by the scores that it published."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app.inputs.names import natural_order, participant_of
from neurofoci.imaging.template import SPACE
from neurofoci.tables import read_json

_KINDS = {
    ("anat", "registration"): "T1w",
    ("anat", "coarse"): "coarse",
    ("func", "registration"): "bold",
    ("pet", "registration"): "pet",
    ("pair", "pairedGM"): "pairedGM",
    ("pair", "pairedT1w"): "pairedT1w",
}
_TITLES = {
    "T1w": "T1w",
    "coarse": "T1w, coarse warp",
    "bold": "BOLD",
    "pet": "PET",
    "pairedGM": "Two sessions, grey matter",
    "pairedT1w": "Two sessions, T1w",
}


@dataclass(frozen=True, eq=False)
class Registration:
    """`stem` is the path of the scan's files, without their endings; `kind` a key of `_TITLES`."""

    stem: Path
    kind: str
    metrics: dict[str, Any]

    @property
    def participant_id(self) -> str:
        return participant_of(self.stem.name)

    @property
    def title(self) -> str:
        overruled = ", accepted by the user" if self.metrics.get("overruled") else ""
        return _TITLES[self.kind] + overruled

    @property
    def margin(self) -> tuple[bool, float]:
        """Sorts the worst first: failures, then by how much of the way to a perfect score."""
        score, minimum = self.metrics["score"], self.metrics["minimum"]
        is_sound = self.metrics["passed"] and not self.metrics.get("overruled")
        return is_sound, (score - minimum) / (1 - minimum)

    def file(self, ending: str) -> Path:
        return Path(f"{self.stem}_{ending}")

    def on_template(self, ending: str) -> Path:
        return self.file(f"space-{SPACE}_{ending}")


def warped_t1w_name(participant_id: str) -> str:
    """The brain on the template, kept to draw on where another program has registered it."""
    return f"{participant_id}/{participant_id}_space-{SPACE}_desc-underlay_T1w.nii.gz"


def read_registrations(output_dir: Path, participant_id: str) -> list[Registration]:
    """Of one person, or of all with "sub-*"."""
    found = []
    for path in output_dir.glob(f"{participant_id}/**/sub-*_desc-*_metrics.json"):
        stem, _, ending = path.name.rpartition("_desc-")
        folder = path.parent.name.partition("-")[0]
        if kind := _KINDS.get((folder, ending.removesuffix("_metrics.json"))):
            found.append(Registration(path.with_name(stem), kind, read_json(path)))
    return sorted(found, key=lambda scan: (natural_order(str(scan.stem)), scan.kind))
