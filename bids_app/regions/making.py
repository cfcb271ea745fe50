"""How each image was made, by its name and sidecars, so that unlike images are not compared."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions.comparison import Comparison, Participant
from bids_app.regions.covariates import pooled_sites
from neurofoci.errors import InputError
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.frames import frame_weights
from neurofoci.regions import nuisance
from neurofoci.regions.covariates import MAX_EXPLAINED, CovariateFit, Encoding, association

RawSidecars = Callable[[Scan], dict[str, Any]]
SCANNER, HEAD_SIZE = "scanner (files)", "head size"
_ABSENT, _WINDOW = "not given", "minutes after the injection"
_SCANNER_FIELDS = """InstitutionName Manufacturer ManufacturersModelName DeviceSerialNumber
StationName MagneticFieldStrength acq- task- dir-"""
_PROCESSING_FIELDS = (
    r"-$|^Units$|Modulated|SkullStripped|Smooth|FWHM|PVC|Correct(ed|ion)$|Recon|"
    r"Pipeline|name's|minutes|Reference(Region|Mask)"
)
# What belongs to the person or the day, and says nothing of how the image was made.
_PERSONAL = (
    r"(?i)^(sub|ses|run|group|dx|diagnosis)-$|patient|subject|participant|diagnos|^group|sex|"
    r"gender|^age|body|source|intended|paired|headsize$|date|uid|comment|^(Acquisition|Series|Study)(Time|Number|ID)|^TimeZero|injected|glucose|^Frame|SpatialReference"
)
_PROCESSING_P, _OTHER_P = 0.01, 0.001  # sidecars have dozens of other fields


def traits(scan: Scan, raw_sidecars: RawSidecars, settings: Settings) -> dict[str, str]:
    """Every entity, as "pvc-", and every sidecar field that may say how the image was made."""
    found: dict[str, Any] = raw_sidecars(scan) | scan.metadata
    found |= {f"{key}-": value for key, value in scan.entities.items()}
    if prefix := re.match(r"[a-z0-9]*(?=sub-)|s?\d*(m0?w)*[pc][1-3]r?", scan.path.name):
        found["the name's prefix"] = prefix[0] or "none"
    if scan.kind.has_tracer:
        n_frames, wanted = read_header(scan.path).n_volumes, settings.preprocessing.pet_window_min
        if window_s := frame_weights(scan.path, scan.metadata, n_frames, wanted).window_s:
            found[_WINDOW] = f"about {10 * round(sum(window_s) / 1200)}"
    return {name: str(value) for name, value in found.items() if not re.search(_PERSONAL, name)}


def table_of(
    members: Sequence[Participant], raw_sidecars: RawSidecars, settings: Settings
) -> pd.DataFrame:
    """A row per person, and a column for each trait. Two visits that differ are both given."""
    rows = []
    for member in members:
        own = [traits(scan, raw_sidecars, settings) for scan in member.scans]
        names = dict.fromkeys(name for one in own for name in one)
        rows.append(
            {n: " then ".join(dict.fromkeys(one.get(n, _ABSENT) for one in own)) for n in names}
        )
    return pd.DataFrame(rows, range(len(rows))).fillna(_ABSENT)


def scanners(table: pd.DataFrame, fields: Sequence[str]) -> list[str]:
    own = table.reindex(columns=list(fields), fill_value=_ABSENT)
    return ["; ".join(row).casefold() for row in own.itertuples(index=False)]


def with_scanner(
    comparison: Comparison, raw_sidecars: RawSidecars, settings: Settings
) -> Comparison:
    """Remove by default what the images' making adds to the covariates, or else stop.

    Processing that goes with the outcome stops the analysis, since no linear term undoes it.
    """
    table = table_of(comparison.members, raw_sidecars, settings)
    values, by_default = comparison.outcome.values, settings.study.covariates is None
    terms, fields = Encoding.of(comparison.covariates).columns(comparison.covariates), []
    for name, column in table.items():
        is_scanner, is_processing = (
            name in _SCANNER_FIELDS.split(),
            re.search(_PROCESSING_FIELDS, name),
        )
        if not 1 < column.nunique() <= (len(table) if is_scanner else max(2, len(table) / 5)):
            continue
        p = association(column, values, terms)
        is_unlike = (
            p < _PROCESSING_P
            if is_processing and not is_scanner
            else p < _OTHER_P and (not by_default or _explained(column, values) > MAX_EXPLAINED)
        )
        if is_scanner and not is_processing and not by_default:
            fields.append(name)
        elif is_unlike:
            raise _unlike(comparison, name, column)
        elif is_scanner or is_processing or p < _OTHER_P:
            fields.append(name)
    levels = pooled_sites(scanners(table, fields)) if fields else []
    both = comparison.covariates.assign(**{SCANNER: levels}) if fields else comparison.covariates
    if CovariateFit(Encoding.of(both).columns(both)).rank == CovariateFit(terms).rank:
        return comparison
    named = listing([name.rstrip("-") for name in fields])
    if not by_default:
        return replace(comparison, not_removed=(*comparison.not_removed, f"scanner ({named})"))
    note = (
        f"The covariate {SCANNER} stands for what differs in the "
        f"images' names and sidecars: {named}."
    )
    return replace(comparison.with_covariate(SCANNER, levels, note), scanner_fields=tuple(fields))


def _explained(column: pd.Series, values: Any) -> float:
    means = pd.Series(1.0 * values).groupby(column).transform("mean")
    return float(means.var(ddof=0) / values.var())


def _unlike(comparison: Comparison, name: str, column: pd.Series) -> InputError:
    def counts(values: pd.Series) -> str:
        shown = values.map(
            lambda value: name + value if name.endswith("-") and value != _ABSENT else value[:60]
        )
        return listing([f"{value} ({n})" for value, n in Counter(shown).most_common()], 4)

    outcome = comparison.outcome
    sides: Mapping[str, Any] = {"they have": slice(None)}
    if not comparison.outcome_column:
        sides = {
            f"{group} has": rows
            for group, rows in zip(comparison.group_sizes, outcome.strata, strict=True)
        }
    told = "; ".join(f"{who} {counts(column[rows])}" for who, rows in sides.items())
    fix = "Make all images in one way, or choose alike ones with --bids-filter-file."
    if name == _WINDOW:
        fix = "Give a --pet-window that every scan covers."
    return InputError(
        f"{comparison.title}: the images differ in {name.rstrip('-')}, and that goes with the "
        f"{outcome.noun}: {told}. It would look like an effect. {fix}"
    )


def with_head_size(comparison: Comparison, settings: Settings) -> Comparison:
    """Where the table has no head size, and preprocessing has measured everyone's."""
    sizes = [member.scan.metadata.get("HeadSize") for member in comparison.members]
    roles = set(map(nuisance.role_of, [*comparison.covariates, comparison.outcome_column]))
    is_known = sizes and all(isinstance(size, int | float) for size in sizes)
    if (
        not is_known
        or nuisance.HEAD_SIZE in roles
        or not comparison.members[0].scan.kind.is_modulated
    ):
        return comparison
    if settings.study.covariates is not None:
        return replace(
            comparison, not_removed=tuple(dict.fromkeys([*comparison.not_removed, HEAD_SIZE]))
        )
    if any(m.scan.metadata.get("HeadSizeSource", "skull") != "skull" for m in comparison.members):
        note = (
            "Some T1w scans have no skull, so head size was taken from the brain's outline. "
            "That shrinks with atrophy; give a TIV column if you have one."
        )
    else:
        note = "Head size was measured from each T1w."
    return comparison.with_covariate(HEAD_SIZE, [float(str(size)) for size in sizes], note)
