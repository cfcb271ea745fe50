"""The names in the manual of 0.2.0 stay where they were. tests/test_docs.py runs its examples."""

from importlib import import_module

import pytest

DOCUMENTED = {
    "neurofoci.errors": "InputError",
    "neurofoci.regions.estimators": "CovariateRemover RegionsClassifier StabilitySelector",
    "nipype_interfaces.regions_cohort": "ReadImages BuildMatrix JoinMatrices",
    "nipype_interfaces.regions": "Residualise StabilitySelection CrossValidate PermuteLabels "
    "FitClassifier",
    "nipype_interfaces.regions_results": "GatherPermutations TabulateClusters TabulateValues "
    "SummariseRegions",
    "nipype_interfaces.focus_components": "ClassifyComponents",
}


@pytest.mark.parametrize("module", DOCUMENTED)
def test_a_module_has_its_documented_names(module):
    assert set(DOCUMENTED[module].split()) <= set(vars(import_module(module)))
