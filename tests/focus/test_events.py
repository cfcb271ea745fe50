"""Spike times on the scan's clock, the task, and an EEG's markers."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from neurofoci.errors import InputError
from neurofoci.focus.eeg.glm import SpikeModel
from neurofoci.focus.eeg.misfit import better_shift_s
from neurofoci.focus.events.discharges import discharges_in
from neurofoci.focus.events.table import Events, read_events
from neurofoci.focus.events.task import task_in
from neurofoci.focus.features.task import task_correlation
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.timecourses.haemodynamics import event_course
from tests.commands import tool

N_VOLUMES, TR_S = 150, 2.0
SPIKES_S = np.array([12.5, 40, 77.25, 121, 160, 203.5, 251, 280])
VOLUMES_S = np.arange(N_VOLUMES) * TR_S
TIMELINE = Timeline(VOLUMES_S, np.zeros(N_VOLUMES, bool), TR_S)


def table(onsets_by_type, duration=0):
    rows = [(time, duration, kind) for kind, times in onsets_by_type.items() for time in times]
    return read_events(pd.DataFrame(rows, columns=["onset", "duration", "trial_type"]))


def spikes_in(events):
    return discharges_in(events, ["spike"], N_VOLUMES, TR_S)["spike"]


@pytest.mark.parametrize(
    "triggers",
    [
        {"Response/R128": 24 + VOLUMES_S},
        {"marker 7": 24 + VOLUMES_S},
        {"Scanner trigger": np.delete(24 + VOLUMES_S, 50)},
        {"slice": 24 + np.arange(N_VOLUMES * 10) * 0.2},
        {"TTL": np.concatenate([[2, 4, 6], 24 + VOLUMES_S])},
        {"Scan start": [24]},
        {"Sync On": 1 + np.arange(200) * 2.0, "R128": 24 + VOLUMES_S},
    ],
)
def test_onsets_on_the_eegs_clock_are_counted_from_the_first_trigger(triggers):
    found = spikes_in(table(triggers | {"spike": [*SPIKES_S + 24, 350, 390]}))
    assert found.onsets_s == pytest.approx(SPIKES_S)
    assert (found.offset_s, found.n_unexplained) == (24, 0)


@pytest.mark.parametrize(
    "others",
    [
        {"R128": np.arange(-3, N_VOLUMES) * TR_S},
        {"trigger": [30, 95, 170]},
        {"picture": 10 + np.arange(60) * TR_S},
    ],
)
def test_a_table_on_the_scanners_clock_is_not_moved(others):
    assert spikes_in(table(others | {"spike": SPIKES_S})).onsets_s == pytest.approx(SPIKES_S)


@pytest.mark.parametrize(
    ("events", "duration", "message"),
    [
        ({"spike": SPIKES_S / 60}, 0, "seem to be minutes"),
        ({"spike": SPIKES_S}, 70, "seem to be milliseconds"),
        ({"spike": SPIKES_S, "R128": 24 + np.arange(155) * TR_S}, 0, "span 155 volumes"),
    ],
)
def test_times_that_cannot_be_trusted_name_their_cause(events, duration, message):
    with pytest.raises(InputError, match=message):
        spikes_in(table(events, duration))


def test_a_row_that_is_there_twice_counts_once_and_long_seizures_are_no_fault():
    assert spikes_in(table({"spike": np.repeat(SPIKES_S, 2)})).onsets_s == pytest.approx(SPIKES_S)
    seizures = discharges_in(table({"seizure": [20, 120, 230]}, 45), ["seizure"], N_VOLUMES, TR_S)
    assert list(seizures["seizure"].durations_s) == [45] * 3


def slow_noise(n_courses):
    noise = np.random.default_rng(0).normal(size=(N_VOLUMES, n_courses))
    return high_passed(signal.lfilter([1], [1, -0.7], noise, axis=0), TR_S)


@pytest.mark.parametrize(
    ("late_s", "size", "expected"), [(14, 6, -14), (0, 6, None), (14, 0, None)]
)
def test_spikes_that_fit_at_another_time_give_the_shift(late_s, size, expected):
    mixing = slow_noise(20)
    mixing[:, 3] += size * event_course(SPIKES_S, N_VOLUMES, TR_S)
    events = {"spike": Events(SPIKES_S + late_s, 0 * SPIKES_S)}
    model = SpikeModel.of("spike", events, TIMELINE, None, np.random.default_rng(0))
    assert better_shift_s(model, mixing) == expected


@pytest.mark.parametrize(
    ("task_name", "kind", "duration", "is_task"),
    [
        ("motor", "left hand", 0, True),
        ("forrest", "speech", 0, True),
        ("rest", "eyes open", 20, True),
        ("rest", "type 1", 0, False),
        ("motor", "Spike-wave", 0, False),
        ("motor", "IED_left", 0, False),
        ("motor", "asked for", 0, False),
    ],
)
def test_rows_that_may_mark_discharges_are_never_a_task(task_name, kind, duration, is_task):
    events = table({kind: SPIKES_S, "R128": VOLUMES_S}, duration)
    assert list(task_in(events, task_name, ["Asked for"], N_VOLUMES, TR_S)) == [kind] * is_task


def test_a_late_response_follows_the_task_and_slow_noise_hardly_ever_does():
    blocks = Events(np.arange(10.0, 300, 50), np.full(6, 25.0))
    late = event_course(blocks.onsets_s + 2, N_VOLUMES, TR_S, durations_s=25)
    courses = slow_noise(500)
    courses[:, 0] = high_passed(late, TR_S) + 0.75 * courses[:, 0]
    correlations = task_correlation(courses, {"tap": blocks}, TIMELINE)
    assert correlations[0] == pytest.approx(0.8, abs=0.08)  # 1 / sqrt(1 + 0.75²)
    assert np.count_nonzero(correlations[1:]) <= 3


MARKERS = [(24 + time, "R128") for time in VOLUMES_S[:20]] + [(36.5, "spike"), (3, "eyes closed")]
MARKERS += [(50.25, "spike"), (69, "spike")]


def write_brainvision(folder, markers):
    """At 200 Hz. Positions count from 1."""
    common = "[Common Infos]\nCodepage=UTF-8\nDataFile=eeg.eeg\n"
    (folder / "eeg.vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile=eeg.vmrk\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=1\n"
        "SamplingInterval=5000\n[Binary Infos]\nBinaryFormat=INT_16\n"
        "[Channel Infos]\nCh1=Cz,,1,uV\n"
    )
    lines = ["Mk1=New Segment,,1,1,0"]
    for number, (time_s, name) in enumerate(markers, 2):
        kind = "Response" if name == "R128" else "Comment"
        lines.append(f"Mk{number}={kind},{name},{round(200 * time_s) + 1},1,0")
    header = f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
    (folder / "eeg.vmrk").write_text(header + "\n".join(lines) + "\n")
    (folder / "eeg.eeg").write_bytes(bytes(2 * 200 * 200))


def write_edf(folder, markers):
    """One record of 70 s, with one channel and the annotations."""
    notes = "+0\x14\x14\0" + "".join(f"+{time_s:g}\x14{name}\x14\0" for time_s, name in markers)
    fields = [("0", 8), ("X X X X", 80), ("Startdate X X X X", 80), ("01.01.20", 8)]
    fields += [("10.00.00", 8), (768, 8), ("EDF+C", 44), (1, 8), (70, 8), (2, 4)]
    for values, width in [
        (("Cz", "EDF Annotations"), 16),
        (("", ""), 80),
        (("uV", ""), 8),
        *(((limit, limit), 8) for limit in (-100, 100, -32768, 32767)),
        (("", ""), 80),
        ((700, 500), 8),
        (("", ""), 32),
    ]:
        fields += [(value, width) for value in values]
    header = "".join(str(value).ljust(width) for value, width in fields).encode()
    (folder / "eeg.edf").write_bytes(header + bytes(1400) + notes.encode().ljust(1000, b"\0"))


@pytest.mark.parametrize("name", ["eeg.vhdr", "eeg.vmrk", "eeg.edf"])
def test_an_eegs_markers_are_written_on_the_scanners_clock(tmp_path, name):
    write_brainvision(tmp_path, MARKERS)
    write_edf(tmp_path, MARKERS)
    assert tool("spikes", tmp_path / name, tmp_path / "events.tsv") == 0
    events = pd.read_csv(tmp_path / "events.tsv", sep="\t")
    assert list(events["onset"]) == [-21, 12.5, 26.25]
    assert list(events["trial_type"]) == ["eyes closed", "spike", "spike"]
    assert tool("spikes", tmp_path / name, tmp_path / "events.tsv") == 64


def test_an_eeg_of_two_scans_needs_a_choice_and_one_without_triggers_a_name(tmp_path, capsys):
    second = [(time_s + 100, name) for time_s, name in MARKERS]
    write_brainvision(tmp_path, MARKERS + second)
    eeg, events = tmp_path / "eeg.vhdr", tmp_path / "events.tsv"
    assert tool("spikes", eeg, events) == 64
    assert "2: 20 triggers from 124.0 s" in capsys.readouterr().err
    assert tool("spikes", eeg, events, "--scan", 2, "--skip", 3) == 0
    assert list(pd.read_csv(events, sep="\t")["onset"]) == [-27, 6.5, 20.25]
    write_brainvision(tmp_path, MARKERS[20:])
    assert tool("spikes", eeg, tmp_path / "other.tsv") == 65
    assert "--trigger. It has: spike (3), eyes closed (1)" in capsys.readouterr().err


def test_without_mne_the_tool_says_what_to_install(tmp_path, monkeypatch, capsys):
    write_edf(tmp_path, MARKERS)
    monkeypatch.setitem(sys.modules, "mne", None)
    assert tool("spikes", tmp_path / "eeg.edf", tmp_path / "events.tsv") == 66
    assert "neurofoci[eeg]" in capsys.readouterr().err


def test_a_start_of_the_scan_without_an_onset_is_refused():
    rows = pd.DataFrame({"onset": [24.5, 40.0], "trial_type": ["scan start", "spike"]})
    (found,) = discharges_in(read_events(rows), ["spike"], N_VOLUMES, TR_S).values()
    assert found.onsets_s.tolist() == [15.5]
    with pytest.raises(InputError, match="scan start has no readable onset"):
        discharges_in(read_events(rows.assign(onset=[None, 40.0])), ["spike"], N_VOLUMES, TR_S)
