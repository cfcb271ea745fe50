import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.platforms.running import REPOSITORY


def test_the_lock_file_meets_every_dependency():
    lock = (REPOSITORY / "requirements.lock").read_text()
    locked = dict(re.findall(r"^([\w.-]+)==(\S+) \\\n +--hash=", lock, re.MULTILINE))
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        version = locked.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted}: run singularity/lock.sh"


def test_the_licence_of_the_atlas_is_in_the_package_and_in_the_manual():
    name = "neurofoci/imaging/data/NiChart-LICENSE"
    terms = (REPOSITORY / name).read_text()
    assert terms.startswith("All or portions of this licensed product") and "PART B" in terms
    assert terms in (REPOSITORY / "docs/atlas-licence.md").read_text()
    assert f'"{name}"' in (REPOSITORY / "pyproject.toml").read_text()
