"""Everything that the command line said, parsed once and passed down."""

import shlex
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from bids_app.options.deviations import DeviationsOptions
from bids_app.options.focus import FocusOptions
from bids_app.options.general import AnalysisOptions, ExecutionOptions, InputOptions, StudyOptions
from bids_app.options.preprocessing import PreprocessingOptions
from bids_app.options.regions import RegionsOptions
from neurofoci.errors import UsageError


@dataclass(frozen=True)
class Settings:
    bids_dir: Path
    output_dir: Path
    analysis_level: str
    inputs: InputOptions = field(default_factory=InputOptions)
    study: StudyOptions = field(default_factory=StudyOptions)
    analysis: AnalysisOptions = field(default_factory=AnalysisOptions)
    regions: RegionsOptions = field(default_factory=RegionsOptions)
    deviations: DeviationsOptions = field(default_factory=DeviationsOptions)
    focus: FocusOptions = field(default_factory=FocusOptions)
    preprocessing: PreprocessingOptions = field(default_factory=PreprocessingOptions)
    execution: ExecutionOptions = field(default_factory=ExecutionOptions)


OPTION_GROUPS: dict[str, Any] = {
    group.name: group.type for group in fields(Settings) if is_dataclass(group.type)
}


def dataset_roots(settings: Settings) -> dict[str, Path]:
    """Every input dataset by the name that its BIDS URIs use, bids_dir first."""
    roots = {"raw": settings.bids_dir}
    for name, root in settings.inputs.derivatives:
        if name in roots:
            named = shlex.quote(f"NAME={root}")
            raise UsageError(f"Two datasets are named {name}. Write --derivatives {named}.")
        roots[name] = root
    return roots
