import shutil

import pandas as pd
import pytest

from bids_app.cli.parser import parse_settings
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.study.planning import Study
from bids_app.study.scans import CohortScans
from neurofoci.cohort.people.roles import role_of
from neurofoci.errors import InputError, UsageError
from tests.trees import make_tree, plan_of, write

ROWS = [
    "participant_id\tgroup\tage\tsex\tsite\tvolume",
    "sub-01\tAD\t71\tM\t1\t1400.5",
    "sub-02\tad\t89+\tfemale\t2\t1300",
    "sub-03\tCN\t65.5\tm\t3\t1500",
    "sub-04\tCN\t70\tF\t1\t1450",
    "sub-05\tMCI\t72\tFemale\t2\t1350",
]


def compare(root, rows, *options, people="12345", session=""):
    make_tree(root, *(f"sub-0{person}{session}_T1w.nii" for person in people))
    write(root / "participants.tsv", "\n".join(rows))
    options = options if "--contrast" in options else (*options, "--contrast", "AD:CN")
    return plan_of(root, "group", *options).comparisons[0]


def changed(old, new):
    return [row.replace(old, new) for row in ROWS]


def values(comparison, name):
    return [member.covariates[name] for member in comparison.members]


def test_spellings_of_a_level_are_one_level_and_a_capped_age_is_recorded(tmp_path):
    comparison = compare(tmp_path, ROWS)
    assert [member.group for member in comparison.members] == ["AD", "AD", "CN", "CN"]
    assert values(comparison, "sex") == ["male", "female", "male", "female"]
    assert values(comparison, "age") == [71, 89, 65.5, 70]
    assert comparison.notes[0] == "sub-02: age 89+ is taken as 89."
    assert comparison.stem == "group/contrast-ADvsCN_mod-T1w"


def test_the_order_of_rows_and_labels_changes_nothing(tmp_path):
    shuffled = [ROWS[index] for index in (0, 4, 1, 5, 3, 2)]
    labels = ["--participant-label", "03", "sub-01", "05", "04", "02"]
    assert compare(tmp_path, shuffled, *labels) == compare(tmp_path, ROWS)


def test_labels_whose_zeros_a_spreadsheet_dropped_still_match(tmp_path):
    matched = compare(tmp_path, changed("sub-0", ""))
    assert matched.members == compare(tmp_path, ROWS).members
    assert "participants.tsv is taken to have 1 for sub-01, 2 for sub-02" in matched.notes[-1]


def test_site_codes_are_categories_and_volumes_are_numbers(tmp_path):
    comparison = compare(tmp_path, ROWS, "--covariates", "Site", "volume", "--cv-groups", "site")
    assert values(comparison, "Site") == ["1", "2", "3", "1"]
    assert values(comparison, "volume") == [1400.5, 1300, 1500, 1450]
    assert [member.cv_group for member in comparison.members] == ["1", "2", "3", "1"]
    assert compare(tmp_path, ROWS, "--covariates", "none").members[0].covariates == {}


@pytest.mark.parametrize(
    "name", ["memory_composite", "tracer_dose", "iq_centered", "family_income"]
)
def test_a_measure_whose_name_only_resembles_a_code_s_stays_a_number(tmp_path, name):
    comparison = compare(tmp_path, changed("site", name), "--covariates", name)
    assert values(comparison, name) == [1, 2, 3, 1]


def test_a_pattern_s_label_may_stand_between_digits_and_letters(tmp_path):
    make_tree(tmp_path, *(f"maps/smwc10{n}T1.nii" for n in range(1, 6)))
    options = ["--modality", "GM", "--image-pattern", "maps/**/smwc1{subject}T1.nii"]
    members = compare(tmp_path, ROWS, *options, people="").members
    assert [member.scan.path.name for member in members] == [f"smwc10{n}T1.nii" for n in "1234"]


def test_thousands_marks_do_not_turn_a_number_into_categories(tmp_path):
    rows = changed("\t14", "\t1 4")
    rows = [row.replace("\t1300", "\t1,300.0").replace("\t1500", "\t1'500") for row in rows]
    volumes = values(compare(tmp_path, rows, "--covariates", "volume"), "volume")
    assert volumes == [1400.5, 1300, 1500, 1450]


def test_a_misspelled_group_or_a_stray_sex_code_is_named(tmp_path):
    assert compare(tmp_path, changed("\tad", "\tDA")).excluded["sub-02"] == "group DA"
    with pytest.raises(InputError, match=r"sub-03.*column sex: the code 1"):
        compare(tmp_path, changed("\tm\t", "\t1\t"))


@pytest.mark.parametrize("age", ["20-25", "n/a"])
def test_an_unusable_age_stops_the_run_only_when_age_is_used(tmp_path, age):
    with pytest.raises(InputError) as caught:
        compare(tmp_path, changed("65.5", age))
    assert all(part in str(caught.value) for part in ("sub-03", "column age", age))
    assert len(compare(tmp_path, changed("65.5", age), "--covariates", "sex").members) == 4


def test_nobody_is_dropped_without_being_named(tmp_path):
    rows = [*changed("MCI", "n/a"), "sub-07\tAD\tn/a\tM\t1\t1"]
    comparison = compare(tmp_path, rows, "--drop-incomplete", people="123567")
    assert comparison.group_sizes == {"AD": 2, "CN": 1}
    assert comparison.excluded == {
        "sub-04": "no T1w scan",
        "sub-05": "no group in participants.tsv",
        "sub-06": "not in participants.tsv",
        "sub-07": "no value for age",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--contrast", "AD:HC"], r"no group HC.*AD \(n = 2\), CN \(n = 2\), MCI \(n = 1\)"),
        (["--contrast", "AD:ad"], "one group"),
        (["--group-column", "grop"], "no column grop. Its columns are participant_id, group, age"),
        (["--covariates", "weight"], "no column weight"),
    ],
)
def test_a_misspelling_lists_what_exists(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        compare(tmp_path, ROWS, *options)


def test_two_rows_that_disagree_about_a_person_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 7 \(sub-01\).*'CN' contradicts 'AD' in line 2"):
        compare(tmp_path, [*ROWS, ROWS[1].replace("AD", "CN")])


def test_two_columns_of_one_name_stop_the_run_only_when_used(tmp_path):
    with pytest.raises(InputError, match="columns age, Age are alike"):
        compare(tmp_path, changed("volume", "Age"))
    assert compare(tmp_path, changed("volume", "Site"), "--covariates", "age").members


def test_the_values_are_those_of_the_session_analysed(tmp_path):
    write(tmp_path / "sub-01/sub-01_sessions.tsv", "session_id\tage\nses-a\t60\nses-b\t62\n")
    assert values(compare(tmp_path, ROWS, session="_ses-b"), "age") == [62, 89, 65.5, 70]


def test_a_derivative_follows_the_sessions_table_of_its_dataset(tmp_path):
    root = make_tree(tmp_path / "derivatives/vbm", "sub-01_ses-01_T1w.nii")
    table = "session_id,acq_time,age\n1,{},62\n2,{},60\n"
    write(path := tmp_path / "sub-01/sub-01_sessions.tsv", table.format("2021-02-01", "2019-03-01"))
    first = compare(root, ROWS, session="_ses-02").members[0]
    assert (first.scan.entities["ses"], first.covariates["age"]) == ("02", 60)
    for dates in [("03/04/2021", "04/03/2021"), ("09:30", "14:05"), ("44287", "2019-03-01")]:
        write(path, table.format(*dates))
        with pytest.raises(InputError, match=r"line 2 \(sub-01\), column acq_time"):
            compare(root, ROWS, session="_ses-02")


@pytest.mark.parametrize(
    ("name", "column", "contrast", "codes", "age", "sex"),
    [
        ("ds000030", "group", "schz:control", ("SCHZ", "CONTROL"), "age", "gender"),
        (
            "ds000171",
            "group",
            "Major Depressive Disorder:Never-Depressed Control",
            (),
            "age",
            "sex",
        ),
        ("ds000245", "participant_id", "ODP:CTL", (), "Age", "Gender"),
        ("ds002424", "ADHD_diagnosis", "yes:no", ("1", "0"), "age_ses-T1", "sex"),
        ("ds003346", "group", "CUD:HC", ("2", "1"), "age", "sex"),
        ("ds004199", "group", "fcd:hc", (), "age_scan", "sex"),
        ("ds004469", "group", "Patient:Control", ("Patient", "Healthy"), "age", "gender"),
        ("ds004504", "group", "A:Healthy Group", ("A", "C"), "Age", "Gender"),
    ],
)
def test_published_tables_work_as_they_are(
    real_data, tmp_path, name, column, contrast, codes, age, sex
):
    root = shutil.copytree(real_data / "participants" / name, tmp_path / name)
    table = pd.read_csv(root / "participants.tsv", sep="\t", dtype=str, encoding="utf-8-sig")
    table = table.rename(columns=str.strip).apply(lambda cells: cells.str.strip())
    table = table.rename(columns={"Group": "group", "diagnosis": "group"}).dropna(subset=[age, sex])
    groups = table[column].str[4:7] if column == "participant_id" else table[column]
    options = ["--group-column", column, "--drop-incomplete"]
    settings = parse_settings([str(root), "out", "group", *options])
    people = People(settings)
    scans = {person: Scan(root, "GM", {"sub": person[4:], "ses": "T1"}) for person in people.ids}

    cohort = CohortScans({person: {"T1": scan} for person, scan in scans.items()})
    comparison = Study("GM", cohort, people, settings).contrast(contrast)

    codes = codes or contrast.split(":")
    assert list(comparison.group_sizes.values()) == [sum(groups == code) for code in codes]
    expected = table[groups.isin(codes)]
    assert ("ScannerSerialNumber" in comparison.covariates) == (name == "ds000030")
    years = expected[age].astype(float)
    if name == "ds004199":  # its sidecar explains 1 as 1 to 5 years, 2 as 6 to 10, and so on
        years = 5 * years - 2
    assert sum(values(comparison, "age")) == pytest.approx(years.sum())
    assert values(comparison, "sex").count("male") == expected[sex].isin(["M", "1"]).sum()


@pytest.mark.parametrize(
    "row", ["Total\t\t295.5", "Mean:\t\t73.9", "\tTOTAL\t295.5", "* exported from REDCap"]
)
def test_a_total_or_a_footnote_is_no_person(tmp_path, row):
    assert compare(tmp_path, [*ROWS, row]) == compare(tmp_path, ROWS)


def test_a_group_may_be_spelled_like_a_missing_value(tmp_path):
    rows = [row.replace("\t1300", "\tNA") for row in changed("CN", "NA")]
    options = ["--contrast", "AD:NA", "--covariates", "volume", "--drop-incomplete"]
    assert compare(tmp_path, rows, *options).group_sizes == {"AD": 1, "NA": 2}


def test_a_group_is_found_in_whichever_sessions_row_has_it(tmp_path):
    rows = """participant_id,session_id,group
        sub-01,ses-open,AD
        sub-02,ses-open,AD
        sub-02,ses-closed,n/a
        sub-03,ses-x,CN
        sub-03,ses-y,CN
        sub-04,ses-x,CN
        sub-04,ses-y,AD
        sub-06,ses-x,CN
        sub-06,ses-y,AD""".splitlines()
    comparison = compare(tmp_path, rows, people="1234", session="_ses-closed")
    assert [member.group for member in comparison.members] == ["AD", "AD", "CN"]
    assert comparison.excluded == {
        "sub-04": "no group at this session, and CN or AD at others",
        "sub-06": "no T1w scan",
    }


def test_a_sessions_diagnosis_does_not_replace_the_studys_group(tmp_path):
    write(tmp_path / "sub-01/sub-01_sessions.tsv", "session_id\tdiagnosis\nses-a\tMCI\n")
    assert compare(tmp_path, ROWS, session="_ses-a").members[0].group == "AD"


@pytest.mark.parametrize(
    ("where", "dates", "years"),
    [
        ("examination_date", ("2020-01-01", "2022-01-01"), 731 / 365.25),
        ("scans", ("2020-01-01T16:00:00", "2022-01-01T09:00:00"), 731 / 365.25),
        ("age", ("70.25", "72.5"), 2.25),
        ("age", ("70", "72"), None),
        ("acq_time", ("2020-01-01T09:00:00", "2020-01-01T16:00:00"), None),
    ],
)
def test_the_time_between_sessions_comes_from_any_table(tmp_path, where, dates, years):
    for person in (f"sub-0{n}" for n in "12345"):
        make_tree(tmp_path, f"{person}_ses-b_T1w.nii")
        if where != "scans":
            text = "session_id,{}\na,{}\nb,{}".format(where, *dates)
            write(tmp_path / person / f"{person}_sessions.tsv", text)
            continue
        for session, date in zip(("ses-a", "ses-b"), dates, strict=True):
            path = tmp_path / person / session / f"{person}_{session}_scans.tsv"
            write(path, f"filename\tacq_time\nanat/x.nii\t{date}")
    comparison = compare(tmp_path, ROWS, "--change", "a", "b", session="_ses-a")
    assert {member.years for member in comparison.members} == {years}


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("age", "NACCAGE PTAGE age_at_assessment Âge"),
        ("sex", "NACCSEX demo_sex gender_id"),
        ("site", "ScannerSerialNumber MagneticFieldStrength ManufacturersModelName mri_machine"),
        ("head size", "TIV_CAT12 sbTIV NACCICV DLICV eTIV_FS7"),
        (None, "age_op coc.age.onset age_epilepsyonset serial_7s study_group location percentage"),
    ],
)
def test_further_names_of_nuisance_columns(role, names):
    assert {name: role_of(name) for name in names.split()} == dict.fromkeys(names.split(), role)


@pytest.mark.parametrize(("cohorts", "is_site"), [("abab", True), ("aabb", False)])
def test_a_cohort_is_a_site_unless_it_is_the_group(tmp_path, cohorts, is_site):
    rows = [f"{n},{'AD' if n < 3 else 'CN'},{one},{1940 + n}" for n, one in enumerate(cohorts, 1)]
    removed = compare(tmp_path, ["participant_id,group,cohort,year_of_birth", *rows]).covariates
    assert list(removed) == ["year_of_birth", *["cohort"] * is_site]


def test_an_age_of_zero_among_adults_is_named(tmp_path):
    with pytest.raises(InputError, match=r"0 \(sub-03, line 4\) cannot be an age"):
        compare(tmp_path, changed("65.5", "0"))


def test_a_code_for_a_missing_number_is_named(tmp_path):
    with pytest.raises(InputError, match=r"-99 \(sub-03, line 4\) looks like a code"):
        compare(tmp_path, changed("1500", "-99"), "--covariates", "volume")
    wide = [row.replace("1500", "999") for row in changed("1300", "1100")]
    assert 999 in values(compare(tmp_path, wide, "--covariates", "volume"), "volume")
