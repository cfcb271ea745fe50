"""What each release stored: small samples from make_sample.sh, and larger ones in the real data."""

import shutil
from pathlib import Path

import pytest

_LARGER = {"0.1.0": "release-b3606aa", "0.2.0": "release-92f4c3a"}


@pytest.fixture(params=[*_LARGER, *_LARGER.values()])
def stored(request, tmp_path):
    """A copy, with the folders regions, newcomers, focus and runs, the scores and site.json."""
    folder = tmp_path / "stored"
    if request.param not in _LARGER:
        return shutil.copytree(request.getfixturevalue("real_data") / request.param, folder)
    for archive in Path(__file__).parent.glob(f"stored/{request.param}-*.tar.xz"):
        shutil.unpack_archive(archive, folder, filter="data")
    return folder
