"""Running commands as a user would, and comparing what they leave."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
CONTRAST = ("--modality", "GM", "--contrast", "AD:CN")
CONTROLS = ("--modality", "pet", "--controls", "CN")
STEM = "group/contrast-ADvsCN_mod-GM"
IMAGE = os.environ.get("NEUROFOCI_IMAGE")
PATH = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name, path=PATH)]
    return pytest.mark.skipif(bool(absent), reason=f"not installed: {', '.join(absent)}")


def start(*command, cwd=None, **variables):
    # Apptainer would ask for all of root's capabilities, which a sandboxed root does not have.
    variables = {"PATH": PATH, "APPTAINER_NO_PRIVS": 1} | variables
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, code=0):
    """What the process printed, once it has ended with this exit code."""
    text, _ = process.communicate()
    assert process.returncode == code, text
    return text


def run(*command, code=0, **options):
    return finish(start(*command, **options), code)


def contents(folder, pattern="**/*"):
    """A digest of each file, hidden ones too. Logs depend on the time, so only names count."""
    return {
        str(path.relative_to(folder)): None if path.parent.name == "logs" else digest(path)
        for path in folder.glob(pattern)
        if path.is_file()
    }


def digest(path):
    if path.name == "dataset_description.json":  # its relative links depend on where it lies
        return json.loads(path.read_text()) | {"NeurofociRelativeLinks": None}
    data = path.read_bytes()  # equal data can be compressed to different bytes
    return hashlib.sha256(gzip.decompress(data) if path.suffix == ".gz" else data).hexdigest()


def results(folder):
    """The maps, tables and metrics, which say nothing of where the data lie or how they ran."""
    found = contents(folder, "group/*") | contents(folder, "sub-*/*/*")
    assert found
    return found
