"""A comparison as the inputs of a Nipype interface that builds its cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison
from bids_app.study.planning import scaling_request
from neurofoci.cohort.acquisition.given_images import static_weights
from neurofoci.cohort.acquisition.steps import steps_record
from neurofoci.cohort.provenance import Provenance
from neurofoci.records import to_json
from nipype_interfaces.cohort import sample_inputs


def given(**values: str | Path | None) -> dict[str, str]:
    """Nipype takes no None for an input that is left out."""
    return {name: str(value) for name, value in values.items() if value}


def image_inputs(scans: Sequence[Scan], settings: Settings) -> dict[str, Any]:
    inputs: dict[str, Any] = {"in_files": [str(scan.path) for scan in scans]}
    masks = [str(scan.mask or "") for scan in scans]
    weights = [static_weights(scan, settings.preprocessing.pet_window_min) for scan in scans]
    optional: dict[str, list[Any]] = {"mask_files": masks, "frame_weights": weights}
    return inputs | {name: values for name, values in optional.items() if any(values)}


def people_inputs(
    comparison: Comparison, parts: Sequence[Comparison], scans: Sequence[Scan], settings: Settings
) -> dict[str, Any]:
    """`parts` has a comparison for each of its modalities, and `scans` are the node's
    `in_files`."""
    provenance = Provenance(
        settings.preprocessing.voxel_mm,
        settings.preprocessing.pet_window_min,
        settings.study.change,
        settings.study.group_column,
        comparison.scanner_fields,
        {part.modality: steps_record(part.scans) for part in parts},
    )
    positions = {scan: number for number, scan in enumerate(scans)}
    return sample_inputs(comparison, positions) | {"preprocessing": to_json(provenance)}


def cohort_inputs(
    comparison: Comparison, scans: Sequence[Scan], settings: Settings
) -> dict[str, Any]:
    """All of a `CohortInputSpec` but the `image_inputs` of these `scans`."""
    request = scaling_request(comparison, settings)
    return {
        **people_inputs(comparison, [comparison], scans, settings),
        "modality": comparison.modality,
        "space": comparison.scans[0].space,
        "fwhm_mm": settings.analysis.fwhm_mm,
        "mem_mb": settings.execution.mem_mb or 0,
        "scaling": request.scaling,
        "reference_region": str(request.reference_region or ""),
        "tracer": request.tracer,
        "units": request.units,
        "lesion_volume": comparison.adds_lesion_volume,
        **given(mask_file=settings.regions.analysis_mask),
    }
