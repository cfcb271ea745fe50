"""Differences in how the images were made: each is removed as a covariate, or stops the run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.acquisition.steps import steps_record
from neurofoci.cohort.acquisition.traits import (
    ABSENT,
    MAKE_FIELDS,
    SCANNER_FIELDS,
    RawSidecars,
    Stage,
    stage_of,
    trait_table,
)
from neurofoci.cohort.covariates.association import association, count_by_group, follows
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.overlap import MAX_EXPLAINED
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.outcome import Outcome, TwoGroups
from neurofoci.cohort.people.categories import POOLED, pooled_sites
from neurofoci.cohort.people.roles import SCANNER
from neurofoci.cohort.sample import Sample, SampleT
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.pet.frame_weights import frame_weights
from neurofoci.wording import listing

_PROCESSING_P = 0.01
_SETTING_P = 0.001  # a sidecar has dozens of settings
_WINDOW_TOLERANCE_MIN = 5  # a sixth of the usual 30-minute scan


def with_scanner(sample: SampleT, raw_sidecars: RawSidecars, is_exact: bool) -> SampleT:
    """Add a covariate for the scanner and its settings, unless the user's list `is_exact`.

    Processing that goes with the outcome stops the analysis, since no linear term undoes it.
    """
    sample = sample.with_notes(*_smoothing_notes(sample.scans))
    traits = _varying(trait_table(sample.members, raw_sidecars))
    fields, notes = _nuisance_fields(sample, traits, is_exact)
    sample = sample.with_notes(*notes)
    levels = _scanner_levels(traits, fields)
    before = CovariateFit(_terms(sample.covariates))
    after = CovariateFit(_terms(sample.covariates.assign(**{SCANNER: levels})))
    if before.rank == after.rank:
        return sample
    named = listing(name.rstrip("-") for name in fields)
    if is_exact:
        return sample.leaving_in(f"scanner ({named})")
    note = f"The covariate {SCANNER} stands for what differs in the images' names and sidecars"
    sample = sample.with_covariate(SCANNER, levels, f"{note}: {named}.")
    return replace(sample, scanner_fields=tuple(fields))


def scanners(traits: pd.DataFrame, fields: Sequence[str]) -> list[str]:
    """Each person's values of these fields, as one text."""
    chosen = traits.reindex(columns=list(fields), fill_value=ABSENT)
    return ["; ".join(row).casefold() for row in chosen.to_numpy()]


def _scanner_levels(traits: pd.DataFrame, fields: Sequence[str]) -> list[str]:
    """Scanners with too few people are pooled, by their make and field strength."""
    levels = pooled_sites(scanners(traits, fields))
    makes = pooled_sites(scanners(traits, [name for name in fields if name in MAKE_FIELDS]))
    return [
        f"{level} {make}".strip() if level == POOLED else level
        for level, make in zip(levels, makes, strict=True)
    ]


def _terms(covariates: pd.DataFrame) -> Array:
    return Encoding.of(covariates).columns(covariates)


def _varying(traits: pd.DataFrame) -> pd.DataFrame:
    """Of a field with its own value for most people, only its presence can tell anything."""
    columns = {}
    for name, column in traits.items():
        people_per_value = 2 if stage_of(name) is Stage.SCANNER else 5
        if column.nunique() > max(2, len(traits) / people_per_value):
            is_skipped_step = (column == ABSENT) & (stage_of(name) is Stage.STEP)
            column = column.where(is_skipped_step, "given")
        if column.nunique() > 1:
            columns[name] = column
    return pd.DataFrame(columns, traits.index)


def _nuisance_fields(
    sample: Sample[Any], traits: pd.DataFrame, is_exact: bool
) -> tuple[list[str], list[str]]:
    """The traits that make up the covariate for the scanner, and notes on the others.

    Another scanner brings other settings with it, so those are judged beyond the scanner.
    """
    fields = [name for name in SCANNER_FIELDS if name in traits]
    if sample.outcome is None:
        is_processing = (Stage.STEP, Stage.RECONSTRUCTION)
        further = [name for name in traits if stage_of(name) in is_processing]
        return fields + [name for name in further if _truly_differs(name, traits[name])], []
    outcome = sample.outcome
    given = _terms(sample.covariates)
    beyond = _terms(sample.covariates.assign(**{SCANNER: _scanner_levels(traits, fields)}))
    unstated = []
    for name, column in traits.items():
        stage = stage_of(name)
        is_judged_alone = stage is Stage.SCANNER or (stage is Stage.STEP and is_exact)
        p = association(column, outcome.bounded(), given if is_judged_alone else beyond)
        is_removable = not is_exact and _explained(column, outcome) <= MAX_EXPLAINED
        differs = _truly_differs(name, column)
        if differs and stage in (Stage.STEP, Stage.RECONSTRUCTION):
            if p < _PROCESSING_P:
                raise _unlike(outcome, name, column)
            fields.append(name)
        elif p >= _SETTING_P or (stage is Stage.SCANNER and is_exact):
            continue
        elif is_removable:
            fields.append(name)
        elif differs:
            raise _unlike(outcome, name, column)
        else:
            unstated.append(name)
    note = (
        f"Only some sidecars state {listing(unstated, 4)}, and that goes with the {outcome.noun}. "
        "Check that all were scanned alike."
    )
    removed = [name for name in dict.fromkeys(fields) if name not in unstated]
    return removed, [note] if unstated else []


def _truly_differs(name: str, column: pd.Series) -> bool:
    """Converters differ in what they write down, so a missing field alone proves nothing."""
    is_done_or_not = stage_of(name) is Stage.STEP or name.endswith("-")
    return is_done_or_not or column[column != ABSENT].nunique() > 1


def _explained(column: pd.Series, outcome: Outcome) -> float:
    values = outcome.bounded()
    means = pd.Series(values).groupby(column).transform("mean")
    return float(means.var(ddof=0) / (values.var() or 1))


def check_pet_times(sample: Sample[Any], window_min: tuple[float, float] | None) -> None:
    """Uptake changes with the time after the injection, so that must not go with the outcome."""
    if sample.outcome is None or not sample.members[0].scan.kind.has_tracer:
        return
    terms = _terms(sample.covariates)
    for scans in zip(*(member.scans for member in sample.members), strict=True):
        minutes = pd.Series([middle_min(scan, window_min) for scan in scans])
        is_known = minutes.notna().to_numpy()
        values = sample.outcome.bounded()[is_known]
        if minutes.nunique() < 2 or not np.ptp(values):
            continue
        slope = np.polyfit(values, minutes[is_known], 1)[0]
        is_large = abs(slope) * np.ptp(values) > _WINDOW_TOLERANCE_MIN
        if is_large and association(minutes[is_known], values, terms[is_known]) < _PROCESSING_P:
            rounded = (5 * (minutes / 5).round()).map("about {:.0f}".format)
            fix = "Give a --pet-window that every scan covers."
            shown = rounded.where(is_known, ABSENT)
            raise _unlike(sample.outcome, "minutes after the injection", shown, fix)


def check_registration_route(lacks_t1w: Array, outcome: Outcome | None) -> None:
    """Raw PET is registered less closely without a T1w, so that must not go with the outcome."""
    if outcome is not None and follows(lacks_t1w, outcome.values):
        raise InputError(
            f"{count_by_group(lacks_t1w, outcome.values)} have no T1w. Their coarser registration "
            "would look like an effect. Add the T1w scans, or register everyone without one: give "
            '--bids-filter-file with {"t1w": {"acquisition": "none"}}.'
        )


def middle_min(scan: ScanRecord, window_min: tuple[float, float] | None) -> float:
    n_frames = read_header(scan.path).n_volumes
    window_s = frame_weights(str(scan.path), scan.metadata, n_frames, window_min).window_s
    return sum(window_s) / 120 if window_s else np.nan


def _unlike(
    outcome: Outcome,
    name: str,
    column: pd.Series,
    fix: str = "Make all images in one way, or choose alike ones with --bids-filter-file.",
) -> InputError:
    def counts(values: pd.Series) -> str:
        shown = (name + v if name.endswith("-") and v != ABSENT else v[:60] for v in values)
        return listing((f"{value} ({n})" for value, n in Counter(shown).most_common()), 4)

    told = f"they have {counts(column)}"
    if isinstance(outcome, TwoGroups):
        patients, controls = column[outcome.values], column[~outcome.values]
        told = (
            f"{outcome.patients} has {counts(patients)}; {outcome.reference} has {counts(controls)}"
        )
    return InputError(
        f"The images differ in {name.rstrip('-')}, and that goes with the {outcome.noun}: {told}. "
        f"It would look like an effect. {fix}"
    )


def _smoothing_notes(scans: Sequence[ScanRecord]) -> list[str]:
    widths = steps_record(scans)["smoothing"]
    if not (stated := [width for width in widths if width != "none"]):
        return []
    return [
        f"{'Some' if 'none' in widths else 'The'} images were already smoothed, by "
        f"{' or '.join(stated)}. The smoothing here comes on top of that; --fwhm 0 adds none."
    ]
