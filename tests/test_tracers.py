from pathlib import Path

import pytest

from bids_app.inputs.scan import Scan
from neurofoci.cohort.acquisition.steps import tracer_of, units_of
from neurofoci.tracers import is_ratio, tracer_in, usual_name


def pet(metadata=None, **entities):
    return Scan(Path("pet.nii"), "pet", entities, metadata=metadata or {})


@pytest.mark.parametrize(
    "label, name, region",
    [
        ("MK6240", "MK6240", "cerebellar-grey"),
        ("tau", "TAU", "cerebellar-grey"),
        ("tauPET", "TAU", "cerebellar-grey"),
        ("flortaucipir", "AV1451", "cerebellar-grey"),
        ("NAV4694", "NAV4694", "cerebellum"),
        ("AZD4694", "NAV4694", "cerebellum"),
        ("18FAV45late", "AV45", "cerebellum"),
        ("fdg", "FDG", None),
    ],
)
def test_a_tracer_is_known_from_the_acquisition_label(label, name, region):
    found = tracer_of(pet(acq=label))
    assert (found, tracer_in(found).reference_region) == (name, region)


@pytest.mark.parametrize("label", ["static", "FBP3D", "navigated", None])
def test_other_acquisition_labels_name_no_tracer(label):
    assert tracer_of(pet(acq=label)) == "UNNAMED"


def test_the_sidecar_wins_over_the_acquisition_label():
    assert tracer_of(pet({"TracerName": "[11C]raclopride"}, acq="tau")) == "RACLOPRIDE"
    assert usual_name("Fludeoxyglucose F 18") == usual_name("[18F]FDG") == "FDG"


@pytest.mark.parametrize(
    "scan, expected",
    [
        (pet(desc="coregistration"), False),
        (pet({"Units": "activity concentration"}), False),
        (pet({"Units": "SUV"}, desc="calibration"), False),
        (pet(desc="noSUVR"), False),
        (pet(desc="uptakeRatio"), True),
        (pet({"Units": "SUV ratio"}), True),
        (pet({"Units": "BP_ND"}), True),
        (pet(suvr="pons"), True),
    ],
)
def test_only_a_ratio_is_taken_for_one(scan, expected):
    assert is_ratio(units_of([scan])) == expected
