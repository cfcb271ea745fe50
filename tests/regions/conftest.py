import numpy as np
import pytest

from benchmarks.common import planted


@pytest.fixture(scope="session")
def everyone(real_data):
    """The 178 real maps at 6 mm, shuffled."""
    return planted.draw(planted.read_ixi(real_data, 3), 178, np.random.default_rng(1))


@pytest.fixture
def sixty(everyone):
    return everyone.take(np.arange(60))
