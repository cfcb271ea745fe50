import numpy as np
import pandas as pd
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform
from scipy import ndimage, stats

from benchmarks.common.planted import half_of, read_ixi
from benchmarks.deviations.cases import Cases
from neurofoci import Deviations
from neurofoci.deviations.expectations import Expectation
from neurofoci.deviations.norms.calibration import Calibration
from neurofoci.deviations.norms.regression import Design, Regression
from neurofoci.deviations.norms.searches import SEARCHES
from neurofoci.errors import InputError
from neurofoci.imaging.nifti import to_image
from neurofoci.imaging.template import template_mask
from neurofoci.simulate.clinic import simulate_clinic

COVARIATES = ["age", "sex"]
CONTROLS = slice(3, 33)


class Clinic:
    """Three patients, 30 controls, and further healthy people."""

    def __init__(self, modality, n_healthy=30, voxel_mm=6):
        self.cohort = simulate_clinic(modality, n_healthy, voxel_mm=voxel_mm)
        self.images, self.people = list(self.cohort.images()), self.cohort.people[COVARIATES]
        self.x_mm, self.y_mm, self.z_mm = np.moveaxis(self.places_mm(), -1, 0)

    def places_mm(self):
        grid = self.cohort.grid
        return grid.coordinates_mm(np.ones(grid.shape, bool)).reshape(*grid.shape, 3)

    def ball(self, centre_mm, radius_mm):
        return np.linalg.norm(self.places_mm() - centre_mm, axis=-1) < radius_mm

    def fit(self, images=None, people=None, **options):
        imgs = [to_image(image, self.cohort.grid) for image in images or self.images[CONTROLS]]
        people = self.people[CONTROLS] if people is None else people
        return Deviations(self.cohort.modality, **options).fit(imgs, people)

    def assess(self, deviations, change=0, **covariates):
        """The healthy patient, with this change."""
        img = to_image(self.images[2] * (1 + change), self.cohort.grid)
        return deviations.assess([img], self.people[2:3].assign(**covariates))[0]


@pytest.fixture(scope="module")
def pet():
    return Clinic("pet")


@pytest.fixture(scope="module")
def norms(pet):
    return pet.fit(direction="both")


def test_t_is_that_of_a_linear_model_with_one_person_in_a_group():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"score": rng.normal(size=13), "sex": ["F", "M"] * 6 + ["F"]})
    values, rows = rng.normal(size=(13, 4)).astype(np.float32), np.arange(13)
    columns = np.column_stack([np.ones(13), table["score"], table["sex"] == "M", rows == 12])
    weights, squares, _, _ = np.linalg.lstsq(columns, values)
    expected = weights[-1] / np.sqrt(squares / 9 * np.linalg.inv(columns.T @ columns)[-1, -1])
    terms = Design.of(table[:12]).terms(table)
    as_new = Regression.of(values, rows[:12], terms[:12]).against_all(values[12:], terms[12:])
    terms = Design.of(table).terms(table)
    left_out = Regression.of(values, rows, terms).against_others(values[12:], terms[12:])
    for comparison in (as_new, left_out):
        np.testing.assert_allclose(comparison.t[0], expected, atol=1e-4)
        assert comparison.freedom == 9


@pytest.mark.parametrize("n_controls", [20, 200])
def test_a_search_with_a_long_tail_keeps_the_error_rate_and_leaves_the_others_their_share(
    n_controls,
):
    rng, expectation = np.random.default_rng(0), Expectation("lower", "lower", "spared")
    lengths = np.where(np.arange(len(SEARCHES)) == 0, 3, 1)
    alarms = []
    for _ in range(1000):
        surprises = 5 + lengths * rng.gumbel(size=(n_controls + 100, len(SEARCHES)))
        calibration = Calibration.of(surprises[:n_controls], expectation, ["lower"])
        alarms.append(
            calibration.tails.scores(surprises[n_controls:]) >= calibration.threshold(0.05)
        )
    alarms = np.vstack(alarms)
    assert alarms.any(axis=1).mean() == pytest.approx(0.05, abs=0.01)
    if n_controls == 200:  # if all tails were taken as alike, nine in ten would come from it
        assert alarms[:, 0].sum() < 0.5 * alarms.any(axis=1).sum()


def test_unseen_healthy_people_have_even_p_values(everyone):
    """On real grey matter, where the usual test calls a third of them abnormal."""
    imgs = [to_image(image, everyone.grid) for image in everyone.images]
    people = everyone.people[COVARIATES]
    results = Deviations().fit(imgs[:60], people[:60]).assess(imgs[60:], people[60:])
    p_values = [result.p_value for result in results]
    assert np.mean([result.status == "abnormal" for result in results]) < 0.13
    assert stats.kstest(p_values, "uniform").statistic < 0.25  # 1% for samples of 60 and 118


def test_a_small_hippocampus_and_a_stroke_are_found_in_real_grey_matter(everyone, real_data):
    maps, rng = half_of(everyone, "other"), np.random.default_rng(0)
    imgs, people = [to_image(i, maps.grid) for i in maps.images[:60]], maps.people[COVARIATES]
    deviations, cases = Deviations().fit(imgs, people[:60]), Cases(maps, real_data)
    for case, least in [(cases.structure("hippocampus", -0.3), 8), (cases.stroke(-1), 8)]:
        changes = [case(rng) for _ in range(10)]
        pairs = zip(maps.images[60:70], changes, strict=True)
        ill = [to_image(image * (1 + change), maps.grid) for image, change in pairs]
        results = deviations.assess(ill, people[60:70])
        hits = [(r.maps.mask().data * c).any() for r, c in zip(results, changes, strict=True)]
        assert sum(hits) >= least
        assert None not in [result.p_value for result in results]


def test_a_missing_hemisphere_passes_quality_control(real_data):
    maps = half_of(read_ixi(real_data, 2), "other")
    imgs, people = [to_image(i, maps.grid) for i in maps.images[:40]], maps.people[COVARIATES]
    deviations = Deviations().fit(imgs, people[:40])
    for side, sign in [("left", -1), ("right", 1)]:
        is_kept = sign * maps.coordinates_mm[..., 0] <= 0
        ill = [to_image(image * is_kept, maps.grid) for image in maps.images[40:60]]
        results = deviations.assess(ill, people[40:60])
        assert {result.status for result in results} == {"abnormal"}
        assert {result.findings[0].side for result in results} == {side}


@pytest.mark.parametrize(("side", "x_mm"), [("left", -50), ("right", 50)])
@pytest.mark.parametrize(("direction", "change"), [("lower", -0.4), ("higher", 0.6)])
def test_a_change_is_named_on_its_own_side_and_not_on_its_mirror(
    pet, norms, side, x_mm, direction, change
):
    ball = pet.ball((x_mm, -20, 20), 22)
    result = pet.assess(norms, change * ball)
    assert {(finding.side, finding.direction) for finding in result.findings} == {(side, direction)}
    assert result.findings[0].percent == pytest.approx(100 * change, rel=0.3)
    assert ball[result.maps.mask().data].mean() > 0.7


def test_the_storage_order_and_the_dose_change_nothing(pet, norms):
    img = to_image(7 * pet.images[0], pet.cohort.grid)
    turned = img.as_reoriented(ornt_transform(axcodes2ornt("RAS"), axcodes2ornt("LSP")))
    plain = to_image(pet.images[0], pet.cohort.grid)
    first, second = norms.assess([plain, turned], pet.people.iloc[[0, 0]].reset_index(drop=True))
    assert first.findings[0].side == "left"
    assert first.summary == second.summary


def test_a_loss_in_two_thirds_of_the_brain_is_no_rise_in_the_rest(pet, norms):
    result = pet.assess(norms, -0.25 * (pet.y_mm < -5))
    assert {finding.direction for finding in result.findings} == {"lower"}
    assert abs(np.median(result.z_img.get_fdata()[pet.cohort.brain & (pet.y_mm > 20)])) < 1


def test_a_cavity_is_a_finding_and_a_short_field_of_view_is_not(pet, norms):
    cavity = pet.assess(norms, -1.0 * pet.ball((40, 0, -10), 30))
    assert (cavity.findings[0].side, cavity.findings[0].direction) == ("right", "lower")
    assert cavity.findings[0].percent < -70
    cut = pet.assess(norms, -1.0 * (pet.z_mm < -40))
    assert cut.status == "none"
    assert "cerebellar cortex" in cut.notes[0]


def test_a_narrow_cavity_is_a_finding_and_a_tight_brain_mask_is_not():
    pet = Clinic("pet", voxel_mm=4)
    norms = pet.fit(direction="both")
    is_slit = (abs(pet.y_mm + 20) < 5.9) & (pet.x_mm < -15) & (abs(pet.z_mm - 20) < 25)
    (slit,) = pet.assess(norms, -1.0 * is_slit).findings
    assert (slit.side, slit.direction) == ("left", "lower")
    is_rim = ~ndimage.binary_erosion(template_mask(pet.cohort.grid), iterations=2)
    assert not pet.assess(norms, -1.0 * (is_rim & (pet.x_mm < -40))).findings


def test_a_short_field_of_view_is_no_finding_once_it_is_smoothed_either(pet, norms):
    for heights_mm, region in [(pet.z_mm + 48, "cerebell"), (62 - pet.z_mm, "central")]:
        cut = pet.assess(norms, stats.norm.cdf(heights_mm / 4) - 1)
        assert cut.status == "none"
        assert region in cut.notes[0]
    below_the_tent = (pet.z_mm < -25) & (pet.y_mm < -40)
    for loss in (-0.5 * below_the_tent, -0.9 * below_the_tent * (pet.x_mm > 0)):
        assert "cerebell" in pet.assess(norms, loss).findings[0].region


def test_uptake_around_the_brain_is_no_finding_and_changes_none(pet):
    rng, brain = np.random.default_rng(0), template_mask(pet.cohort.grid)
    scalp = ndimage.binary_dilation(brain, iterations=2) & ~brain
    heads = [image + rng.uniform(0.3, 0.4) * image.max() * scalp for image in pet.images]
    deviations = pet.fit(heads[CONTROLS], direction="both")
    imgs = [to_image(heads[2] * (1 + change * scalp), pet.cohort.grid) for change in (0, 0.3)]
    usual, bright = deviations.assess(imgs, pet.people.iloc[[2, 2]].reset_index(drop=True))
    assert bright.status == "none"
    np.testing.assert_allclose(bright.z_img.get_fdata(), usual.z_img.get_fdata(), atol=1e-3)


def test_another_age_or_site_is_inconclusive_unless_the_sides_plainly_differ(pet):
    at_site = pet.fit(people=pet.people[CONTROLS].assign(site="Brno"))
    both_sides = -0.4 * (pet.ball((-50, -50, 30), 25) | pet.ball((50, -50, 30), 25))
    assert pet.assess(at_site, both_sides, site="Brno").status == "abnormal"
    for reason, unlike in [("age of 105", {"age": 105}), ("site leuven", {"site": "Leuven"})]:
        result = pet.assess(at_site, both_sides, **{"site": "Brno"} | unlike)
        assert (result.status, result.findings) == ("inconclusive", [])
        assert reason in result.summary and result.unconfirmed
    one_side = pet.assess(at_site, -0.8 * pet.ball((50, -50, 30), 25), site="Leuven")
    assert (one_side.status, one_side.findings[0].side) == ("abnormal", "right")


def test_sick_controls_are_named_and_do_not_blunt_the_norms(pet):
    lesion, images = pet.ball((-50, -20, 20), 22), pet.images[CONTROLS]
    for row in (4, 9):
        images[row] = images[row] * (1 - 0.7 * lesion)
    deviations = pet.fit(images)
    assert deviations.excluded_ == dict.fromkeys(["image 5", "image 10"], "plainly abnormal")
    assert pet.assess(deviations, -0.35 * lesion).status == "abnormal"


def test_the_tracer_decides_the_direction_and_the_scaling(pet):
    amyloid = pet.fit(tracer="florbetapir")
    result = pet.assess(amyloid, 0.3 * (pet.z_mm > -15))
    assert (result.direction, result.norms.scaling) == ("higher", "region")
    assert result.findings[0].percent == pytest.approx(30, abs=8)
    assert pet.assess(amyloid, -0.4 * pet.ball((50, -20, 20), 22)).status == "none"


def test_a_map_around_zero_has_no_percent(pet):
    logs = np.log(
        np.maximum(pet.images, 1e-9), where=pet.cohort.brain, out=np.zeros_like(pet.images)
    )
    brain = pet.cohort.brain
    centred = logs - logs.mean(axis=0)
    centred -= centred[:, brain].mean(axis=1)[:, None, None, None] * brain
    centred[2] += 0.6 * pet.ball((50, -20, 20), 22) * brain
    imgs = [to_image(image, pet.cohort.grid) for image in centred]
    deviations = Deviations("contrast").fit(imgs[CONTROLS], pet.people[CONTROLS])
    main = deviations.assess(imgs[2:3], pet.people[2:3])[0].findings[0]
    assert (main.side, main.direction, main.percent) == ("right", "higher", None)


def test_too_few_controls_are_refused_with_the_number_needed(pet):
    few = pet.images[3:15], pet.people[3:15]
    with pytest.raises(InputError, match=r"at least 19 controls.*only 12.*--alpha to 0.077"):
        pet.fit(*few)
    assert pet.fit(*few, alpha=0.077).n_controls_ == 12


def test_saved_norms_give_the_same_result(pet, norms, tmp_path):
    norms.save(tmp_path / "norms.npz")
    change = -0.4 * pet.ball((50, -20, 20), 22)
    assert pet.assess(Deviations.load(tmp_path / "norms.npz"), change) == pet.assess(norms, change)
