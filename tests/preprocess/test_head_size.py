"""Head size follows the skull of a real head, and not its brain."""

import pytest

from benchmarks.preprocess.atrophy import with_shrunken_brain
from benchmarks.preprocess.registration import read_person
from neurofoci.imaging.grid import Volume
from neurofoci.preprocess.anat.brain_extraction import extract_brain
from neurofoci.preprocess.anat.head_size import measure_head
from neurofoci.preprocess.registration.head import Normalised
from neurofoci.preprocess.registration.itk import linear


def measured(t1w):
    anatomy, matrix = extract_brain(t1w)
    return measure_head(Normalised(anatomy, linear(matrix))), anatomy.mask.sum()


def test_head_size_matches_the_labels_and_does_not_follow_atrophy(real_data):
    t1w, labels = read_person(real_data, "sub-IXI104")
    labelled_ml = (labels.data > 0).sum() * 2**3 / 1000
    (head, mask), (later, later_mask) = map(measured, [t1w, with_shrunken_brain(t1w, labels, 0.1)])
    assert head.at_skull and head.volume_ml == pytest.approx(labelled_ml, rel=0.04)
    assert later_mask < 0.96 * mask
    assert later.volume_ml == pytest.approx(head.volume_ml, rel=0.02)
    stripped, _ = measured(Volume(t1w.data * (labels.data > 0), t1w.grid))
    assert not stripped.at_skull and stripped.volume_ml == pytest.approx(labelled_ml, rel=0.06)
