import numpy as np
import pytest
from scipy import signal
from sklearn.metrics import roc_auc_score

from neurofoci.focus.decomposition import decompose, extend_decomposition
from neurofoci.focus.decomposition.sample import VoxelSample
from neurofoci.focus.decomposition.surround import LocalSignals
from neurofoci.focus.features import measure
from neurofoci.focus.maps import z_maps
from neurofoci.focus.networks import shipped_networks
from neurofoci.focus.networks.spikes import SpikeNetwork, overall
from neurofoci.focus.preparation import high_passed, prepare
from neurofoci.focus.timecourses.haemodynamics import balloon, event_course
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.simulate.labelled import LabelledRun
from training.spikes import fit_spike_network

GRID = template_grid(5)
MASK = template_mask(GRID)
PLACES_MM = GRID.coordinates_mm(MASK)
N_VOLUMES, TR_S = 200, 2.0
SPIKES = event_course(np.array([50, 130, 171, 210, 333]), N_VOLUMES, TR_S)


def blob(centre_mm, sigma_mm=7):
    return np.exp(-((PLACES_MM - centre_mm) ** 2).sum(axis=1) / (2 * sigma_mm**2))


def run_of(*sources):
    series = 100 + np.random.default_rng(0).normal(size=(N_VOLUMES, len(PLACES_MM)))
    series += sum(np.outer(course, pattern) for course, pattern in sources)
    return prepare(series.astype(np.float32), MASK, GRID, TR_S)


def fluctuations(rng, n_volumes, n_courses):
    courses = signal.lfilter([1], [1, -0.7], rng.normal(size=(n_volumes, n_courses)), axis=0)
    return courses / courses.std(axis=0)


def examples(tr_s, duration_s=400, n_each=40):
    """Balloon responses in noise, then as many fluctuations, then as many courses with jolts."""
    rng, n_volumes = np.random.default_rng(0), round(duration_s / tr_s)
    courses = 0.15 * fluctuations(rng, n_volumes, 3 * n_each)
    for column in range(n_each):
        onsets_s = rng.uniform(15, duration_s - 25, 8)
        courses[:, column] += event_course(onsets_s, n_volumes, tr_s, balloon)
        courses[(onsets_s / tr_s).astype(int), -1 - column] += 1
    return high_passed(courses, tr_s), np.arange(3 * n_each) < n_each


@pytest.mark.parametrize(("tr_s", "duration_s"), [(0.5, 400), (1.2, 400), (2.5, 400), (2, 2400)])
def test_the_network_knows_spikes_of_a_shape_and_pace_that_it_never_saw(tr_s, duration_s):
    courses, spiking = examples(tr_s, duration_s)
    log_odds, _ = shipped_networks().spikes.either_way(courses, tr_s)
    assert roc_auc_score(spiking, overall(log_odds)) > 0.95


@pytest.mark.parametrize("sign", [1, -1])
def test_the_network_reads_polarity(sign):
    courses, spiking = examples(1.2)
    assert set(shipped_networks().spikes.either_way(sign * courses[:, spiking], 1.2)[1]) == {sign}


def test_a_course_is_judged_apart_from_its_scale_and_its_neighbours():
    courses, network = examples(2.0)[0], shipped_networks().spikes
    alone = network.log_odds(1000 * courses[:, [5]], 2.0)
    assert alone[0] == pytest.approx(network.log_odds(courses, 2.0)[5], abs=1e-3)


def test_a_short_training_learns_spikes_and_repeats_itself(tmp_path):
    rng = np.random.default_rng(0)
    real = [LabelledRun("a", fluctuations(rng, 400, 20), np.resize(["CSF", "Known Signal"], 20), 2)]
    fit_spike_network(real, seed=0, n_batches=120).save(tmp_path / "spikes.npz")
    courses, spiking = examples(2.0)
    log_odds = SpikeNetwork.load(tmp_path / "spikes.npz").log_odds(courses, 2.0)
    assert roc_auc_score(spiking, overall(log_odds)) > 0.8
    first, second = (fit_spike_network(real, 1, 5, n_jobs).weights for n_jobs in (1, 3))
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_cleaning_takes_a_network_out_of_a_course_and_leaves_spikes():
    """The best that any cleaning can do is a regression on the network's true time course."""
    network = high_passed(fluctuations(np.random.default_rng(1), N_VOLUMES, 1)[:, 0], TR_S)
    nodes = sum(blob([x, y, 30]) for x in (-40, 40) for y in (-50, 20))
    spikes, place_mm = high_passed(SPIKES, TR_S), np.array([-42, -50, 30])

    def fitted(*sources):
        signals = LocalSignals.of(VoxelSample.of(run_of((2 * network, nodes), *sources)))
        contrasts = signals.contrasts_around(place_mm)
        return contrasts, signals.fit_at(place_mm, contrasts)

    contrasts, fit = fitted((spikes, blob(place_mm)))
    raw, cleaned = (courses[:, fit.evidence.argmax()] for courses in (contrasts, fit.cleaned))
    ideal = raw - network * (network @ raw) / N_VOLUMES
    before, after, best = np.corrcoef(spikes, [raw, cleaned, ideal])[0, 1:]
    assert before < 0.5 and after > max(0.8, 0.88 * best)
    assert fit.evidence.max() > 15 and fitted()[1].evidence.max() < 1


def test_another_programs_components_keep_their_numbers_and_maps():
    network = fluctuations(np.random.default_rng(1), N_VOLUMES, 1)
    nodes = blob([-42, -20, 30], 10) + blob([42, -20, 30], 10)
    run = run_of((1.5 * network[:, 0], nodes), (2 * SPIKES, blob([30, 20, 10])))
    blurred = high_passed(SPIKES, TR_S) + 1.2 * np.random.default_rng(3).normal(size=N_VOLUMES)
    own = np.column_stack([network, blurred])
    mixing, record = extend_decomposition(run, own)
    assert np.corrcoef(blurred, high_passed(SPIKES, TR_S))[0, 1] < 0.7
    assert np.array_equal(mixing[:, :2], own) and record["local_copies"][0] == 2
    assert abs(np.corrcoef(mixing[:, 2], high_passed(SPIKES, TR_S))[0, 1]) > 0.8
    maps = z_maps(run, mixing, local_copies=record["local_copies"]).maps
    assert np.array_equal(maps[:2], z_maps(run, own).maps)
    assert PLACES_MM[maps[2].argmax()] == pytest.approx([30, 20, 10], abs=5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_weak_focus_is_found_under_a_strong_network(sign):
    network = fluctuations(np.random.default_rng(1), N_VOLUMES, 1)[:, 0]
    nodes = blob([-42, -20, 30], 10) + blob([42, -20, 30], 10) + blob([0, 40, 20], 10)
    run = run_of((1.5 * network, nodes), (sign * 2 * SPIKES, blob([-45, -15, 30])))
    table = measure(run, z_maps(run, decompose(run)[0]))
    best = table.loc[table["spike_odds"].idxmax()]
    assert (best["side"], best["polarity"]) == ("left", sign)
    assert list(best[["peak_x_mm", "peak_y_mm", "peak_z_mm"]]) == pytest.approx(
        [-45, -15, 30], abs=5
    )


def test_amplitude_and_connections_are_those_that_were_planted():
    lone, paired = high_passed(np.random.default_rng(1).normal(size=(N_VOLUMES, 2)), TR_S).T
    pair = blob([40, 10, 30], 10) + 0.8 * blob([-40, 10, 30], 10)
    run = run_of((3 * lone, blob([-40, -60, 30], 10)), (6 * paired, pair))
    table = measure(run, z_maps(run, np.column_stack([lone, paired])))
    assert table["amplitude"][1] / table["amplitude"][0] == pytest.approx(2, rel=0.2)
    assert list(table["mirror_correlation"]) == pytest.approx([0, 1], abs=0.15)
    assert list(table["distant_correlation"] > 0.5) == [False, True]
