import pytest

from bids_app.cli.simulated_bids import write_cohorts
from neurofoci.simulate.clinic import simulate_clinic
from tests.commands import neurofoci


@pytest.fixture(scope="session")
def clinic():
    """Simulated FDG-PET of three patients and 20 controls."""
    return simulate_clinic("pet", 20, voxel_mm=6)


@pytest.fixture(scope="session")
def dataset(clinic, tmp_path_factory):
    root = tmp_path_factory.mktemp("clinic") / "bids"
    write_cohorts(root, [clinic])
    return root


@pytest.fixture(scope="session")
def assessed(dataset):
    """The output of the group level. Copy it before changing it."""
    out = dataset.with_name("out")
    assert neurofoci(dataset, out, "group", "--controls", "CN") == 0
    return out
