"""The files of a person's findings, as paths in the output folder. See docs/person.md."""

from neurofoci.imaging.template import SPACE


def findings(person: str) -> str:
    return f"{person}/{person}_desc-findings_metrics.json"


def underlay(person: str) -> str:
    return f"{person}/{person}_space-T1w_desc-underlay_T1w.nii.gz"


def field(person: str) -> str:
    return f"{person}/{person}_from-T1w_to-template_mode-points_xfm.nii.gz"


def lesion(person: str) -> str:
    return f"{person}/{person}_space-{SPACE}_label-lesion_desc-findings_mask.nii.gz"
