import os
from pathlib import Path

import pytest
from hypothesis import settings

from bids_app.cli.main import limit_library_threads

limit_library_threads()  # before NumPy loads: parallel tests would fight over the cores
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEUROFOCI_DATA", default))
    if not folder.is_dir():
        pytest.skip("real data not found; set NEUROFOCI_DATA")
    return folder


@pytest.fixture(scope="session")
def patient(tmp_path_factory):
    """A dataset of one small simulated run with a strong focus on the left."""
    from bids_app.cli.simulated_bids import write_runs
    from neurofoci.simulate.scenario import PlantedFocus, Scenario

    root = tmp_path_factory.mktemp("patient") / "étude 1, fMRI"
    focus = PlantedFocus(centre_mm=(-48, -24, 10), radius_mm=13, amplitude_percent=5)
    write_runs(root, {7: Scenario(focus, n_volumes=160, voxel_mm=6)})
    return root


@pytest.fixture(scope="session")
def analysed(patient, tmp_path_factory):
    """The output of the group level for `patient`. Copy it before changing it."""
    from tests.commands import neurofoci

    out = tmp_path_factory.mktemp("analysed") / "résultats 1"
    assert neurofoci(patient, out, "group", "--truth", patient / "derivatives" / "truth") == 0
    return out


@pytest.fixture(scope="session")
def everyone(real_data):
    """The 178 real maps at 6 mm, shuffled."""
    import numpy as np

    from benchmarks.common import planted

    return planted.draw(planted.read_ixi(real_data, 3), 178, np.random.default_rng(1))


@pytest.fixture
def sixty(everyone):
    return everyone.take(list(range(60)))
