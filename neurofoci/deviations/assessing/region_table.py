"""Each atlas region's value in one person, beside the controls' and the other side's."""

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.deviations.measuring.places import Places
from neurofoci.deviations.norms.calibration import z_of
from neurofoci.deviations.norms.searches import Profile
from neurofoci.imaging.grid import Array

COLUMNS = ["region", "side", "value", "expected", "percent", "z", "centile"]
COLUMNS += ["asymmetry", "asymmetry_z", "asymmetry_centile", "p_fwe"]
_LATERAL_MM = 3  # a region whose centre lies closer to x = 0, and has no partner, has no side


class RegionTable:
    """docs/deviations.md explains the columns."""

    def __init__(self, places: Places) -> None:
        self._places, self._part = places, places.layers["regions"]
        n_labels = len(places.region_names) + 1
        sizes = np.maximum(np.bincount(places.labels, minlength=n_labels)[1:], 1)
        self._typical = places.weights[self._part] / sizes
        x_mm = places.preparation.grid.coordinates_mm(places.preparation.brain)[:, 0]
        centres_mm = np.bincount(places.labels, x_mm, n_labels)[1:] / sizes
        mirrors = np.full(len(places), -1)
        mirrors[places.pairs] = places.pairs[::-1] - self._part.start
        self._mirrors = mirrors[self._part]
        has_side = (self._mirrors >= 0) | (np.abs(centres_mm) > _LATERAL_MM)
        self._sides = np.where(has_side, np.where(centres_mm < 0, "left", "right"), "midline")

    def of(self, profile: Profile, freedom: int, p_values: Array, units: float) -> pd.DataFrame:
        """`p_values` are the regions' own, and `units` takes scaled values to those shown."""
        part, is_signed = self._part, self._places.preparation.is_signed
        observed, expected = (
            units * self._typical * ratios[part] for ratios in (profile.observed, profile.expected)
        )
        mirrored = np.where(self._mirrors >= 0, observed[self._mirrors], np.nan)
        asymmetry = observed - mirrored
        if not is_signed:
            asymmetry = 200 * asymmetry / np.maximum(observed + mirrored, 1e-30)
        z, asymmetry_z = (z_of(t[part], freedom) for t in (profile.t, profile.asymmetry_t))
        columns = [
            self._places.region_names,
            self._sides,
            _significant(observed),
            _significant(expected),
            np.full(len(z), np.nan) if is_signed else (100 * profile.change[part]).round(1),
            z.round(2),
            (100 * special.ndtr(z)).round(2),
            _significant(asymmetry) if is_signed else asymmetry.astype(float).round(1),
            asymmetry_z.round(2),
            (100 * special.ndtr(asymmetry_z)).round(2),
            np.where(np.isnan(z), np.nan, p_values).round(6),
        ]
        table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
        table["percent"] = table["percent"].astype(float).round(1)
        return table[self._places.is_searched[part]].reset_index(drop=True)


def _significant(values: Array) -> Array:
    return np.array([float(f"{value:.4g}") for value in values])
