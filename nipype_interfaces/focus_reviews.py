"""The step of focus that brings a reader's earlier verdicts into a new analysis."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.focus.verdicts.reviews import read_reviews, read_time_courses, recall
from neurofoci.tables import read_own_table
from nipype_interfaces.base import Step, StepInputSpec


class _RecallInputSpec(StepInputSpec):
    features_file = File(exists=True, mandatory=True, desc="from MeasureComponents")
    mixing_file = File(exists=True, mandatory=True, desc="from MeasureComponents")
    decomposition_file = File(exists=True, mandatory=True, desc="from MeasureComponents")
    run_name = traits.Str(usedefault=True)
    label_files = traits.List(  # not hashed, since a new verdict needs no new ICA
        traits.Str, usedefault=True, nohash=True, desc="desc-reader_labels of any runs"
    )


class _RecallOutputSpec(TraitedSpec):
    overrides = traits.Dict(traits.Int, traits.Str)
    confirmations = traits.Dict(traits.Int, traits.Str)


class RecallVerdicts(Step):
    """The stored verdicts that hold for these components, for `ClassifyComponents`."""

    label = "classifying components"
    input_spec = _RecallInputSpec
    output_spec = _RecallOutputSpec
    _always_run = True

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        reviews = [review for path in inputs.label_files for review in read_reviews(Path(path))]
        present = read_time_courses(inputs.run_name, inputs.mixing_file, inputs.decomposition_file)
        peaks = read_own_table(inputs.features_file).set_index("component")["peak_value"]
        return dict(vars(recall(present, peaks, reviews).verdicts))
