import nibabel as nib
import numpy as np
import pytest

from neurofoci.errors import InputError, MissingInputError, NothingSelectedError, UsageError
from tests.trees import found, make_tree, plan_of, write

MNI = "space-MNI152NLin2009cAsym"
MOTION = "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z\n" + "0\t0\t0\t0\t0\t0\n" * 30
TWO_GROUPS = "participant_id\tgroup\nsub-1\tA\nsub-10\tB\n"


def cohort(root, *options, table=TWO_GROUPS):
    write(root / "participants.tsv", table)
    (comparison,) = plan_of(root, "group", "--contrast", "A:B", *options).comparisons
    return [member.scan.path.name for member in comparison.members]


def test_the_fmriprep_example_gives_one_series_a_run_with_its_own_files(real_data):
    plan = plan_of(real_data / "layouts" / "ds000001-fmriprep", "participant")
    assert len(plan.faults) == 4 * 3
    for scan in plan.faults:
        run = f"sub-{scan.entities['sub']}_task-balloonanalogrisktask_run-{scan.entities['run']}"
        assert scan.path.name == f"{run}_{MNI}_res-2_desc-preproc_bold.nii.gz"
        assert scan.mask.name == f"{run}_{MNI}_res-2_desc-brain_mask.nii.gz"
        assert scan.confounds.name == f"{run}_desc-confounds_timeseries.tsv"
        assert scan.t1w.path.name == f"{scan.participant_id}_desc-preproc_T1w.nii.gz"
        assert "from-MNI152NLin2009cAsym_to-T1w" in scan.to_t1w.name


@pytest.mark.parametrize(
    ("name", "modality", "count"),
    [("ds114", "bold", 100), ("pet002", "pet", 4), ("pet003", "pet", 1), ("pet004", "pet", 1)],
)
def test_the_raw_examples_pair_each_scan_with_its_sessions_t1w(real_data, name, modality, count):
    plan = plan_of(real_data / "layouts" / name, "participant", "--modality", modality)
    assert len(found(plan)) == count
    for scan in [*plan.scans, *plan.faults]:
        anatomy = scan.t1w and scan.t1w.path.parents[1]
        assert anatomy == (None if name == "pet004" else scan.path.parents[1])


def test_a_filter_for_no_known_kind_of_image_is_refused_rather_than_ignored(tmp_path):
    make_tree(root := tmp_path / "bids", f"sub-01_task-rest_{MNI}_desc-preproc_bold.nii")
    filters = write(tmp_path / "filters.json", {"fmap": {"run": "1"}, "T2w": {}})
    assert found(plan_of(root, "participant", "--bids-filter-file", filters))
    write(filters, {"func": {"run": "2"}})
    with pytest.raises(InputError, match="func is no kind of image"):
        plan_of(root, "participant", "--bids-filter-file", filters)


def test_sessions_share_one_anatomy_and_keep_their_own_outputs(tmp_path):
    runs = [f"sub-01_ses-{ses}_task-rest_{MNI}_desc-preproc_bold.nii" for ses in "ab"]
    make_tree(tmp_path, *runs, "sub-01_desc-preproc_T1w.nii")
    scans = plan_of(tmp_path, "participant").scans
    assert [scan.t1w.path.name for scan in scans] == ["sub-01_desc-preproc_T1w.nii"] * 2
    assert scans[1].stem() == f"sub-01/ses-b/func/sub-01_ses-b_task-rest_{MNI}"


def test_the_folders_above_a_dataset_mean_nothing(tmp_path):
    root = make_tree(tmp_path / "sub-9/ses-x/pet/raw", "sub-01_T1w.nii", "sub-01_pet.nii")
    (scan,) = plan_of(root, "participant", "--modality", "pet").scans
    assert (scan.stem(), scan.t1w.path.name) == ("sub-01/pet/sub-01", "sub-01_T1w.nii")


def test_phase_images_and_echoes_are_not_runs(tmp_path):
    names = [f"sub-01_task-a_echo-{e}_part-{p}_bold.nii" for e in "21" for p in ("mag", "phase")]
    (fault,) = plan_of(make_tree(tmp_path, *names), "participant").faults.values()
    assert "EchoTime is not given" in str(fault)
    for echo in (1, 2):
        write(tmp_path / f"task-a_echo-{echo}_bold.json", {"EchoTime": 0.015 * echo})
    (scan,) = plan_of(tmp_path, "participant").scans
    assert [echo.path.name for echo in scan.echoes] == [names[2], names[0]]
    assert scan.stem() == "sub-01/func/sub-01_task-a_part-mag"


def test_each_preprocessed_run_gets_its_own_confounds(tmp_path):
    for run in "12":
        stem = f"sub-01_task-a_run-{run}"
        make_tree(tmp_path, *(f"{stem}_echo-{e}_{MNI}_desc-preproc_bold.nii" for e in "13"))
        write(tmp_path / f"sub-01/func/{stem}_desc-confounds_regressors.tsv", MOTION)
    scans = plan_of(tmp_path, "participant").scans
    assert [scan.confounds.name[14:19] for scan in scans] == ["run-1", "run-2"]


def test_one_space_and_resolution_is_taken_unless_told(tmp_path):
    variants = ["space-T1w", f"{MNI}_res-1", f"{MNI}_res-2", "space-MNI152NLin6Asym"]
    names = [f"sub-01_task-a_{variant}_desc-preproc_bold.nii" for variant in variants]
    make_tree(tmp_path, *names)
    assert found(plan_of(tmp_path, "participant")) == [names[2]]
    assert found(plan_of(tmp_path, "participant", "--space", "mni152nlin6asym")) == [names[3]]
    with pytest.raises(NothingSelectedError, match="MNI152NLin2009cAsym, MNI152NLin6Asym"):
        plan_of(tmp_path, "participant", "--space", "T1w")


def test_derivatives_are_reused_and_only_the_other_runs_are_raw(tmp_path):
    raw = make_tree(tmp_path / "raw", *(f"sub-01_task-a_run-0{run}_bold.nii" for run in "12"))
    done = make_tree(tmp_path / "prep", f"sub-01_task-a_run-1_{MNI}_desc-preproc_bold.nii")
    scans = plan_of(raw, "participant", "-d", f"fmriprep={done}").scans
    assert [(scan.uri.split(":")[1], bool(scan.space)) for scan in scans] == [
        ("fmriprep", True),
        ("raw", False),
    ]


def test_labels_and_filters_select_and_say_when_they_select_nothing(tmp_path):
    names = ["sub-1_task-a_bold.nii", "sub-1_task-b_acq-x_bold.nii", "sub-10_task-a_bold.nii"]
    root = make_tree(tmp_path / "bids", *names)
    filters = write(tmp_path / "filters.json", {"bold": {"acquisition": None}})
    assert found(plan_of(root, "participant", "--participant_label", "sub-1")) == names[:2]
    assert found(plan_of(root, "participant", "-t", "b")) == [names[1]]
    assert set(found(plan_of(root, "participant", "--bids-filter-file", filters))) == {*names[::2]}
    with pytest.raises(NothingSelectedError, match=r"no participant 2\. It has 1, 10"):
        plan_of(root, "participant", "--participant-label", "2")
    with pytest.raises(NothingSelectedError):
        plan_of(root, "participant", "--session-label", "x")
    with pytest.raises(MissingInputError, match="It has bold"):
        plan_of(root, "participant", "--modality", "pet")


def test_sidecars_are_inherited_and_stray_or_unused_files_stop_nothing(tmp_path):
    make_tree(tmp_path, "sub-01_task-a_run-1_bold.nii", "sub-01_task-a_run-2_bold.nii")
    write(tmp_path / "task-a_bold.json", {"RepetitionTime": 1.5})
    write(tmp_path / "sub-01/func/sub-01_task-a_run-2_bold.json", {"RepetitionTime": 3})
    write(tmp_path / "task-b_bold.json", "not JSON")
    for name in ("._sub-01_task-a_run-1_bold.json", "._sub-01_task-a_run-3_bold.nii"):
        (tmp_path / "sub-01/func" / name).write_bytes(b"\0\5\x16\7\xff")
    assert [scan.tr_s for scan in plan_of(tmp_path, "participant").scans] == [1.5, 3]


def test_numbers_and_flags_in_quotes_are_read_as_such(tmp_path):
    make_tree(tmp_path, "sub-01_task-a_bold.nii")
    typed = {"RepetitionTime": "2", "EchoTime": "0,03", "SliceTimingCorrected": "False"}
    write(tmp_path / "task-a_bold.json", typed)
    (scan,) = plan_of(tmp_path, "participant").scans
    assert [scan.metadata[key] for key in typed] == [2, 0.03, False]


def test_odd_names_are_taken_only_on_request(tmp_path):
    make_tree(tmp_path, "sub-01_task-resting-state_bold.nii")
    with pytest.raises(MissingInputError, match="--skip-bids-validation"):
        plan_of(tmp_path, "participant")
    assert len(plan_of(tmp_path, "participant", "--skip-bids-validation").scans) == 1


def test_every_scan_is_checked_and_each_fault_is_named(tmp_path):
    names = [f"sub-01_task-a_run-{run}_bold.nii" for run in "1234"]
    make_tree(make_tree(tmp_path, *names), names[1], n_volumes=3)
    write(tmp_path / "sub-01/func/sub-01_task-a_run-3_bold.json", {"RepetitionTime": 2000})
    nib.Nifti1Image(np.ones((2, 2, 2, 30)), None).to_filename(tmp_path / "sub-01/func" / names[3])
    plan = plan_of(tmp_path, "participant")
    assert [scan.path.name for scan in plan.scans] == names[:1]
    causes = ["only 3 volumes", "2000", "left and right are unknown"]
    for fault, name, cause in zip(plan.faults.values(), names[1:], causes, strict=True):
        assert name in str(fault)
        assert cause in str(fault)


@pytest.mark.parametrize(
    ("first", "later", "table"),
    [
        ("2", "10", None),
        ("pre", "post", None),
        ("test", "retest", None),
        ("b", "a", "session_id\nses-b\nses-a\n"),
        ("b", "a", "session_id\tacq_time\nses-a\t2021-01-01\nses-b\t2020-06-01T10:00:00\n"),
        ("b", "a", "session_id,acq_time\nses-a,02.01.2021\nses-b,28.06.2020\n"),
        ("b", "a", "session_id,acq_time\nses-a,3 Apr 2021\nses-b,4 March 2021\n"),
        ("b", "a", "session_id,acq_time\nses-a,2021/04/03\nses-b,2021/03/04\n"),
    ],
)
def test_a_cohort_takes_the_first_run_of_the_first_session(tmp_path, first, later, table):
    names = [f"sub-1_ses-{ses}_run-{run}_T1w.nii" for ses in (first, later) for run in (2, 10)]
    make_tree(tmp_path, *names, f"sub-10_ses-{later}_T1w.nii")
    if table:
        write(tmp_path / "sub-1/sub-1_sessions.tsv", table)
    assert cohort(tmp_path)[0] == names[0]
    assert cohort(tmp_path, "--session-label", later)[0] == names[2]


def test_scans_of_two_kinds_stop_with_the_option_that_settles_it(tmp_path):
    make_tree(tmp_path, *(f"sub-{s}_acq-{acq}_T1w.nii" for s in (1, 10) for acq in "ab"))
    with pytest.raises(UsageError, match=r"acq-a, acq-b.*--bids-filter-file"):
        cohort(tmp_path)
    filters = write(tmp_path / "filters.json", {"t1w": {"acquisition": "b"}})
    assert cohort(tmp_path, "--bids-filter-file", filters)[1] == "sub-10_acq-b_T1w.nii"


def test_tracers_are_never_mixed(tmp_path):
    make_tree(tmp_path, f"sub-1_trc-18FFDG_{MNI}_pet.nii", f"sub-10_{MNI}_pet.nii")
    write(tmp_path / f"sub-10/pet/sub-10_{MNI}_pet.json", {"TracerName": "Fluorodeoxyglucose"})
    fdg = cohort(tmp_path)
    make_tree(tmp_path, f"sub-1_trc-PIB_{MNI}_pet.nii")
    with pytest.raises(UsageError, match=r"FDG, PIB.*--tracer-label"):
        cohort(tmp_path)
    assert cohort(tmp_path, "--tracer-label", "fdg") == fdg
    assert len(fdg) == 2


@pytest.mark.parametrize(
    "pattern",
    [
        "{0}/mri/mwp1{0}_T1w.nii",
        "{0}/anat/mwc1{0}_T1w.nii",
        "mri/mwp1{0}_T1w.nii",
        "struc/{0}_T1w_struc_GM_to_template_GM_mod.nii.gz",
    ],
)
def test_vbm_maps_are_matched_to_people_and_win_over_raw_scans(tmp_path, pattern):
    names = [pattern.format(person) for person in ("sub-1", "sub-10")]
    make_tree(tmp_path, *names, "sub-1_T1w.nii", "sub-10_T1w.nii")
    assert cohort(tmp_path, "--modality", "GM") == [name.split("/")[-1] for name in names]


def test_other_names_come_from_a_pattern_or_a_column(tmp_path):
    make_tree(tmp_path, "maps/s1_gm.nii", "maps/s10_gm.nii", "sub-1_T1w.nii")
    expected, gm = ["s1_gm.nii", "s10_gm.nii"], ["--modality", "GM"]
    assert cohort(tmp_path, *gm, "--image-pattern", "maps/*{subject}*.nii") == expected
    table = "participant_id,group,file\nsub-10,B,maps/s10_gm.nii\nsub-1,A,maps\\s1_gm.nii\n"
    assert cohort(tmp_path, *gm, "--image-column", "file", table=table) == expected
    with pytest.raises(MissingInputError, match=r"mri/.*gives no image"):
        cohort(tmp_path, *gm, "--image-pattern", "mri/{subject}.nii")
    with pytest.raises(InputError, match="several people"):
        cohort(tmp_path, *gm, "--image-column", "file", table=table.replace("s10", "s1"))


def test_what_our_own_quality_control_rejected_is_not_reused(tmp_path):
    names = [f"sub-{n}_{MNI}_label-GM_probseg.nii" for n in (1, 10)]
    make_tree(tmp_path, *names, f"sub-1_task-a_{MNI}_desc-preproc_bold.nii")
    for stem in ("anat/sub-1", "func/sub-1_task-a"):
        metrics = {"passed": False, "fault": "scored 0.3"}
        write(tmp_path / f"sub-1/{stem}_desc-registration_metrics.json", metrics)
    assert cohort(tmp_path) == names[1:]
    (fault,) = plan_of(tmp_path, "participant").faults.values()
    assert "failed quality control: it scored 0.3" in str(fault)
