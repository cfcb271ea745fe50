"""The nodes of one contrast, within a workflow that it shares with others."""

import re
from collections.abc import Sequence
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison
from neurofoci.cohort.memory import full_memory_mb
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.template import BRAIN_MM3


class Experiment:
    """`nodes` are by the name of their step. A joint experiment has others as its `parts`."""

    def __init__(
        self,
        workflow: Workflow,
        comparison: Comparison,
        settings: Settings,
        parts: Sequence["Experiment"] = (),
    ) -> None:
        self.workflow, self.comparison, self.settings = workflow, comparison, settings
        self.name = comparison.stem.removeprefix("group/")
        self.parts = parts or [self]
        self.nodes: dict[str, Node] = {}
        self.mem_gb: float = sum(part.mem_gb for part in parts) or regions_gb(comparison, settings)

    def add(self, step: str, interface: Any, mem_gb: float = 0.5, /, **sources: str) -> None:
        """Add a node. Each keyword names one of its inputs, and the "step.output" that feeds it."""
        node = Node(interface, re.sub(r"\W", "_", f"{self.name}_{step}"), mem_gb=mem_gb)
        self.nodes[step] = node
        for name, source in sources.items():
            earlier, output = source.split(".")
            self.workflow.connect(self.nodes[earlier], output, node, name)

    def add_analysis(self, step: str, interface: Any, **sources: str) -> None:
        """Add a node that works on the matrix."""
        interface.inputs.trait_set(
            procedure=self.settings.regions.procedure,
            seed=self.settings.analysis.seed,
            mem_mb=self.settings.execution.mem_mb or 0,
        )
        sources |= {"in_file": "matrix.out_file"} | {
            name: f"matrix.{name}" for name in ("design_file", "model_file")
        }
        self.add(step, interface, self.mem_gb, **sources)


def regions_gb(comparison: Comparison, settings: Settings) -> float:
    needed_mb = full_memory_mb(*matrix_shape(comparison, settings))
    return min(needed_mb, settings.execution.mem_mb or needed_mb) / 1024


def matrix_shape(comparison: Comparison, settings: Settings) -> tuple[int, int]:
    """The people, and about how many voxels a whole brain has."""
    scan, voxel_mm3 = comparison.members[0].scan, settings.preprocessing.voxel_mm**3
    if scan.space:
        voxel_mm3 = read_header(scan.path).grid.voxel_volume_mm3
    return len(comparison.members), int(BRAIN_MM3 / voxel_mm3)
