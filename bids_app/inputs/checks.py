"""The checks that take seconds, made on every scan before any work starts."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bids_app.engine import terminal
from bids_app.inputs.pipelines import with_spm_smoothing
from bids_app.inputs.scan import Scan
from neurofoci.cohort.acquisition.steps import smoothing_mm
from neurofoci.confounds import read_confounds
from neurofoci.errors import InputError
from neurofoci.focus.preparation import require_length, require_tr
from neurofoci.imaging.nifti import Header, read_header
from neurofoci.preprocess.bold.echoes import check_echoes
from neurofoci.preprocess.bold.slice_timing import start_time
from neurofoci.preprocess.pet.frame_weights import frame_weights

CHILD_TEMPLATE = re.compile("pediatric|infant|neonat|dhcp|nihpd", re.IGNORECASE)


def check_scans(
    scans: Iterable[Scan],
    with_metadata: Callable[[Scan], Scan],
    pet_window_min: tuple[float, float] | None = None,
    n_dummy: int = 0,
) -> tuple[dict[Scan, Scan], dict[Scan, InputError]]:
    """Each sound scan with its metadata filled in, and the fault of each other one."""
    sound, faults = {}, {}
    for scan in dict.fromkeys(scans):
        try:
            sound[scan] = _checked(with_metadata(scan), pet_window_min, n_dummy)
        except InputError as error:
            faults[scan] = error
    if spaces := {s.space for s in sound if s.space and CHILD_TEMPLATE.search(s.space)}:
        terminal.note(
            f"{terminal.listing(sorted(spaces))} is a template of children. The tissue maps and "
            "region names used here are those of adults, so they fit only roughly."
        )
    runs = (scan for scan in sound.values() if scan.modality == "bold" and scan.space)
    if smoothed := next(filter(smoothing_mm, runs), None):
        terminal.note(f"{smoothed.path.name} is already smoothed. --fwhm 0 adds no more.")
    return sound, faults


def _checked(scan: Scan, pet_window_min: tuple[float, float] | None, n_dummy: int) -> Scan:
    header = read_header(scan.path)
    scan = with_spm_smoothing(scan, header)
    needed = [scan.mask, scan.lesion, *(echo.path for echo in scan.echoes)]
    if scan.t1w and not scan.space:
        needed.append(scan.t1w.path)
    for path in filter(None, needed):
        read_header(path)
    if scan.kind.has_tracer:
        frame_weights(scan.path, scan.metadata, header.n_volumes, pet_window_min)
        return scan
    if scan.modality != "bold":
        if header.n_volumes > 1:
            raise InputError(
                f"{scan.path}: it holds {header.n_volumes} volumes. Give one 3D image a person."
            )
        return scan
    require_length(scan.path, header.n_volumes - n_dummy)
    if scan.confounds:
        read_confounds(scan.confounds, scan.path, header.n_volumes)
    metadata = scan.metadata | {"RepetitionTime": _tr_s(scan, header)}
    if not scan.space:
        start_time(scan.path, metadata, header.grid)
    if scan.echoes:
        _check_echo_times(scan.echoes)
        check_echoes([echo.path for echo in scan.echoes])
    return replace(scan, metadata=metadata)


def _check_echo_times(echoes: Sequence[Scan]) -> None:
    earlier = []
    for echo in echoes:
        stated = echo.metadata.get("EchoTime")
        if not isinstance(stated, int | float) or stated <= 0 or stated in earlier:
            raise InputError(
                f"{echo.path}: its EchoTime is {stated or 'not given'}. Echoes are combined by "
                "their times: give each its own, in seconds, in its JSON sidecar."
            )
        earlier.append(stated)


def _tr_s(scan: Scan, header: Header) -> float:
    stated: Any = scan.metadata.get("RepetitionTime", header.tr_s)
    try:
        if "RepetitionTime" not in scan.metadata and "VolumeTiming" in scan.metadata:
            gaps = np.diff(np.array(scan.metadata["VolumeTiming"], float))
            stated = gaps.mean() if np.ptp(gaps) < 0.01 * gaps.mean() else "uneven"
    except (TypeError, ValueError):
        stated = "unreadable"
    fix = "Volumes must be evenly spaced, with RepetitionTime in seconds in the JSON sidecar."
    tr_s = require_tr(scan.path, stated, fix)
    if header.tr_s and abs(header.tr_s - tr_s) >= 1e-3:
        terminal.note(
            f"{scan.path.name}: using the sidecar's TR of {tr_s:g} s, not the header's "
            f"{header.tr_s:g} s."
        )
    return tr_s
