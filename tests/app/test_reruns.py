"""Running again into one output folder: nothing is lost, mixed or passed off as new."""

import json
import shlex
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from bids_app.cli.parser import parse_settings
from bids_app.cli.simulated_bids import write_cohorts
from bids_app.engine.derivative import describe_dataset, linked_datasets
from bids_app.engine.same_dataset import check_same_dataset, describe_source
from bids_app.focus.results.stale import stale_results
from bids_app.options.settings import Settings
from neurofoci.errors import UsageError
from neurofoci.simulate.cohort import simulate_cohort
from tests.commands import file_of, neurofoci, tool, validator_errors
from tests.trees import make_tree, write

NAME = "contrast-ADvsCN_mod-GM"
METRICS = f"group/{NAME}_metrics.json"
SUBSET = [f"{number:03}" for number in range(3, 15)]
REGIONS = ("group", "--modality", "GM", "--contrast", "AD:CN")


def simulate(root, seed=0):
    write_cohorts(root, [simulate_cohort({"AD": 8, "CN": 8}, voxel_mm=10, seed=seed)])
    return root


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = tmp_path_factory.mktemp("original")
    assert neurofoci(simulate(study / "bids"), study / "out", *REGIONS) == 0
    return study


@pytest.fixture
def study(original, tmp_path):
    """A copy of a dataset and its results, whose files have kept their times."""
    shutil.copytree(original, tmp_path / "study")
    return tmp_path / "study/bids", tmp_path / "study/out"


@pytest.mark.parametrize("change", [("--covariates", "none"), ("--participant-label", *SUBSET)])
def test_other_settings_or_people_move_the_result_aside_and_say_so(study, capsys, change):
    bids, out = study
    before = snapshot(out)
    assert neurofoci(bids, out, *REGIONS, *change, "--dry-run") == 0
    assert f"Would be computed again: {NAME}." in (text := capsys.readouterr().out)
    assert "superseded" in text and snapshot(out) == before
    assert neurofoci(bids, out, *REGIONS, *change) == 0
    (shelf,) = out.glob("superseded/*")
    assert f"earlier results of {NAME} were moved to {shelf}" in capsys.readouterr().err
    kept = snapshot(shelf)
    own = [name for name in before if name.match(f"group/{NAME}*")]
    assert len(own) > 10 and all(kept[name] == before[name] for name in own)
    assert (out / METRICS).read_bytes() != (shelf / METRICS).read_bytes()
    assert not validator_errors(out)


def test_a_run_is_moved_aside_without_its_series(patient, analysed, tmp_path):
    out = shutil.copytree(analysed, tmp_path / "out")
    before = file_of(out, "desc-ica_mixing.tsv").read_bytes()
    assert neurofoci(patient, out, "participant", "--random-seed", 1) == 0
    (shelf,) = out.glob("superseded/*")
    assert file_of(shelf, "desc-ica_mixing.tsv").read_bytes() == before
    assert file_of(shelf, "desc-ica_components.nii.gz") and file_of(
        out, "desc-denoised_bold.nii.gz"
    )
    assert not list(shelf.rglob("*_bold.nii.gz"))


def test_a_study_that_has_moved_is_reused_and_says_so(study, capsys):
    bids, out = study
    assert neurofoci(bids, out, *REGIONS, "--dry-run") == 0
    assert f"would be reused: {NAME}." in (text := capsys.readouterr().out)
    assert "superseded" not in text
    assert neurofoci(bids, out, *REGIONS) == 0
    assert f"Reused, since they are up to date: {NAME}." in capsys.readouterr().err
    assert not (out / "superseded").exists()
    assert linked_datasets(out) == {"raw": bids}
    moved = bids.parent.rename(bids.parent.with_name("moved"))
    assert linked_datasets(moved / "out") == {"raw": moved / "bids"}


@pytest.mark.parametrize("where", ["elsewhere", "same place", "other people"])
@pytest.mark.parametrize("dry", [(), ("--dry-run",)])
def test_another_dataset_is_refused(study, tmp_path, capsys, where, dry):
    bids, out = study
    assert neurofoci(bids, out, *REGIONS) == 0
    if where == "same place":  # as in a container, where each is mounted at /data
        shutil.rmtree(bids)
    other = simulate(bids if where == "same place" else tmp_path / "other", seed=1)
    if where == "same place":
        (other / "dataset_description.json").write_text(json.dumps({"Name": "Another study"}))
    if where == "other people":
        for path in sorted(other.rglob("sub-*"), reverse=True):
            path.rename(path.with_name(path.name.replace("sub-", "sub-B")))
        table = other / "participants.tsv"
        table.write_text(table.read_text().replace("sub-", "sub-B"))
    before = snapshot(out)
    assert neurofoci(other, out, *REGIONS, *dry) == 64
    assert "results of another dataset" in capsys.readouterr().err
    assert snapshot(out) == before


def test_a_dataset_that_has_moved_and_changed_its_people_is_the_same(study, tmp_path):
    bids, out = study
    new = simulate(tmp_path / "new", seed=1)
    for person in ("sub-001", "sub-016"):
        shutil.copytree(bids / person, new / person, dirs_exist_ok=True)
    assert neurofoci(new, out, *REGIONS) == 0


def test_a_dataset_whose_images_were_all_made_again_is_the_same(study):
    bids, out = study
    assert neurofoci(bids, out, *REGIONS) == 0
    shutil.rmtree(bids)
    assert neurofoci(simulate(bids, seed=1), out, *REGIONS) == 0
    assert len(list(out.glob(f"superseded/*/{METRICS}"))) == 1


def test_what_cannot_fit_in_memory_is_refused_before_any_work(patient, tmp_path, capsys):
    assert neurofoci(patient, tmp_path / "out", "participant", "--mem-mb", 100) == 64
    message = capsys.readouterr().err
    assert "_bold.nii.gz needs about" in message and not (tmp_path / "out").exists()
    enough = message.split("at least --mem-mb ")[1].split(",")[0]
    assert neurofoci(patient, tmp_path / "out", "participant", "--mem-mb", enough, "--dry-run") == 0


def test_regions_refuses_too_little_memory_and_gives_the_same_result_from_disk(
    tmp_path, capsys, monkeypatch
):
    write_cohorts(bids := tmp_path / "bids", [simulate_cohort({"AD": 8, "CN": 8}, voxel_mm=8)])
    study = ["group", "--modality", "GM", "--contrast", "AD:CN", "--nprocs", 1]
    assert neurofoci(bids, tmp_path / "out", *study, "--mem-mb", 256) == 64
    assert "images of 16 people needs about 350 MB" in capsys.readouterr().err
    assert neurofoci(bids, tmp_path / "held", *study) == 0
    monkeypatch.setattr("neurofoci.cohort.memory.full_memory_mb", lambda *shape: 10_000)
    assert neurofoci(bids, tmp_path / "on disk", *study, "--mem-mb", 350) == 0
    held, on_disk = sorted(tmp_path.glob("*/group/*_predictions.tsv"))
    assert held.read_text() == on_disk.read_text()


def copy_of_people(root, *people, listed=()):
    make_tree(root, *(f"{person}_T1w.nii.gz" for person in people))
    write(root / "participants.tsv", "\n".join(["participant_id", *listed]))
    return Settings(root, root.parent / "out", "participant")


def record(settings):
    source = describe_source(settings.bids_dir.rglob("*.nii.gz"), settings)
    write(settings.output_dir / "logs/job.json", {"source": source})
    describe_dataset(settings)


def test_people_whom_each_job_copies_to_its_own_disk_are_one_dataset(tmp_path):
    record(copy_of_people(tmp_path / "node1", "sub-01"))
    check_same_dataset(copy_of_people(tmp_path / "node2", "sub-02", listed=["sub-01", "sub-02"]))
    with pytest.raises(UsageError, match="another dataset"):
        check_same_dataset(alone := copy_of_people(tmp_path / "node3", "sub-03"))
    shutil.rmtree(tmp_path / "node1")
    check_same_dataset(alone)


def test_our_own_output_from_a_dataset_stands_for_that_dataset(tmp_path):
    raw = copy_of_people(tmp_path / "raw", "sub-01")
    record(raw)
    record(replace(raw, output_dir=tmp_path / "preprocessed"))
    write(tmp_path / "preprocessed/sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", "corrected")
    check_same_dataset(replace(raw, bids_dir=tmp_path / "preprocessed"))
    shutil.rmtree(tmp_path / "preprocessed/logs")
    with pytest.raises(UsageError, match="another dataset"):
        check_same_dataset(replace(raw, bids_dir=tmp_path / "preprocessed"))


def fmriprep_copy(root, *visits, seed):
    """In place of whatever was at that path."""
    shutil.rmtree(root, ignore_errors=True)
    for number, visit in enumerate(visits):
        write(root / visit / f"func/{visit.replace('/', '_')}_bold.nii.gz", f"{seed} {number}")
    description = {"Name": "fMRIPrep - fMRI PREProcessing workflow"}
    write(root / "dataset_description.json", description | {"GeneratedBy": [{"Name": "fMRIPrep"}]})


@pytest.mark.parametrize(
    ("visits", "options", "is_same"),
    [
        (["sub-a/ses-1", "sub-b/ses-1"], [], True),
        (["sub-a/ses-2"], [], True),
        (["sub-c/ses-1"], [], True),
        (["sub-c/ses-1", "sub-d/ses-1"], [], False),
        (["sub-a/ses-1"], [], False),
        (["sub-a/ses-1", "sub-b/ses-1"], ["--participant-label", "a"], False),
    ],
    ids=["made again", "next session", "next person", "others", "fewer", "narrowed"],
)
def test_new_images_at_the_same_path_are_never_mixed_with_the_old(
    tmp_path, visits, options, is_same
):
    arguments = [str(root := tmp_path / "data"), str(tmp_path / "out"), "participant"]
    fmriprep_copy(root, "sub-a/ses-1", "sub-b/ses-1", seed=0)
    record(parse_settings(arguments))
    fmriprep_copy(root, *visits, seed=1)
    with nullcontext() if is_same else pytest.raises(UsageError, match="another dataset"):
        check_same_dataset(parse_settings([*arguments, *options]))


def test_only_runs_that_the_command_was_asked_about_are_retired(analysed, tmp_path):
    out = shutil.copytree(analysed, tmp_path / "out")
    for path in list(out.glob("sub-01/func/*")):
        target = out / "sub-01/ses-1/func" / path.name.replace("sub-01", "sub-01_ses-1")
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)

    def n_stale(*options):
        return len(stale_results(parse_settings([str(tmp_path / "data"), str(out), *options])))

    (tmp_path / "data/sub-01/ses-2").mkdir(parents=True)
    assert (n_stale("participant"), n_stale("group", "--session-label", "2")) == (0, 0)
    assert n_stale("group") == 1
    (tmp_path / "data/sub-01/ses-1").mkdir()
    assert (n_stale("participant"), n_stale("participant", "--task-id", "other")) == (1, 0)


def test_a_printed_command_can_be_pasted(analysed, tmp_path, capsys):
    out = shutil.copytree(analysed, tmp_path / "My Study (v2); it's")
    assert tool("export", out, out / "for review") == 0
    words = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert words[:3] == ["neurofoci-tools", "relabel", str(out)] and Path(words[3]).is_file()
