import os
import shlex
import sys
from pathlib import Path

import pytest


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    script = Path(__file__).with_name("stand_in.py")
    (tmp_path / "bin").mkdir()
    for name in ("melodic", "fix"):
        program = tmp_path / "bin" / name
        program.write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script), name])} "$@"'
        )
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in [
        "fast",
        "flirt",
        "convert_xfm",
        "fslmaths",
        "fslstats",
        "smoothest",
        "fsl-cluster",
        "cluster",
    ]:
        (tmp_path / "bin" / name).touch(0o755)
    monkeypatch.setenv("FSLDIR", str(tmp_path))
