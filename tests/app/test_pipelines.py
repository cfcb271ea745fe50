"""The layouts of other programs, and the choice among several versions of a scan."""

import gzip

import nibabel as nib
import numpy as np
import pytest

from neurofoci.cohort.acquisition.steps import is_modulated, needs_head_size, smoothing_mm, units_of
from neurofoci.errors import InputError, MissingInputError, NothingSelectedError, UsageError
from tests.trees import found, make_tree, plan_of, write

MNI = "space-MNI152NLin2009cAsym"
IDS = [f"sub-{n:02}" for n in range(1, 21)]
PATIENTS, CONTROLS = IDS[:10], IDS[10:]
TABLE = "participant_id\tgroup\n" + "".join(
    f"{person}\t{'AD' if person in PATIENTS else 'CN'}\n" for person in IDS
)
REPORT = """<S><help><software><version_cat>CAT version</version_cat></software>
<subjectmeasures><vol_TIV>total intracranial volume</vol_TIV></subjectmeasures></help>
<software><version_cat>{version}</version_cat></software>
<subjectratings><vol_TIV>3.2</vol_TIV></subjectratings>
<subjectmeasures><vol_abs_CGW>[1 2 3]</vol_abs_CGW><vol_TIV>{tiv}</vol_TIV></subjectmeasures></S>"""
CAPS = "subjects/{0}/ses-M000/"
SEGMENTED = "/{0}_ses-M000_T1w_segm-graymatter_space-Ixi549Space_modulated-%s_probability.nii.gz"
PET_VOLUME = CAPS + "pet/preprocessing/group-A/{0}_ses-M000_trc-18FFDG_pet_space-%s_pet.nii.gz"


def make(root, *patterns, people=IDS):
    make_tree(root, *(pattern.format(person) for pattern in patterns for person in people))
    return root


def compare(root, *options, table=TABLE):
    write(root / "participants.tsv", table)
    (comparison,) = plan_of(root, "group", "--contrast", "AD:CN", *options).comparisons
    return comparison


def names(comparison):
    return [member.scan.path.name for member in comparison.members]


def expected(pattern, people=IDS):
    return [pattern.format(person).split("/")[-1] for person in people]


@pytest.mark.parametrize("where", ["bids_dir", "derivatives"])
@pytest.mark.parametrize(
    "pattern",
    [
        "{0}/ses-1/anat/mwp1r{0}_ses-1_T1w.nii",
        "{0}/ses-1/anat/mri/mwmwp1r{0}_ses-1_T1w.nii",
        "{0}/mri/m0wp1{0}_T1w.nii.gz",
        "batch 2/mri/mwp1{0}.nii",
        "{0}/mri/mwp1T1.nii",
        "spm/smwc1{0}_T1w.nii",
        "struc/{0}_struc_GM_to_template_GM_mod.nii.gz",
        CAPS + "t1/spm/dartel/group-A" + SEGMENTED % "on",
    ],
)
def test_other_programs_maps_are_used_without_an_option(tmp_path, where, pattern):
    raw = make(tmp_path / "raw", "{0}_T1w.nii")
    maps = make(
        raw if where == "bids_dir" else tmp_path / "vbm", pattern, "superseded/1/" + pattern
    )
    comparison = compare(raw, *(["-d", maps] if where == "derivatives" else []))
    assert [member.scan.path for member in comparison.members] == [
        maps / pattern.format(person) for person in IDS
    ]
    assert comparison.modality == "GM" and all(map(is_modulated, comparison.scans))


def test_maps_without_bids_labels_are_matched_to_the_table(tmp_path):
    make_tree(tmp_path, *(f"mri/mwp1{n:03}_T1.nii" for n in range(1, 21)), "mri/mwp2001_T1.nii")
    comparison = compare(tmp_path, table=TABLE.replace("sub-0", "").replace("sub-", ""))
    assert names(comparison) == [f"mwp1{n:03}_T1.nii" for n in range(1, 21)]
    assert "1 for sub-001" in " ".join(comparison.notes)


def test_a_pattern_finds_labels_whose_zeros_the_table_lost_and_skips_superseded(tmp_path):
    make(tmp_path, "maps/{0}_gm.nii", "superseded/1/maps/{0}_gm.nii")
    options = ["--modality", "GM", "--image-pattern", "**/{participant_id}_gm.nii"]
    comparison = compare(tmp_path, *options, table=TABLE.replace("sub-0", ""))
    assert names(comparison) == expected("{0}_gm.nii") and not comparison.excluded


def test_a_mix_of_pipelines_is_analysed_unless_it_follows_the_groups(tmp_path):
    cross, long = "{0}/mri/mwp1{0}_T1w.nii", "{0}/mri/mwp1r{0}_T1w.nii"
    mixed = compare(make(make(tmp_path / "a", cross, people=IDS[::2]), long, people=IDS[1::2]))
    assert len(mixed.members) == 20 and mixed.scanner_fields == ("prefix-",)
    root = make(make(tmp_path / "b", cross, people=CONTROLS), long, people=PATIENTS)
    with pytest.raises(InputError, match=r"AD has prefix-mwp1r \(10\); CN has prefix-mwp1 \(10\)"):
        compare(root)
    assert names(compare(make(root, cross, people=PATIENTS))) == expected(cross)


def test_a_change_takes_cat12s_longitudinal_maps(tmp_path):
    prefixes = ["mwp1", "mwp1r", "mwmwp1r", "s6mwmwp1r", "wp1", "mwp1avg_", "p1r"]
    make(tmp_path, *(f"mri/{p}{{0}}_ses-{s}_T1w.nii" for p in prefixes for s in "ab"))
    assert names(compare(tmp_path)) == expected("mwp1{0}_ses-a_T1w.nii")
    assert names(compare(tmp_path, "--change", "a", "b")) == expected("mwmwp1r{0}_ses-a_T1w.nii")
    filters = write(tmp_path / "filter.json", {"gm": {"prefix": "mwp1r", "session": "b"}})
    chosen = compare(tmp_path, "--bids-filter-file", filters)
    assert names(chosen) == expected("mwp1r{0}_ses-b_T1w.nii")


@pytest.mark.parametrize(("maps", "reports"), [("mri", "report"), ("{0}/anat", "{0}/anat")])
def test_cat12s_reports_give_the_head_size(tmp_path, maps, reports):
    make(tmp_path, maps + "/mwp1r{0}_T1w.nii")
    paths = [tmp_path / (reports + "/cat_r{0}_T1w.xml").format(person) for person in IDS]
    for row, path in enumerate(paths):
        write(path, REPORT.format(tiv=1400.5 + row, version="12.9"))
    assert list(compare(tmp_path).covariates["head size"]) == [1400.5 + row for row in range(20)]
    assert compare(tmp_path, "--covariates", "none").not_removed == ("head size",)
    paths[3].unlink()
    with pytest.raises(InputError, match="not for sub-04"):
        compare(tmp_path)
    assert compare(tmp_path, "--drop-incomplete").excluded == {"sub-04": "no value for head size"}
    for path in paths[:10]:
        write(path, REPORT.format(tiv=1400, version="12.7"))
    with pytest.raises(InputError, match=r"AD has CAT12 12\.7"):
        compare(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "options", "width"),
    [
        ("mri/s6mwp1{0}_T1w.nii", [], "6 mm"),
        ("mri/smwp1{0}_T1w.nii", [], "an unstated width"),
        (CAPS + "t1/spm/dartel/group-A" + SEGMENTED % "on_fwhm-8mm", [], "8 mm"),
        (f"{{0}}_{MNI}_desc-smooth5mm_pet.nii", [], "5 mm"),
        (
            "x/s10w{0}.nii",
            ["--modality", "pet", "--image-pattern", "x/*{participant_id}*"],
            "10 mm",
        ),
        ("x/{0}_fwhm7.nii", ["--modality", "FA", "--image-pattern", "x/{participant_id}*"], "7 mm"),
    ],
)
def test_earlier_smoothing_is_told(tmp_path, pattern, options, width):
    assert f"already smoothed, by {width}." in compare(make(tmp_path, pattern), *options).notes[-1]


def test_spms_header_gives_the_smoothing_that_a_name_hides(tmp_path):
    make(tmp_path, "mri/mwp1{0}.nii")
    assert not compare(tmp_path).notes
    for person in PATIENTS:
        image = nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))
        image.header["descrip"] = b"Warped - conv(6,6,6) - conv(8,8,8)"
        image.to_filename(tmp_path / f"mri/mwp1{person}.nii")
    with pytest.raises(InputError, match=r"SmoothingFWHM.*AD has 10 \(10\)"):
        compare(tmp_path)


def test_clinicas_versions_are_chosen_alike_for_everyone(tmp_path):
    segmented, dartel = CAPS + "t1/spm/segmentation/normalized_space", CAPS + "t1/spm/dartel/group-"
    versions = ["Ixi549Space", "T1w", "Ixi549Space_suvr-pons", "Ixi549Space_suvr-pons_mask-brain"]
    linear = CAPS + "t1_linear/{0}_ses-M000_space-MNI152NLin2009cSym_%sres-1x1x1_T1w.nii.gz"
    make(
        tmp_path,
        *(dartel + "A" + SEGMENTED % end for end in ("on", "off", "on_fwhm-8mm")),
        *(segmented + SEGMENTED % end for end in ("on", "off")),
        *(PET_VOLUME % end for end in [*versions, versions[-1] + "_fwhm-8mm"]),
        *(linear % crop for crop in ("", "desc-Crop_")),
        CAPS + "pet_linear/{0}_ses-M000_trc-18FFDG_space-MNI152NLin2009cSym_suvr-pons2_pet.nii.gz",
    )
    scan = compare(tmp_path, "--modality", "GM").scans[0]
    assert scan.path == tmp_path / (dartel + "A" + SEGMENTED % "on").format("sub-01")
    assert not smoothing_mm(scan)
    pet = compare(tmp_path, "--modality", "pet")
    assert names(pet) == expected(PET_VOLUME % versions[2]) and units_of(pet.scans) == "suvr"
    assert names(compare(tmp_path, "--modality", "T1w")) == expected(linear % "")
    other = compare(tmp_path, "--modality", "pet", "--space", "MNI152NLin2009cSym")
    assert other.scans[0].path.parent.name == "pet_linear"
    make(tmp_path, dartel + "B" + SEGMENTED % "on")
    with pytest.raises(UsageError, match=r"group-A.*group-B"):
        compare(tmp_path, "--modality", "GM")
    filters = write(tmp_path / "filter.json", {"gm": {"group": "B"}})
    chosen = compare(tmp_path, "--modality", "GM", "--bids-filter-file", filters)
    assert {scan.path.parent.name for scan in chosen.scans} == {"group-B"}


def test_groups_warped_to_their_own_dartel_templates_are_not_compared(tmp_path):
    for group, people in {"AD": PATIENTS, "CN": CONTROLS}.items():
        make(tmp_path, f"{CAPS}t1/spm/dartel/group-{group}" + SEGMENTED % "on", people=people)
    with pytest.raises(InputError, match=r"AD has group-AD \(10\)"):
        compare(tmp_path)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("rec-acdyn_", "rec-nacdyn_"),
        ("rec-osem_", "rec-osemNAC_"),
        ("rec-NORM_", ""),
        ("rec-DIS3D_", "rec-ND_"),
        ("acq-mprage_", "acq-mprageNoMoco_"),
        ("rec-uncoupled_", "rec-uncorrected_"),
        ("", "ce-gad_"),
    ],
)
def test_the_uncorrected_version_is_never_preferred(tmp_path, better, worse):
    make(tmp_path, f"{{0}}_{better}pet.nii", f"{{0}}_{worse}pet.nii")
    comparison = compare(tmp_path)
    assert names(comparison) == expected(f"{{0}}_{better}pet.nii")
    assert "several versions of 20 scans" in comparison.notes[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"AttenuationCorrection": "none"}, {"AttenuationCorrection": "CT"}),
        ({"ImageType": ["ORIGINAL", "ND"]}, {"ImageType": ["ORIGINAL", "ND", "NORM"]}),
    ],
)
def test_sidecars_tell_which_run_is_the_corrected_one(tmp_path, first, second):
    make(tmp_path, "{0}_run-1_pet.nii", "{0}_run-2_pet.nii")
    write(tmp_path / "run-1_pet.json", first)
    write(tmp_path / "run-2_pet.json", second)
    assert names(compare(tmp_path)) == expected("{0}_run-2_pet.nii")


def test_a_run_gets_the_corrected_t1w(tmp_path):
    make_tree(tmp_path, "sub-1_task-a_bold.nii", "sub-1_rec-ND_T1w.nii", "sub-1_rec-gdc_T1w.nii")
    assert plan_of(tmp_path, "participant").scans[0].t1w.path.name == "sub-1_rec-gdc_T1w.nii"


def test_a_named_folder_wins_over_the_maps_in_bids_dir(tmp_path):
    root = make(tmp_path / "smriprep", f"{{0}}_{MNI}_label-GM_probseg.nii")
    assert not any(map(is_modulated, compare(root).scans))
    maps = make(tmp_path / "cat12", "mri/mwp1{0}_T1w.nii", people=IDS[2:])
    comparison = compare(root, "-d", maps)
    assert names(comparison) == expected("mwp1{0}_T1w.nii", IDS[2:])
    assert "differs in space" in comparison.excluded["sub-01"]


def test_a_named_folder_of_no_use_stops_the_run(tmp_path):
    raw, native = make(tmp_path / "raw", "{0}_T1w.nii"), make(tmp_path / "x", "mri/p1{0}_T1w.nii")
    with pytest.raises(MissingInputError, match=r"given by --derivatives.*mwp1\* of CAT12"):
        compare(raw, "--modality", "GM", "-d", native)


@pytest.mark.parametrize("level", ["participant", "group"])
@pytest.mark.parametrize("with_raw", [False, True])
def test_fmripreps_minimal_level_is_named(tmp_path, level, with_raw):
    done = make_tree(tmp_path / "prep", "sub-1_desc-preproc_T1w.nii", "sub-1_task-a_boldref.nii")
    write(done / "sub-1/func/sub-1_task-a_from-orig_to-boldref_mode-image_desc-hmc_xfm.txt", "")
    raw = make_tree(tmp_path / "raw", "sub-1_task-a_bold.nii")
    with pytest.raises(MissingInputError, match="--level full"):
        plan_of(raw, level, "-d", done) if with_raw else plan_of(done, level)


def test_an_image_and_its_unpacked_copy_count_once(tmp_path):
    packed = ["sub-1_task-a_bold.nii.gz", "mri/mwp1sub-1_T1w.nii.gz"]
    for path in make_tree(tmp_path, *packed).rglob("*.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    plan = plan_of(tmp_path, "participant", "--modality", "bold", "GM")
    assert found(plan) == ["mwp1sub-1_T1w.nii.gz", "sub-1_task-a_bold.nii.gz"]
    nib.Nifti1Image(np.zeros((2, 2, 2)), np.eye(4)).to_filename(tmp_path / packed[1])
    with pytest.raises(InputError, match="hold different images"):
        plan_of(tmp_path, "participant", "--modality", "GM")


def test_everyone_who_has_a_scan_is_left_out_for_its_true_reason(tmp_path):
    pet = f"{{0}}_ses-a_trc-FDG_{MNI}_desc-preproc_pet.nii"
    others = {
        pet.replace("ses-a", "ses-b"): "is not of a --session-label",
        pet.replace("FDG", "PIB"): "is not of a --tracer-label",
        pet.replace("2009c", "6"): "differs in space",
        pet.replace("_desc", "_pvc-RL_desc"): "does not pass --bids-filter-file",
        pet.replace(MNI, "space-T1w"): "is not in a template space",
        pet.replace("preproc", "pre-proc"): "is no BIDS name",
        "{0}_ses-a_pet.nii": "is raw",
    }
    make(tmp_path, pet, people=IDS[8:])
    for person, pattern in zip(IDS, others, strict=False):
        make(tmp_path, pattern, people=[person])
    filters = write(tmp_path / "filter.json", {"pet": {"pvc": None}})
    options = ["--session-label", "a", "--tracer-label", "fdg", "--bids-filter-file", filters]
    excluded = compare(tmp_path, *options).excluded
    assert excluded.pop("sub-08") == "no pet scan"
    for (person, reason), (pattern, why) in zip(excluded.items(), others.items(), strict=True):
        assert why in reason and reason.endswith(pattern.format(person))


def test_what_the_user_names_is_heeded_or_refused(tmp_path, capsys):
    make(tmp_path, "{0}_ses-a_T1w.nii", "{0}_ses-b_T1w.nii")
    gm, filters = ["--modality", "GM"], write(tmp_path / "f.json", {"gm": {"session": "ses-b"}})
    chosen = compare(tmp_path, *gm, "--bids-filter-file", filters, "--tracer-label", "FDG")
    assert names(chosen) == expected("{0}_ses-b_T1w.nii")
    assert "--tracer-label has no effect" in capsys.readouterr().err
    with pytest.raises(NothingSelectedError, match="no session A"):
        compare(tmp_path, "--session-label", "A", "b")
    with pytest.raises(UsageError, match="sesion is no entity"):
        compare(tmp_path, "--bids-filter-file", write(filters, {"t1w": {"sesion": None}}))


def test_a_column_may_name_an_image_for_each_session(tmp_path):
    make(tmp_path, "x/{0}a.nii", "x/{0}b.nii")
    rows = [f"{row}\t{s}\tx/{row[:6]}{s}.nii" for row in TABLE.splitlines()[1:] for s in "ab"]
    table = "\n".join(["participant_id\tgroup\tsession_id\tfile", *rows])
    options = ["--modality", "GM", "--image-column", "file", "--change", "a", "b"]
    first = compare(tmp_path, *options, table=table).members[0]
    assert [scan.path.name for scan in first.scans] == ["sub-01a.nii", "sub-01b.nii"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("mri/mwp1{0}.nii", True),
        ("mri/s6mwmwp1r{0}.nii", True),
        ("{0}_T1w.nii", True),
        ("mri/m0wp1{0}.nii", False),
        ("mri/s8m0wp1{0}.nii", False),
        ("mri/wp1{0}.nii", False),
        ("struc/{0}_struc_GM_to_template_GM_mod.nii.gz", False),
    ],
)
def test_only_fully_modulated_maps_need_head_size(tmp_path, pattern, expected):
    (scan,) = plan_of(make(tmp_path, pattern, people=IDS[:1]), "participant", "--modality=GM").scans
    assert needs_head_size(scan) == expected


@pytest.mark.parametrize("pattern", [None, "spm/*{participant_id}.hdr", "spm/*{participant_id}.*"])
def test_a_pair_of_hdr_and_img_is_one_image(tmp_path, pattern):
    make(tmp_path, "spm/mwc1{0}.img")
    options = ["--image-pattern", pattern] if pattern else []
    assert names(compare(tmp_path, "--modality", "GM", *options)) == expected("mwc1{0}.img")


def test_spms_note_of_smoothing_is_read_under_a_bids_name(tmp_path):
    make(tmp_path, "{0}_" + MNI + "_pet.nii", people=IDS[:1])
    image = nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))
    image.header["descrip"] = b"spm - 3D normalized - conv(8,8,8)"
    image.to_filename(next(tmp_path.rglob("*.nii")))
    (scan,) = plan_of(tmp_path, "participant", "--modality=pet").scans
    assert smoothing_mm(scan) == 8
