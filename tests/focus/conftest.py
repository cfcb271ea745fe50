import pytest

from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario


@pytest.fixture(scope="session")
def left_focus():
    """A small run with a strong focus on the left. Copy its series before changing it."""
    focus = PlantedFocus(centre_mm=(-48, -24, 10), radius_mm=13, amplitude_percent=4)
    return simulate_run(7, Scenario(focus, n_volumes=130, voxel_mm=7))
