import pytest

from bids_app.cli import tools
from bids_app.cli.main import main
from tests.platforms.running import CONTRAST


def _simulate(factory, *arguments):
    folder = factory.mktemp("simulated") / "my study"
    assert tools.main(["simulate", arguments[0], str(folder), *arguments[1:]]) == 0
    return folder


def _analyse(dataset, *arguments):
    assert main([str(dataset), str(dataset.parent / "local"), *arguments, "--nprocs", "1"]) == 0
    return dataset.parent / "local"


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    options = "--groups AD=12 CN=12 --voxel-mm 8 --deficit 0.5"
    return _simulate(tmp_path_factory, "regions", *options.split())


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """sub-01 has a focus and sub-02 has none."""
    options = "--patients 1 --controls 1 --voxel-mm 6"
    return _simulate(tmp_path_factory, "focus", *options.split())


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """sub-001 has low uptake in the left temporal lobe."""
    return _simulate(tmp_path_factory, "deviations", "--controls", "20", "--voxel-mm", "6")


@pytest.fixture(scope="session")
def local_regions(cohort):
    return _analyse(cohort, "group", *CONTRAST)


@pytest.fixture(scope="session")
def local_focus(runs):
    return _analyse(runs, "participant")
