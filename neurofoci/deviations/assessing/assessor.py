"""Assessing people with norms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.images.copies import find_matches
from neurofoci.cohort.images.reading import ImageSource
from neurofoci.cohort.newcomers import covariates_for, outside_training
from neurofoci.cohort.sample import Sample
from neurofoci.deviations.assessing.assessment import Assessment, Maps
from neurofoci.deviations.assessing.outlines import Outlined, Outliner
from neurofoci.deviations.assessing.region_table import COLUMNS, RegionTable
from neurofoci.deviations.assessing.verdict import Status, summary_of
from neurofoci.deviations.expectations import Asked, directions_of
from neurofoci.deviations.measuring.measurer import Unscaled
from neurofoci.deviations.measuring.places import LAYERS, Layer
from neurofoci.deviations.measuring.reading import Reader, Reading, UnusableImageError
from neurofoci.deviations.norms.calibration import Calibration, check_enough, surprise, t_for, z_of
from neurofoci.deviations.norms.experience import Origin
from neurofoci.deviations.norms.fitting import profiles_of
from neurofoci.deviations.norms.record import Norms
from neurofoci.deviations.norms.regression import Comparison
from neurofoci.deviations.norms.searches import SEARCHES, Profile, Search, evidence_of, maxima_of
from neurofoci.imaging.atlas import Atlas, load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.wording import listing

_LEAST_COVERAGE = 0.85
_GAP = 0.25  # of a region, for it to be named
_LEVEL_Z = 4.0
_SAME_SURPRISE = 0.02  # a control's image, measured again, differs by rounding alone
_TOOK_PART = (
    "This person's image is among the controls', in another version or with other covariates. "
    "The norms lean towards it, so a difference may be missed."
)


@dataclass(frozen=True, eq=False)
class Person:
    """`covariates` are by the names that the norms know. `origin` is from `origins_of`."""

    participant_id: str
    image: ImageSource
    covariates: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin = field(default_factory=dict)


def covariates_of(sample: Sample[Any], norms: Norms) -> dict[str, dict[str, Any]]:
    """By person, for a `Person`. Whatever the norms cannot take is refused here."""
    table, _ = covariates_for(sample, norms.encoding)
    norms.model.design.terms(table)
    outside_training(table, norms.encoding)
    return table[list(norms.encoding.order)].to_dict("index")


@dataclass(frozen=True, eq=False)
class _Standing:
    """One person among the controls. `evidence` has a t for each search's places."""

    profile: Profile
    evidence: list[Array]
    spreads: Array
    freedom: int
    calibration: Calibration

    @property
    def surprises(self) -> Array:
        return surprise(maxima_of(self.evidence), self.freedom)

    @property
    def best_scores(self) -> Array:
        """Of each search."""
        return self.calibration.tails.scores(self.surprises)

    def scores(self, number: int) -> Array:
        """Of each place of one search."""
        t = self.evidence[number]
        scores = self.calibration.tails.scores(surprise(t, self.freedom), number)
        return np.where(t > 0, scores, -np.inf)


class Assessor:
    """Without a `direction` or `alpha`, those with which the norms were made are used."""

    def __init__(
        self, norms: Norms, direction: Asked | None = None, alpha: float | None = None
    ) -> None:
        self._norms = norms
        self._direction = direction or norms.description.direction
        self._alpha = alpha or norms.description.alpha
        check_enough(norms.n_controls, self._alpha)
        self._places, self._expectation = norms.measurer.places, norms.measurer.expectation
        self._reader, self._table = Reader(norms.standard), RegionTable(self._places)
        self._calibration = self._calibrated(norms.model.surprises)

    def _calibrated(self, surprises: Array) -> Calibration:
        return Calibration.of(surprises, self._expectation, directions_of(self._direction))

    def __call__(self, person: Person, atlas: Atlas | None = None) -> Assessment:
        """`atlas` names the findings."""
        table = pd.DataFrame([person.covariates], [person.participant_id])
        terms = self._norms.model.design.terms(table)
        try:
            reading = self._reader(person.image)
            measures = self._norms.measurer(Unscaled.of(reading, self._places))[None]
        except UnusableImageError as error:
            return self._unusable(
                person.participant_id, f"the image fails quality control ({error})"
            )
        spreads = self._norms.model.spread_by_age.factors(table)[0]
        standing, is_control, notes = self._standing(reading, measures, terms, spreads)
        z = np.nan_to_num(z_of(standing.profile.t[self._places.layers["fine"]], standing.freedom))
        outlined = self._outlined(standing, reading, z, atlas)
        doubts: list[str] = []
        confirmed = outlined
        if not is_control:
            doubts, confirmed = self._doubted(person, reading, standing, outlined)
        if not confirmed:
            doubts += self._incomplete(reading)
        findings = [place.finding for place in confirmed]
        status: Status = "abnormal" if findings else "inconclusive" if doubts else "none"
        score = standing.best_scores.max()
        n_controls = len(standing.calibration.scores)
        found = np.concatenate([np.empty(0, int), *(place.voxels for place in confirmed)])
        kind = self._norms.standard.kind
        return Assessment(
            participant_id=person.participant_id,
            modality=kind.name,
            status=status,
            p_value=round(float(standing.calibration.p_values(score)), 6),
            summary=summary_of(kind, self._direction, n_controls, findings, doubts),
            findings=findings,
            unconfirmed=[place.finding for place in outlined if place not in confirmed],
            doubts=doubts,
            notes=notes + self._gap_notes(reading),
            detectable_percent=self._detectable(standing, terms),
            is_control=is_control,
            direction=self._direction,
            alpha=self._alpha,
            n_controls=n_controls,
            norms=self._norms.summary,
            regions=self._regions(standing),
            maps=Maps(self._places, z.astype(np.float32), found.astype(np.int32)),
        )

    def without_image(self, participant_id: str, fault: str) -> Assessment:
        """For a scan that preprocessing could not take to the template. `fault` is its message."""
        failed = self._unusable(participant_id, "the scan's preprocessing failed")
        return replace(failed, notes=[fault])

    def _unusable(self, participant_id: str, doubt: str) -> Assessment:
        kind, n_controls, doubts = self._norms.standard.kind, self._norms.n_controls, [doubt]
        return Assessment(
            participant_id=participant_id,
            modality=kind.name,
            status="inconclusive",
            p_value=None,
            summary=summary_of(kind, self._direction, n_controls, [], doubts),
            doubts=doubts,
            direction=self._direction,
            alpha=self._alpha,
            n_controls=n_controls,
            norms=self._norms.summary,
            regions=pd.DataFrame(columns=COLUMNS),
            maps=Maps(self._places, np.zeros(len(self._places.fine)), np.empty(0, int)),
        )

    def _standing(
        self, reading: Reading, measures: Array, terms: Array, spreads: Array
    ) -> tuple[_Standing, bool, list[str]]:
        """Also whether this is a control, known by their image, who is set against the others."""
        model, measurer = self._norms.model, self._norms.measurer

        def standing(comparison: Comparison, calibration: Calibration) -> _Standing:
            (profile,) = profiles_of(measurer, measures, comparison)
            evidence = map(np.divide, evidence_of(profile, measurer), spreads)
            return _Standing(profile, list(evidence), spreads, comparison.freedom, calibration)

        match = find_matches(reading.sketch[None], self._norms.sketches).get(0)
        if match:
            others = self._calibrated(np.delete(model.surprises, match.other, axis=0))
            left_out = standing(model.regression.against_others(measures, terms), others)
            stored = model.surprises[match.other]
            if np.allclose(left_out.surprises, stored, _SAME_SURPRISE, _SAME_SURPRISE):
                return left_out, True, []
        as_new = standing(model.regression.against_all(measures, terms), self._calibration)
        return as_new, False, [_TOOK_PART] if match else []

    def _outlined(
        self, standing: _Standing, reading: Reading, z: Array, atlas: Atlas | None
    ) -> list[Outlined]:
        calibration = standing.calibration
        threshold, passed = calibration.threshold(self._alpha), {}
        for number in np.flatnonzero(standing.best_scores >= threshold).tolist():
            scores = standing.scores(number)
            if (scores >= threshold).any():
                passed[SEARCHES[number]] = np.where(scores >= threshold, scores, -np.inf)
        if not passed:
            return []
        outliner = Outliner(self._places, reading, standing.profile, z)
        atlas = atlas or load_atlas()
        return outliner.findings(passed, calibration, atlas, self._norms.standard.kind.name)

    def _doubted(
        self, person: Person, reading: Reading, standing: _Standing, outlined: list[Outlined]
    ) -> tuple[list[str], list[Outlined]]:
        """The doubts, and the findings that stand in spite of them.

        Age and scanners change both sides much alike, so neither explains a plain asymmetry.
        """
        doubts = self._norms.experience.doubts(
            self._norms.encoding, person.covariates, person.origin, reading.smoothness
        )
        if shift := self._shifted_level(standing):
            return [*doubts, shift], []
        if not doubts:
            return [], outlined
        plain_score = standing.calibration.plain_score
        return doubts, [place for place in outlined if place.asymmetry_score > plain_score]

    def _shifted_level(self, standing: _Standing) -> str | None:
        """Of a map with units: even its spared tissue is off, so the scaling may hide a change."""
        has_units = self._norms.standard.preparation.scaling == "none"
        z = float(z_of(np.array(standing.profile.level_t), standing.freedom))
        if self._expectation.scaling != "spared" or not has_units or not abs(z) > _LEVEL_Z:
            return None
        return (
            f"the whole image is far {'higher' if z > 0 else 'lower'} than the controls' "
            f"(z = {z:.1f}), from another scanner or pipeline or a disease of the whole brain"
        )

    def _incomplete(self, reading: Reading) -> list[str]:
        """What is not seen cannot be called normal."""
        analysed = self._places.preparation.analysed
        coverage = 1.0 if reading.is_known is None else reading.is_known[analysed].mean()
        if coverage >= _LEAST_COVERAGE:
            return []
        return [f"the image covers only {coverage:.0%} of the brain"]

    def _gap_notes(self, reading: Reading) -> list[str]:
        if reading.is_known is None:
            return []
        part = self._places.layers["regions"]
        labels, n_labels = self._places.labels, len(self._places.region_names) + 1
        analysed = self._places.preparation.analysed
        lacking = np.bincount(labels, ~reading.is_known & analysed, n_labels)[1:]
        shares = lacking / np.maximum(np.bincount(labels, analysed, n_labels)[1:], 1)
        shares *= self._places.is_searched[part]
        names = [self._places.region_names[i] for i in np.argsort(-lacking) if shares[i] > _GAP]
        return [f"The image has no data in much of: {listing(names, 6)}."] if names else []

    def _regions(self, standing: _Standing) -> pd.DataFrame:
        numbers = [number for number, search in enumerate(SEARCHES) if search.layer == "regions"]
        scores = np.max([standing.scores(number) for number in numbers], axis=0)
        names = self._places.region_names
        for number, search in enumerate(SEARCHES):  # a target may be one region
            for target, name in enumerate(self._places.target_names):
                if search.layer == "targets" and name in names:
                    region = names.index(name)
                    scores[region] = max(scores[region], standing.scores(number)[target])
        has_units = self._norms.standard.preparation.scaling == "none"
        units = standing.profile.divisor if has_units else 1.0
        p_values = standing.calibration.p_values(scores)
        return self._table.of(standing.profile, standing.freedom, p_values, units)

    def _detectable(self, standing: _Standing, terms: Array) -> dict[str, float]:
        """At the median place of each kind, the change that just reaches the threshold."""
        places, regression = self._places, self._norms.model.regression
        threshold = standing.calibration.threshold(self._alpha)
        if places.preparation.is_signed or np.isinf(threshold):
            return {}
        surprises = standing.calibration.tails.surprises(threshold)
        needed = t_for(surprises, standing.freedom) * standing.spreads
        spreads = regression.spreads(terms)[0, : len(places)] / standing.profile.expected
        direction = self._direction if self._direction != "both" else self._expectation.usual
        kinds: dict[str, tuple[Layer, Array]] = {
            f"an area {width_mm:g} mm across": (layer, np.arange(len(places))[places.layers[layer]])
            for layer, width_mm in zip(LAYERS, places.widths_mm, strict=False)
        }
        for number, target in enumerate(self._expectation.targets):
            both_sides = places.layers["targets"].start + 2 * number + np.arange(2)
            kinds[f"the {target}"] = "targets", both_sides
        detectable: dict[str, float] = {}
        for name, (layer, chosen) in kinds.items():
            number = SEARCHES.index(Search(layer, False, direction or "lower"))
            chosen = chosen[places.is_searched[chosen]]
            if len(chosen) and np.isfinite(surprises[number]):
                detectable[name] = round(100 * float(needed[number] * np.median(spreads[chosen])))
        return detectable
