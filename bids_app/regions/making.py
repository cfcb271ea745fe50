"""Differences in how the images were made: each is removed as a covariate, or stops the run."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.checks import CHILD_TEMPLATE
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions.comparison import Comparison
from bids_app.regions.covariates import POOLED, pooled_sites
from bids_app.regions.traits import ABSENT, RawSidecars, steps_record, table_of
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.pet.frame_weights import frame_weights
from neurofoci.regions import nuisance
from neurofoci.regions.covariates import MAX_EXPLAINED, CovariateFit, Encoding, association

SCANNER, HEAD_SIZE = "scanner (files)", "head size"
_MAKE = ("Manufacturer", "MagneticFieldStrength")
_SCANNER_FIELDS = (
    *_MAKE,
    *("ManufacturersModelName", "InstitutionName", "DeviceSerialNumber", "StationName"),
    *("acq-", "task-", "dir-"),
)
_AFTER_THE_SCANNER = r"-$|Modulated|SkullStripped|(?i:smooth|fwhm|pvc|partialvolume|suvr)|Pipeline"
_PROCESSING = (
    rf"{_AFTER_THE_SCANNER}|^Units$|Correct(ed|ion)$|Recon(?!Matrix)|Reference(Region|Mask)"
)
# Free text and the converter's name may betray another scanner, but change no image themselves.
_LABELS = r".Description$|^ProtocolName|^Institution.|^Conversion|^Bids|(?i:heudiconv|bids)Version"
_PROCESSING_P, _OTHER_P = 0.01, 0.001  # sidecars have dozens of other fields
_WINDOW_TOLERANCE_MIN = 5  # a sixth of the usual 30-minute scan


def with_scanner(
    comparison: Comparison, raw_sidecars: RawSidecars, settings: Settings
) -> Comparison:
    """Remove by default what the images' making adds to the covariates, or else stop.

    Processing that goes with the outcome stops the analysis, since no linear term undoes it.
    """
    if not comparison.members:
        return comparison
    comparison = _with_image_notes(with_head_size(comparison, settings))
    _check_windows(comparison, settings)
    table = _varying(table_of(comparison.members, raw_sidecars))
    by_default = settings.study.covariates is None
    fields, notes = _nuisance_fields(comparison, table, by_default)
    comparison, levels = (
        replace(comparison, notes=(*comparison.notes, *notes)),
        _levels(table, fields),
    )
    terms = _terms(comparison.covariates), _terms(comparison.covariates.assign(**{SCANNER: levels}))
    if CovariateFit(terms[0]).rank == CovariateFit(terms[1]).rank:
        return comparison
    named = listing([name.rstrip("-") for name in fields])
    if not by_default:
        return replace(comparison, not_removed=(*comparison.not_removed, f"scanner ({named})"))
    note = f"The covariate {SCANNER} stands for what differs in the images' names and sidecars"
    return replace(
        comparison.with_covariate(SCANNER, levels, f"{note}: {named}."),
        scanner_fields=tuple(fields),
    )


def scanners(table: pd.DataFrame, fields: Sequence[str]) -> list[str]:
    own = table.reindex(columns=list(fields), fill_value=ABSENT)
    return ["; ".join(row).casefold() for row in own.to_numpy()]


def _levels(table: pd.DataFrame, fields: Sequence[str]) -> list[str]:
    """Scanners with too few people are pooled, by their make and field strength."""
    own = pooled_sites(scanners(table, fields))
    makes = pooled_sites(scanners(table, [name for name in fields if name in _MAKE]))
    return [
        f"{one} {make}".strip() if one == POOLED else one
        for one, make in zip(own, makes, strict=True)
    ]


def _terms(covariates: pd.DataFrame) -> Array:
    return Encoding.of(covariates).columns(covariates)


def _varying(table: pd.DataFrame) -> pd.DataFrame:
    """Of a field with a value of its own for most people, only its presence can tell anything."""
    columns = {}
    for name, column in table.items():
        if column.nunique() > max(2, len(table) / (2 if name in _SCANNER_FIELDS else 5)):
            is_step = bool(re.search(_AFTER_THE_SCANNER, name))
            columns[name] = column.where((column == ABSENT) & is_step, "given")
        else:
            columns[name] = column
    return pd.DataFrame(
        {name: own for name, own in columns.items() if own.nunique() > 1}, table.index
    )


def _nuisance_fields(
    comparison: Comparison, table: pd.DataFrame, by_default: bool
) -> tuple[list[str], list[str]]:
    """The traits that make up the covariate for the scanner, and notes on the others.

    Another scanner brings other settings with it, so those are judged beyond the scanner.
    """
    values, covariates = comparison.outcome.values, comparison.covariates
    hints = [name for name in table if _is_only_a_hint(name, table)]
    fields = [name for name in _SCANNER_FIELDS if name in table and name not in hints]
    given, beyond = (
        _terms(covariates),
        _terms(covariates.assign(**{SCANNER: _levels(table, fields)})),
    )
    left_in: list[str] = []
    for name, column in table.items():
        is_step = re.search(_AFTER_THE_SCANNER, name) and not by_default
        p = association(column, values, given if name in fields or is_step else beyond)
        is_removable = by_default and _explained(column, values) <= MAX_EXPLAINED
        if name in fields:
            if p < _OTHER_P and by_default and not is_removable:
                raise _unlike(comparison, name, column)
        elif re.search(_PROCESSING, name) and name not in hints:
            if p < _PROCESSING_P:
                raise _unlike(comparison, name, column)
            fields.append(name)
        elif p < _OTHER_P:
            if not (is_removable or name in hints):
                raise _unlike(comparison, name, column)
            (fields if is_removable else left_in).append(name)
    note = (
        f"The sidecars' {listing(left_in, 4)} go with the {comparison.outcome.noun}. Check that "
        "all were scanned alike."
    )
    return fields, [note] if left_in else []


def _is_only_a_hint(name: str, table: pd.DataFrame) -> bool:
    """Whether a trait differs only as a label does, or only in being written down."""
    if re.search(_LABELS, name) and name not in _SCANNER_FIELDS:
        return True
    is_absent = table[name] == ABSENT
    if table[name][~is_absent].nunique() > 1:
        return False
    if name.startswith("Pipeline"):
        return True
    converter = table.get("ConversionSoftwareVersion")
    if converter is None or ABSENT in set(converter) or re.search(_AFTER_THE_SCANNER, name):
        return False
    return bool(is_absent.groupby(converter).nunique().max() == 1)


def _explained(column: pd.Series, values: Array) -> float:
    means = pd.Series(1.0 * values).groupby(column).transform("mean")
    return float(means.var(ddof=0) / (values.var() or 1))


def _check_windows(comparison: Comparison, settings: Settings) -> None:
    """Uptake changes with the time after the injection, so that must not go with the outcome."""
    if not comparison.members[0].scan.kind.has_tracer:
        return
    values, terms = comparison.outcome.values, _terms(comparison.covariates)
    for scans in zip(*(member.scans for member in comparison.members), strict=True):
        minutes = pd.Series([_middle_min(scan, settings) for scan in scans], name="minutes")
        known = minutes.notna().to_numpy()
        if minutes.nunique() < 2 or not np.ptp(1.0 * values[known]):
            continue
        slope = np.polyfit(1.0 * values[known], minutes[known], 1)[0]
        is_large = abs(slope) * np.ptp(1.0 * values[known]) > _WINDOW_TOLERANCE_MIN
        if is_large and association(minutes[known], values[known], terms[known]) < _PROCESSING_P:
            shown = (5 * (minutes / 5).round()).map("about {:.0f}".format).where(known, ABSENT)
            fix = "Give a --pet-window that every scan covers."
            raise _unlike(comparison, "minutes after the injection", shown, fix)


def _middle_min(scan: Scan, settings: Settings) -> float:
    n_frames, wanted = read_header(scan.path).n_volumes, settings.preprocessing.pet_window_min
    window_s = frame_weights(scan.path, scan.metadata, n_frames, wanted).window_s
    return sum(window_s) / 120 if window_s else np.nan


def _unlike(
    comparison: Comparison,
    name: str,
    column: pd.Series,
    fix: str = "Make all images in one way, or choose alike ones with --bids-filter-file.",
) -> InputError:
    def counts(values: pd.Series) -> str:
        shown = (name + v if name.endswith("-") and v != ABSENT else v[:60] for v in values)
        return listing([f"{value} ({n})" for value, n in Counter(shown).most_common()], 4)

    outcome, told = comparison.outcome, f"they have {counts(column)}"
    if not comparison.outcome_column:
        sides = zip(comparison.group_sizes, outcome.strata, strict=True)
        told = "; ".join(f"{group} has {counts(column[rows])}" for group, rows in sides)
    return InputError(
        f"{comparison.title}: the images differ in {name.rstrip('-')}, and that goes with the "
        f"{outcome.noun}: {told}. It would look like an effect. {fix}"
    )


def _with_image_notes(comparison: Comparison) -> Comparison:
    notes, space = [], comparison.scans[0].space or ""
    widths = steps_record(comparison.scans)["smoothing"]
    if stated := [width for width in widths if width != "none"]:
        notes.append(
            f"{'Some' if 'none' in widths else 'The'} images were already smoothed, by "
            f"{' or '.join(stated)}. The smoothing here comes on top of that; --fwhm 0 adds none."
        )
    if CHILD_TEMPLATE.search(space):
        notes.append(f"{space} is a template of children, but regions are named as in adults.")
    return replace(comparison, notes=(*comparison.notes, *notes))


def with_head_size(comparison: Comparison, settings: Settings) -> Comparison:
    """Where the table has no head size, and preprocessing or CAT12 has measured it."""
    measured = [m.scan for m in comparison.members if _head_size(m.scan)]
    roles = set(map(nuisance.role_of, [*comparison.covariates, comparison.outcome_column]))
    if not measured or nuisance.HEAD_SIZE in roles or not measured[0].kind.is_modulated:
        return comparison
    if settings.study.covariates is not None:
        not_removed = tuple(dict.fromkeys([*comparison.not_removed, HEAD_SIZE]))
        return replace(comparison, not_removed=not_removed)
    lacking = [member.scan for member in comparison.members if not _head_size(member.scan)]
    if lacking and not settings.study.drop_incomplete:
        raise InputError(
            f"{comparison.title}: the head size is known for {len(measured)} people, but not for "
            f"{listing([scan.participant_id for scan in lacking])}. Restore their cat_*.xml report "
            "or sidecar, add a TIV column, choose other --covariates, or leave these people out "
            "with --drop-incomplete."
        )
    comparison = comparison.with_scans({}, dict.fromkeys(lacking, "no value for head size"))
    sources = {scan.metadata.get("HeadSizeSource", "skull") for scan in measured}
    note = "Head size was measured from each T1w."
    if "brain mask" in sources:
        note = (
            "Some T1w scans have no skull, so head size was taken from the brain's outline. "
            "That shrinks with atrophy; give a TIV column if you have one."
        )
    elif "CAT12" in sources:
        note = "Head size is the TIV in CAT12's reports."
    return comparison.with_covariate(HEAD_SIZE, list(map(_head_size, measured)), note)


def _head_size(scan: Scan) -> float:
    """In mL, or 0 if it is unknown."""
    size = scan.metadata.get("HeadSize")
    return float(size) if isinstance(size, int | float) and size > 0 else 0.0
