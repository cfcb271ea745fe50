"""The comparison of findings, on balls whose geometry is known."""

import numpy as np
import pytest
from nibabel.affines import apply_affine

from neurofoci.agreement.comparing import compare
from neurofoci.agreement.lesions import outline_lesions
from neurofoci.agreement.outlines import Outline
from neurofoci.agreement.records import Outlined, Source
from neurofoci.findings import locate
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.clusters import Cluster
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.own_space import OwnSpace, field_grid
from neurofoci.imaging.template import template_grid
from tests.reports.studies import ball

HIPPOCAMPUS, TEMPORAL, FRONTAL = (-26, -20, -16), (-58, -44, -4), (-38, 36, 28)


def mirrored(point):
    return (-point[0], *point[1:])


def place(source, centre, radius=7, voxel_mm=4):
    grid = template_grid(voxel_mm)
    mask = ball(grid.shape, grid.affine, centre, radius)
    cluster = Cluster(grid.coordinates_mm(mask), mask.sum() * voxel_mm**3, centre, 1)
    return Outlined(locate(cluster, load_atlas(), source), Outline.at(Volume(mask, grid), centre))


def found(name, *places):
    title = {"focus": "fMRI", "pet": "PET"}.get(name, name)
    return Source(name, title, "found", [place(name, *arguments) for arguments in places])


def test_overlap_and_distances_are_those_of_two_spheres_on_any_grids():
    small, large, apart = 12, 24, 22
    beside = np.add(FRONTAL, [0, -apart, 0]).tolist()
    (pair,) = compare([found("focus", (FRONTAL, small, 2)), found("pet", (beside, large, 3))]).pairs
    spread = apart**2 + 2 * apart * (small + large) - 3 * (large - small) ** 2
    lens = np.pi * (small + large - apart) ** 2 * spread / (12 * apart)
    assert pair.overlap == pytest.approx(lens / (4 / 3 * np.pi * small**3), abs=0.04)
    assert (pair.distance_mm, pair.gap_mm) == (apart, 0)
    (pair,) = compare([found("focus", (FRONTAL, 10)), found("pet", (TEMPORAL, 15))]).pairs
    assert pair.gap_mm == pytest.approx(np.linalg.norm(np.subtract(FRONTAL, TEMPORAL)) - 25, abs=3)


@pytest.mark.parametrize(
    ("focus", "other", "agreement"),
    [
        (HIPPOCAMPUS, ((-28, -8, -20),), "same place"),
        ((-58, -30, -8), ((-30, -20, -16), 26), "same place"),  # at the rim of a large lesion
        (HIPPOCAMPUS, (TEMPORAL,), "same lobe"),
        (HIPPOCAMPUS, (FRONTAL,), "same side"),
        (HIPPOCAMPUS, (mirrored(HIPPOCAMPUS),), "opposite sides"),
        ((-8, 0, 60), ((8, 0, 60),), "opposite sides"),
        (HIPPOCAMPUS, ((0, -60, 40),), None),
    ],
)
def test_the_agreement_of_two_findings(focus, other, agreement):
    comparison = compare([found("focus", (focus,)), found("pet", other)])
    assert [pair.agreement for pair in comparison.pairs] == [agreement]
    assert ("no two sources agree" in comparison.summary.lower()) == (agreement != "same place")


def test_the_sentence_names_every_source_and_its_finding():
    sources = [
        found("focus", (mirrored(HIPPOCAMPUS),), (HIPPOCAMPUS,)),
        found("pet", ((-28, -16, -18), 12)),
        Source("GM", "grey matter", "none"),
        Source("FA", "FA", "inconclusive"),
        Source("lesion", "lesion mask", "not given"),
    ]
    assert compare(sources).summary == (
        "fMRI (2) and PET (3) agree on the left hippocampus; fMRI (1) points to the opposite side, "
        "to the right hippocampus; grey matter shows nothing; FA is inconclusive."
    )
    assert compare(sources[2:3]).summary == "No analysis names a place; grey matter shows nothing."


def test_a_wide_finding_joins_no_distant_ones_and_is_called_wide():
    wide = found("pet", ((-48, -4, 12), 50))
    comparison = compare([found("focus", (FRONTAL,)), wide, found("GM", (TEMPORAL,))])
    assert comparison.groups == [[1, 2], [2, 3]]
    assert comparison.summary.count("though (2) covers a wide area on the left") == 1


def test_neighbouring_regions_and_the_other_side_of_two_groups_are_called_so():
    sources = [
        found("focus", (mirrored(FRONTAL),), (HIPPOCAMPUS,), (FRONTAL,)),
        found("pet", ((-22, -4, -20), 5), (FRONTAL,)),
    ]
    assert compare(sources).summary == (
        "fMRI (2) and PET (4) agree at or near the left amygdala; fMRI (3) and PET (5) agree on "
        "the left middle frontal gyrus; fMRI (1) points to the opposite side, to the right middle "
        "frontal gyrus."
    )


def test_two_sessions_of_one_scan_do_not_confirm_each_other():
    comparison = compare([found("pet", (FRONTAL,)), found("pet", (FRONTAL,))])
    assert not comparison.pairs and comparison.summary.startswith("Only PET names a place")


def test_a_lesion_keeps_its_side_and_centre_through_a_curved_warp(tmp_path):
    def warp(points_mm):
        return points_mm + [-60, 5, 0] + 4 * np.sin(points_mm[:, [1, 2, 0]] / 25)

    t1w = template_grid(2)
    grid, centre = field_grid(t1w), np.array([[22.0, -20, 10]])
    points_mm = apply_affine(grid.affine, np.argwhere(np.ones(grid.shape)))
    OwnSpace((warp(points_mm) - points_mm).T.reshape(3, *grid.shape), grid).save(tmp_path / "x.nii")
    space = OwnSpace.load(tmp_path / "x.nii")
    assert space.in_t1w(warp(centre)[0]) == pytest.approx(centre[0], abs=0.1)
    mask = space.mask_on_template(Volume(ball(t1w.shape, t1w.affine, centre[0], 10), t1w))
    (lesion,) = (part.finding for part in outline_lesions(mask, load_atlas()))
    assert lesion.side == "left" and lesion.peak_mm == pytest.approx(warp(centre)[0], abs=2)
    assert lesion.volume_mm3 == pytest.approx(4 / 3 * np.pi * 10**3, rel=0.15)
