"""Names and sides, at coordinates that are common knowledge in MNI space."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.atlas import default_structures, load_atlas, lobe_masks, reference_mask
from neurofoci.imaging.grid import Grid, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS
from neurofoci.imaging.resampling import sample_at
from neurofoci.imaging.template import template_grid, template_on

# As FSL stores MNI152 at 2 mm: the first axis runs from right to left.
FSL_GRID = Grid.from_stored((91, 109, 91), from_matvec(np.diag([-2.0, 2, 2]), [90, -126, -72]))
PLACES = [
    ((-26, -20, -16), "hippocampus", "left temporal lobe"),
    ((24, -4, -20), "amygdala", "right temporal lobe"),
    ((64, -14, 0), "superior temporal gyrus", "right temporal lobe"),
    ((40, -52, -18), "fusiform gyrus", "right temporal lobe"),
    ((-38, -20, 58), "precentral gyrus", "left frontal lobe"),
    ((-6, -62, 40), "precuneus", "left parietal lobe"),
    ((8, -84, 6), "calcarine cortex", "right occipital lobe"),
    ((-38, 14, 0), "anterior insula", "left insula"),
    ((-4, 34, 18), "anterior cingulate gyrus", "left cingulate gyrus"),
    ((12, -18, 8), "thalamus", "right deep grey matter"),
    ((-26, 4, 0), "putamen", "left deep grey matter"),
    ((-20, -58, -22), "cerebellar cortex", "left cerebellum"),
    ((-26, -10, 36), "frontal white matter", "left frontal lobe"),
]
ON_THE_MIDLINE = {
    (0, -28, -34): "pons",
    (0, -30, -12): "midbrain",
    (0, -40, -60): "medulla oblongata",
    (0, -56, -16): "cerebellar vermis I-V",
    (0, -36, 16): "corpus callosum",
}


def at(data, point_mm, grid=FSL_GRID):
    return sample_at(Volume(data, grid), np.array([point_mm]))[0]


def test_well_known_places_have_their_name_side_and_lobe():
    atlas, lobes = load_atlas(), lobe_masks(FSL_GRID)
    labels, names = atlas.regions_on(FSL_GRID)
    for point_mm, name, lobe in PLACES:
        assert atlas.name_at(point_mm) == name
        assert names[at(labels, point_mm) - 1] == f"{lobe.split()[0]} {name}"
        assert [key for key, mask in lobes.items() if at(mask, point_mm)] == [lobe]
    for point_mm, name in ON_THE_MIDLINE.items():
        assert atlas.name_at(point_mm) == names[at(labels, point_mm) - 1] == name
    assert atlas.name_at((-10, -4, 22)) == "lateral ventricle"
    assert atlas.name_at((200, 0, 0)) == "unlabelled"
    assert np.unique(labels).tolist() == list(range(len(names) + 1))


def test_every_structure_is_drawn_and_the_templates_tissue_is_all_named():
    labels = load_atlas().labels
    assert np.unique(labels.data).tolist() == [0, *default_structures().index]
    assert (labels.data == labels.data[::-1]).all()
    grid = template_grid(3)
    tissue = template_on(grid, "gm") + template_on(grid, "wm") > 0.5
    assert "unlabelled" not in load_atlas().shares(grid.coordinates_mm(tissue))


def test_real_grey_matter_is_named(real_data):
    grey = read_volume(min(real_data.glob("ixi-gm/sub-*/anat/*.nii.gz")))
    shares = load_atlas().shares(grey.grid.coordinates_mm(grey.data > 0.5))
    assert shares.get("unlabelled", 0) < 0.02
    assert sum(share for name, share in shares.items() if "white" in name) < 0.1


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("cerebellum", [(30, -66, -32), (-16, -52, -36)], [(0, -28, -34), (-14, -74, -8)]),
        ("cerebellar-grey", [(30, -66, -32), (-36, -64, -50)], [(-16, -52, -36)]),
        ("pons", [(0, -28, -34)], [(0, -40, -60), (0, -30, -12)]),
        ("brainstem", [(0, -28, -34), (0, -40, -60)], [(-16, -52, -36)]),
        ("cerebellum-brainstem", [(0, -28, -34), (30, -66, -32)], [(12, -18, 8)]),
        ("white-matter", [(-26, -10, 34), (26, -10, 34)], [(-16, -52, -36), (-38, -20, 58)]),
    ],
)
def test_reference_regions_lie_where_pet_studies_put_them(name, inside, outside):
    mask = reference_mask(name, FSL_GRID)
    assert all(at(mask, point) for point in inside)
    assert not any(at(mask, point) for point in outside)
    coarse = reference_mask(name, template_grid(3.3))
    assert coarse.sum() * 3.3**3 == pytest.approx(mask.sum() * 8, rel=0.1)
    assert set(REFERENCE_REGIONS[name]) <= set(default_structures()["name"])


def test_a_reference_region_that_is_unknown_or_out_of_view_is_refused():
    with pytest.raises(UsageError, match="cerebellar-grey"):
        reference_mask("cerebelum", FSL_GRID)
    with pytest.raises(InputError, match="outside the images"):
        reference_mask("pons", Grid((10, 10, 10), from_matvec(np.eye(3), [0, 0, 40])))


def own_atlas(folder, names):
    """Slabs along y, stored right to left: 1 and 3 on the left, 2 and 4 on the right, 5 on both."""
    affine = from_matvec(np.diag([-10.0, 10, 10]), [40, 0, 0])
    x_mm, y_mm, _ = np.moveaxis(
        apply_affine(affine, np.moveaxis(np.indices((9, 3, 2)), 0, 3)), 3, 0
    )
    labels = np.where(y_mm == 20, 5, (1 + y_mm // 5 + (x_mm > 0)) * (x_mm != 0))
    nib.Nifti1Image(labels.astype(np.int16), affine).to_filename(folder / "mine.nii.gz")
    rows = "".join(f"{index}\t{name}\n" for index, name in enumerate(names, 1))
    (folder / "mine.tsv").write_text(f"index\tname\n{rows}")
    return load_atlas(folder / "mine.nii.gz")


def test_a_users_regions_are_named_by_side_once(tmp_path):
    atlas = own_atlas(tmp_path, ["Insula_L", "Right-Insula", "putamen", "putamen", "cuneus"])
    labels, names = atlas.regions_on(FSL_GRID)
    points = [(x, y, 0) for y in (0, 10, 20) for x in (-30, 30)]
    expected = ["Insula_L", "Right-Insula", "left putamen", "right putamen"]
    expected += ["left cuneus", "right cuneus"]
    assert [names[at(labels, point) - 1] for point in points] == names == expected
    assert at(labels, (0, 20, 0)) == 0


def test_an_atlas_with_left_and_right_exchanged_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"4 regions lie opposite.*Insula_R on the left"):
        own_atlas(tmp_path, ["Insula_R", "Insula_L", "ctx-rh-cuneus", "ctx-lh-cuneus", "vermis"])
