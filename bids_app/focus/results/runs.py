"""Published focus results, read back from the output folder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_app.focus.results import files
from bids_app.inputs.names import natural_order, participant_of
from bids_app.inputs.scan import Scan
from neurofoci.focus.files import (
    SavedRun,
    read_decomposition,
    read_person_verdict,
    read_run_verdict,
)
from neurofoci.focus.verdicts.records import RunVerdict, Status
from neurofoci.focus.verdicts.reviews import decomposition_id


@dataclass(frozen=True, eq=False)
class RunResult:
    """`stem` is the path of the run's files, without their endings."""

    stem: Path

    @cached_property
    def verdict(self) -> RunVerdict:
        return read_run_verdict(self.path(files.VERDICT))

    @cached_property
    def decomposition(self) -> dict[str, Any]:
        """The record of how the run was prepared and decomposed."""
        return read_decomposition(self.path(files.DECOMPOSITION))

    @property
    def participant_id(self) -> str:
        return participant_of(self.stem.name)

    @property
    def name(self) -> str:
        """The run's entities, without those of the space."""
        return self.stem.name.split("_space-")[0]

    @property
    def decomposition_id(self) -> str:
        """Tells this decomposition from any other, so that labels never go to the wrong one."""
        return decomposition_id(self.path(files.MIXING))

    def path(self, ending: str) -> Path:
        return Path(f"{self.stem}_{ending}")

    @property
    def mask_path(self) -> Path:
        return self.path(files.FOCUS_MASK)

    @property
    def saved(self) -> SavedRun:
        endings = files.FEATURES, files.MIXING, files.COMPONENTS, files.DECOMPOSITION, files.VERDICT
        metrics, mixing, components, decomposition, summary = (str(self.path(e)) for e in endings)
        peaks = str(self.path(files.PEAKS)) if self.path(files.PEAKS).exists() else None
        return SavedRun(self.name, metrics, mixing, components, decomposition, summary, peaks)

    def native_path(self, ending: str) -> Path:
        """Where the copy on the person's T1w is, if there is one."""
        return self.stem.with_name(f"{self.name}_space-T1w_{ending}")


def run_name(scan: Scan) -> str:
    """`RunResult.name` of a raw or a template-space run."""
    return Path(scan.stem(space=None, cohort=None, res=None)).name


def read_results(output_dir: Path, participant_id: str = "sub-*") -> list[RunResult]:
    """Every run of one person, or of all, whichever command analysed it."""
    paths = output_dir.glob(f"{participant_id}/**/func/sub-*_{files.VERDICT}")
    stems = sorted(
        (str(path).removesuffix(f"_{files.VERDICT}") for path in paths), key=natural_order
    )
    return [RunResult(Path(stem)) for stem in stems]


def by_participant(results: Iterable[RunResult]) -> dict[str, list[RunResult]]:
    runs = defaultdict(list)
    for result in results:
        runs[result.participant_id].append(result)
    return runs


def headline(output_dir: Path) -> tuple[list[tuple[Status, str]], Path | None]:
    """For a platform's summary: each person's status and sentence, and the mask to show."""
    paths = sorted(output_dir.glob(f"sub-*/sub-*_{files.POOLED}"))
    verdicts = {participant_of(path.name): read_person_verdict(path) for path in paths}
    lines = [(verdict.status, f"{name}: {verdict.summary}") for name, verdict in verdicts.items()]
    masks = [Path(str(path).replace(files.POOLED, files.pooled_mask())) for path in paths]
    return lines, next(iter(masks), None)
