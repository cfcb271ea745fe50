"""In the image that check-image.sh builds."""

import json
import os
import pwd
import shutil
import tempfile
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest

from neurofoci import __version__
from neurofoci.imaging.nifti import write_volume
from neurofoci.imaging.template import template_grid, template_on
from tests.platforms.annexed import annex, in_home
from tests.platforms.brainlife_task import BY_NAME, Task
from tests.platforms.running import CONTRAST, CONTROLS, IMAGE, REPOSITORY, STEM, needs, results, run

pytestmark = pytest.mark.skipif(not IMAGE, reason="needs the image: tests/platforms/check-image.sh")


class Confined:
    """Runs as `nobody`, who has no home, with no network and only /out and /tmp to write to."""

    def __init__(self, root):
        self.root, self.image = root, root / "image"
        self.data, self.out, self.scratch = root / "data", root / "out", root / "scratch"
        self._user = user = pwd.getpwnam("nobody")
        for folder in (self.data, self.out, self.scratch):
            folder.mkdir()
        for folder in (root, *root.iterdir()):
            os.chown(folder, user.pw_uid, user.pw_gid)
        # Without FUSE an ordinary user's every run would unpack the image, so it is done once.
        self._apptainer("build", "--sandbox", self.image, IMAGE)

    def _apptainer(self, *arguments, **options):
        user = [f"--reuid={self._user.pw_uid}", f"--regid={self._user.pw_gid}", "--clear-groups"]
        variables = {"HOME": self._user.pw_dir, "APPTAINER_DISABLE_CACHE": 1}
        command = ["setpriv", *user, "apptainer", "--quiet", *arguments]
        return run(*command, cwd=self.root, **variables, **options)

    def run(self, verb, *arguments, **options):
        confinement = ["--containall", "--no-home", "--pwd=/", "--net", "--network=none"]
        binds = [f"--workdir={self.scratch}", f"--bind={self.data}:/data:ro,{self.out}:/out"]
        return self._apptainer(verb, *confinement, *binds, self.image, *arguments, **options)

    def analyse(self, dataset, *arguments):
        name = dataset.parent.name
        shutil.copytree(dataset, self.data / name)
        text = self.run("run", f"/data/{name}", f"/out/{name}", *arguments)
        assert "warning" not in text.lower()
        return self.out / name


@pytest.fixture(scope="module")
def confined():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        yield Confined(Path(folder))


def test_the_confinement_is_real(confined):
    assert int(confined.run("exec", "id", "-u")) != 0
    assert confined.run("exec", "cat", "/proc/net/dev").count(":") == 1  # loopback alone
    for folder in ("/data", "/opt/neurofoci"):
        assert "Read-only" in confined.run("exec", "touch", f"{folder}/x", code=1)


def test_the_image_is_small_and_has_its_commands_on_the_path(confined, capsys):
    size_gb = int(run("du", "--summarize", "--bytes", confined.image).split()[0]) / 1e9
    with capsys.disabled():
        print(f"\n{size_gb:.2f} GB unpacked, {Path(IMAGE).stat().st_size / 1e9:.2f} GB as a SIF")
    assert size_gb <= 1.5
    for command in ("neurofoci", "neurofoci-tools"):
        assert confined.run("exec", command, "--version").strip() == f"neurofoci {__version__}"


def test_regions_finds_what_was_planted(confined, cohort):
    out = confined.analyse(cohort, "group", *CONTRAST)
    planted = nib.load(next(cohort.glob("derivatives/truth/group/*_mask.nii.gz"))).get_fdata()
    stable = nib.load(out / f"{STEM}_desc-stable_mask.nii.gz").get_fdata()
    assert (stable * planted).sum() > stable.sum() / 2


def test_focus_finds_what_was_planted(confined, runs):
    out = confined.analyse(runs, "participant")
    sides = [json.loads(p.read_text())["side"] for p in sorted(out.rglob("*-focus_metrics.json"))]
    assert sides == [pd.read_csv(runs / "participants.tsv", sep="\t")["side"][0], None]


def test_deviations_finds_what_was_planted(confined, clinic):
    out = confined.analyse(clinic, "group", *CONTROLS)
    summary = json.loads((out / "sub-001/sub-001_desc-findings_metrics.json").read_text())
    first = summary["findings"][0]
    assert (first["side"], first["lobe"], first["direction"]) == ("left", "temporal lobe", "lower")


def test_the_image_holds_the_licence_of_the_atlas(confined):
    licence = "neurofoci/imaging/data/NiChart-LICENSE"
    (path,) = confined.image.glob(f"opt/neurofoci/lib/python*/site-packages/{licence}")
    assert path.read_text() == (REPOSITORY / licence).read_text()


def test_a_raw_scan_is_registered(confined, tmp_path):
    grid = template_grid(3)
    (folder := tmp_path / "raw/sub-01/anat").mkdir(parents=True)
    write_volume(folder / "sub-01_T1w.nii.gz", 100 * template_on(grid, "t1"), grid)
    out = confined.analyse(tmp_path / "raw", "participant", "--modality", "T1w")
    assert list(out.glob("sub-01/anat/*space-MNI*_T1w.nii.gz"))


@pytest.fixture(scope="module")
def plain_regions(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    run("apptainer", "run", "--cleanenv", IMAGE, cohort, out, "group", *CONTRAST)
    return out


def test_brainlifes_main(cohort, plain_regions, tmp_path):
    (task := Task(tmp_path)).add_cohort(cohort)
    run(REPOSITORY / "main", cwd=task.save().parent, NEUROFOCI_IMAGE=IMAGE)
    assert results(task.folder / "output") | BY_NAME == results(plain_regions) | BY_NAME
    assert task.product()[-1]["type"] == "image/png"


@needs("git-annex", "datalad")
def test_datalad_containers_run_and_rerun(cohort, plain_regions, tmp_path):
    study, variables = tmp_path / "study", in_home(tmp_path)
    run("datalad", "create", study, **variables)
    call = "apptainer exec --cleanenv {img} {cmd}"
    files = ["--input", "raw", "--output", "out"]
    for command in (
        ["clone", "--dataset", ".", annex(cohort, tmp_path), "raw"],
        ["containers-add", "neurofoci", "--url", IMAGE, "--call-fmt", call],
        [
            "containers-run",
            "-n",
            "neurofoci",
            *files,
            "neurofoci raw out group " + " ".join(CONTRAST),
        ],
        ["rerun"],
    ):
        run("datalad", *command, cwd=study, **variables)
    assert results(study / "out") == results(plain_regions)
    assert not run("git", "status", "--porcelain", cwd=study, **variables)
