"""Sidecars as converters write them: an ordinary study runs, and unlike processing does not."""

import json

import numpy as np
import pytest

from neurofoci.errors import InputError
from tests.trees import make_tree, plan_of, write

N = 60
IS_PATIENT = np.arange(N) < N // 2
AT_SITE_A = IS_PATIENT ^ (np.arange(N) % 5 == 0)
PREPROCESSED = "{}_space-MNI152NLin2009cAsym_desc-preproc_pet"


def study(root, sidecars, *options, names=None):
    rows = ["participant_id\tgroup"]
    for row, sidecar in enumerate(sidecars):
        person, stem = f"sub-{row:02}", (names[row] if names else PREPROCESSED)
        make_tree(root, f"{stem.format(person)}.nii")
        write(root / person / f"{person}_{stem.split('_')[-1]}.json", sidecar)
        rows.append(f"{person}\t{'AD' if IS_PATIENT[row] else 'CN'}")
    write(root / "participants.tsv", "\n".join(rows))
    return plan_of(root, "group", "--contrast", "AD:CN", *options).comparisons[0]


def by(mask, first, second):
    return [first if chosen else second for chosen in mask]


@pytest.fixture
def real(real_data):
    """Published sidecars of two PET scanners, and one that dcm2niix wrote for a T1w."""
    endings = {
        "hrrt": "pet002/sub-01/ses-baseline/pet/sub-01_ses-baseline_pet.json",
        "hr+": "pet003/sub-01/ses-01/pet/sub-01_ses-01_pet.json",
        "t1w": "pet002/sub-01/ses-baseline/anat/sub-01_ses-baseline_T1w.json",
    }
    return {k: json.loads((real_data / "layouts" / v).read_text()) for k, v in endings.items()}


@pytest.mark.parametrize("options", [[], ["--covariates", "none"]])
def test_another_converter_or_study_name_refuses_nothing(tmp_path, real, options):
    newer = real["t1w"] | {
        "ConversionSoftwareVersion": "v1.0.20240202",
        "Manufacturer": "SIEMENS Healthineers",
        "MagneticFieldStrength": 2.89362,
        "ManufacturersModelName": "TRIO",
        "SoftwareVersions": "syngo MR A30 4VA30A",
        "ProcedureStepDescription": "Memory clinic",
        "ProtocolName": "MPRAGE patients",
        "NonlinearGradientCorrection": False,
        "CoilCombinationMethod": "Sum of Squares",
    }
    sidecars = [
        one | {"SAR": 0.05 + 0.01 * is_patient, "StationName": f"anon{row}", "PatientAge": row}
        for row, (one, is_patient) in enumerate(
            zip(by(IS_PATIENT, newer, real["t1w"]), IS_PATIENT, strict=True)
        )
    ]
    comparison = study(tmp_path, sidecars, *options, names=["{}_T1w"] * N)
    assert not comparison.scanner_fields and not comparison.not_removed
    assert "NonlinearGradientCorrection" in comparison.notes[0]


def test_two_scanners_with_unequal_shares_are_removed_with_all_their_settings(tmp_path, real):
    sidecars = by(AT_SITE_A, real["hrrt"], real["hr+"])
    levels = study(tmp_path, sidecars).covariates["scanner (files)"]
    assert list(levels == levels[1]) == list(AT_SITE_A)
    assert (
        "ManufacturersModelName" in study(tmp_path, sidecars, "--covariates", "none").not_removed[0]
    )


def test_many_small_sites_still_tell_the_makers_apart(tmp_path):
    sidecars = [
        {"Manufacturer": "GE" if at_a else "Philips", "InstitutionName": f"Hospital {row // 2}"}
        for row, at_a in zip(np.argsort(np.argsort(AT_SITE_A)), AT_SITE_A, strict=True)
    ]
    levels = study(tmp_path, sidecars).covariates["scanner (files)"]
    assert list(levels == levels[1]) == list(AT_SITE_A)


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({"ReconMethodName": "OSEM-PSF"}, {"ReconMethodName": "OSEM"}, "ReconMethodName"),
        ({"PVCMethod": "GTM"}, {}, "PVCMethod"),
        ({"smoothing_fwhm": 6}, {"smoothing_fwhm": 0}, "smoothing_fwhm"),
        ({"Units": "SUVR"}, {"Units": "Bq/mL"}, "Units"),
    ],
)
def test_processing_that_goes_with_the_groups_stops_the_run(tmp_path, first, second, named):
    with pytest.raises(InputError, match=f"differ in {named}"):
        study(tmp_path, by(AT_SITE_A, first, second))
    assert study(tmp_path, by(np.arange(N) % 2, first, second)).scanner_fields == (named,)


def test_a_step_with_its_own_value_for_each_person_is_seen(tmp_path):
    sidecars = [{"FWHM_x": 4 + row / 50} if IS_PATIENT[row] else {} for row in range(N)]
    with pytest.raises(InputError, match="differ in FWHM_x"):
        study(tmp_path, sidecars)


def test_spellings_of_one_tracer_and_unit_are_no_difference(tmp_path):
    names = by(IS_PATIENT, "{}_trc-18FAV45_pet", "{}_trc-florbetapir_pet")
    sidecars = by(IS_PATIENT, {"Units": "Bq/mL"}, {"Units": "Bq/ml", "TracerName": "Amyvid"})
    assert not study(tmp_path, sidecars, names=names).scanner_fields


@pytest.mark.parametrize(("later_s", "is_refused"), [(120, False), (480, True)])
def test_only_a_real_difference_in_the_time_of_the_scan_stops_the_run(
    tmp_path, later_s, is_refused
):
    starts = 1740 + later_s * IS_PATIENT + np.arange(N) % 7 * 10
    timing = {"FrameDuration": [1800], "InjectionStart": 0}
    sidecars = [timing | {"FrameTimesStart": [int(start)]} for start in starts]
    if is_refused:
        with pytest.raises(InputError, match=r"minutes after the injection.*--pet-window"):
            study(tmp_path, sidecars)
    else:
        assert len(study(tmp_path, sidecars).members) == N


@pytest.mark.parametrize("where", ["around", "nested", "linked"])
def test_a_derivatives_scanner_and_people_come_from_its_raw_dataset(tmp_path, where):
    raw = tmp_path / "raw"
    study(
        raw, by(AT_SITE_A, {"Manufacturer": "GE"}, {"Manufacturer": "Canon"}), names=["{}_T1w"] * N
    )
    folders = {"around": "raw/derivatives/a", "nested": "raw/derivatives/a/b", "linked": "a"}
    root = make_tree(tmp_path / folders[where], *(f"mri/mwp1sub-{n:02}_T1w.nii" for n in range(N)))
    if where == "linked":
        write(root / "dataset_description.json", {"DatasetLinks": {"raw": "../raw"}})
    (comparison,) = plan_of(root, "group", "--contrast", "AD:CN").comparisons
    assert list(comparison.covariates["scanner (files)"] == "ge") == list(AT_SITE_A)


def test_an_anatomy_without_a_session_has_its_first_sessions_scanner(tmp_path):
    rows, root = ["participant_id\tgroup"], tmp_path / "derivatives/smriprep"
    for n, (is_patient, at_a) in enumerate(zip(IS_PATIENT, AT_SITE_A, strict=True)):
        make_tree(root, f"sub-{n}_space-MNI152NLin2009cAsym_label-GM_probseg.nii")
        sidecar = tmp_path / f"sub-{n}/ses-1/anat/sub-{n}_ses-1_run-01_T1w.json"
        write(sidecar, {"Manufacturer": "GE" if at_a else "Canon"})
        rows.append(f"sub-{n}\t{'AD' if is_patient else 'CN'}")
    write(tmp_path / "participants.tsv", "\n".join(rows))
    (comparison,) = plan_of(root, "group", "--contrast", "AD:CN").comparisons
    assert list(comparison.covariates["scanner (files)"] == "ge") == list(AT_SITE_A)
