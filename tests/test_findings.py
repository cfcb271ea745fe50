import json

import numpy as np
import pytest

from neurofoci.errors import InputError
from neurofoci.findings import Finding, locate
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import find_clusters
from neurofoci.imaging.grid import Grid, Volume
from neurofoci.records import from_json, to_json

GRID = Grid((30, 1, 1), np.diag([2.0, 2, 2, 1]))


def finding_in(names):
    """A row of voxels on the right, one for each name, whose peak is the first."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names), 1)}
    labels = np.zeros(GRID.shape)
    labels[5 : 5 + len(names), 0, 0] = [numbers[name] for name in names]
    atlas = Atlas(Volume(labels, GRID), {number: name for name, number in numbers.items()})
    (cluster,) = find_clusters(labels > 0, -1 / (labels + 1), GRID)
    return locate(cluster, atlas, "GM", "lower")


@pytest.mark.parametrize(
    "white", ["temporal white matter", "fornix", "Right-Cerebral-White-Matter"]
)
def test_the_region_is_the_largest_grey_structure_wherever_the_peak_is(white):
    finding = finding_in(["amygdala"] + ["hippocampus"] * 3 + [white] * 6)
    assert (finding.region, finding.peak_region) == ("hippocampus", "amygdala")
    assert (finding.side, finding.peak_mm) == ("right", (10, 0, 0))
    assert finding.volume_mm3 == pytest.approx(80)


def test_a_place_in_white_matter_is_not_named_for_a_sliver_of_cortex():
    assert finding_in(["cuneus"] + ["corpus callosum"] * 9).region == "corpus callosum"


def test_a_finding_survives_json_and_a_damaged_one_names_its_file():
    finding = finding_in(["cuneus"])
    content = json.loads(json.dumps(to_json(finding)))
    assert from_json(Finding, content, "a.json") == finding
    with pytest.raises(InputError, match=r"a\.json: .*peak_mm"):
        from_json(Finding, content | {"peak_mm": "left"}, "a.json")
