"""What it takes to reject a component, and the anatomy that its place is judged by."""

import numpy as np
import pandas as pd
import pytest

from neurofoci.errors import InputError
from neurofoci.focus.features.geometry import MaskGeometry
from neurofoci.focus.features.spatial import spatial_features
from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.model import Curve, Model
from neurofoci.focus.selection.artefacts import SIGNS, filter_artefacts
from neurofoci.imaging.nifti import as_source, to_image
from neurofoci.imaging.template import template_grid, template_mask, template_on

NETWORK = {sign.feature: sign.typical for kind in SIGNS.values() for sign in kind}
SUSPICIOUS = Model("test", "nothing", {"dipole": Curve([0], [0])}, intercept=1, threshold=0)
GRID = template_grid(3)


@pytest.mark.parametrize(
    ("changes", "is_rejected"),
    [
        ({"edge_fraction": 0.53}, False),
        ({"motion_correlation": 0.64}, False),
        ({"edge_fraction": 0.53, "motion_correlation": 0.64, "sure_fluid_fraction": 0.22}, False),
        ({"noise_rhythm": 8}, False),
        ({"edge_fraction": 0.53, "noise_rhythm": 4}, True),
        ({"edge_fraction": 0.7, "motion_correlation": 0.8}, True),
        ({"sure_fluid_fraction": 0.6, "noise_rhythm": np.nan}, True),  # as at a TR of 7 s
    ],
)
def test_a_marginal_sign_rejects_nothing_without_further_evidence(changes, is_rejected):
    features = pd.DataFrame([NETWORK | {"noise_rhythm": 0} | changes])
    assert filter_artefacts(features, SUSPICIOUS)["artefact_reason"].notna().item() == is_rejected


def raised(image):
    """By 6 mm."""
    return np.roll(image, 2, axis=2)


def test_a_raised_brain_keeps_its_cortex_by_its_own_edge_and_tissues():
    def features(mask, centre_mm, tissues=None):
        anatomy = MaskGeometry.of(mask, GRID, person=tissues)
        squares = ((anatomy.coordinates_mm - centre_mm) ** 2).sum(axis=1)
        return spatial_features(20 * np.exp(-squares / 72), anatomy)

    in_place = features(template_mask(GRID), [-38, -22, 60])
    t1w = to_image(raised(template_on(GRID, "t1")), GRID)
    maps = [to_image(100 * raised(template_on(GRID, name)), GRID) for name in ("gm", "wm")]
    by_template = features(raised(template_mask(GRID)), [-38, -22, 66])
    assert by_template["edge_fraction"] == pytest.approx(in_place["edge_fraction"], abs=0.03)
    assert by_template["sure_fluid_fraction"] < 0.05 < 0.2 < by_template["fluid_fraction"]
    assert by_template["white_fraction"] < in_place["white_fraction"] - 0.1
    for images in ([t1w], maps):
        tissues = Tissues.read([as_source(image, "tissue") for image in images], GRID)
        by_person = features(raised(template_mask(GRID)), [-38, -22, 66], tissues)
        assert by_person["white_fraction"] == pytest.approx(in_place["white_fraction"], abs=0.1)
        assert by_person["fluid_fraction"] < by_template["fluid_fraction"]
    with pytest.raises(InputError, match="does not lie where"):
        Tissues.read([as_source(image, "tissue") for image in maps[::-1]], GRID)
