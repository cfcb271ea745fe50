"""What earlier releases stored, brought to today's form as it is read. No file is rewritten.

Everything here takes and gives plain JSON or tables, so that the rest of the code knows only one
form. The output folders of releases 0.1.0 and 0.2.0 both state format version 1, so their files
are told apart by the keys that they lack.
"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.errors import check_format
from neurofoci.kinds import kind_named

Json = dict[str, Any]

FOCUS_MODEL_VERSION = 1
OUTPUT_FOLDER_VERSION = 1
REGIONS_MODEL_VERSION = 3


def check_output_folder(description: Json, folder: Path) -> None:
    """Refuse a folder of a later release. Release 0.1.0 stated no version."""
    check_format(folder, description.get("NeurofociFormatVersion", 1), OUTPUT_FOLDER_VERSION)


def focus_model(content: Json, path: str | Path) -> Json:
    """A site's model or a run's copy of its model. Both releases wrote today's format."""
    check_format(path, content.get("format_version", 1), FOCUS_MODEL_VERSION)
    return content


def decomposition(content: Json) -> Json:
    """desc-ica_decomposition.json. Release 0.1.0 had no start time and censored nothing."""
    since_first = {"start_time_s": 0.0, "censored_volumes": []}
    since_second: Json = {"task_conditions": [], "tissues": []}
    return since_first | since_second | content


def component_table(table: pd.DataFrame) -> pd.DataFrame:
    """desc-ica_metrics.tsv. Release 0.1.0 sought no second place, and 0.2.0 knew of no task."""
    zeros = ["second_value", "second_correlation", "second_lag_s", "task_correlation"]
    unknown = ["second_x_mm", "second_y_mm", "second_z_mm", "spread_of", "pair_margin"]
    unknown += ["peak_half_mm3", "peak_baseline", "second_half_mm3", "second_baseline"]
    absent = dict.fromkeys(zeros, 0.0) | dict.fromkeys(unknown, float("nan"))
    return table.assign(**{name: value for name, value in absent.items() if name not in table})


def reader_labels(table: pd.DataFrame) -> pd.DataFrame:
    """desc-reader_labels.tsv. Up to release 0.2.0, every row counted as a reader's decision."""
    absent = {"confirms": False, "source": "", "saved": ""}
    table = table.assign(**{name: value for name, value in absent.items() if name not in table})
    return table.fillna({"source": "", "saved": ""})


def run_verdict(content: Json) -> Json:
    """desc-focus_metrics.json. Release 0.2.0 gave a volume only for the selected component."""
    if "foci" not in content:
        content = _run_verdict_of_first_release(content)
    if "task_responses" in content:
        return content
    foci = [{"volume_mm3": content["volume_mm3"]} | focus for focus in content["foci"][:1]]
    foci += [{"volume_mm3": float("nan")} | focus for focus in content["foci"][1:]]
    patterns = [{"run": ""} | pattern for pattern in content["generalised"]]
    return content | {"foci": _as_findings(foci), "generalised": patterns, "task_responses": []}


def person_verdict(content: Json) -> Json:
    """desc-pooled_metrics.json. Release 0.2.0 did not say which runs it rests on."""
    if "rests_on" in content:
        return content
    grades = ["good", "partial"] + (["doubtful"] if content["foci"] else [])
    added: Json = {
        "foci": _as_findings(content["foci"]),
        "task_responses": [],
        "rests_on": [run["run"] for run in content["runs"] if run["grade"] in grades],
        "failed": [],
    }
    if "spikes" in content:
        added["spikes"] = spike_verdicts(content["spikes"])
    return content | added


def spike_verdicts(content: Json) -> Json:
    """The responses by their type. Release 0.2.0 took every table's clock for the scanner's."""
    return {kind: {"clock_offset_s": {}} | response for kind, response in content.items()}


def _run_verdict_of_first_release(content: Json) -> Json:
    """It named at most one focus, and its summary named no reader."""
    foci = []
    if selected := content["selected"]:
        place = {key: content[key] for key in ("side", "peak_mm", "region", "polarity", "score")}
        foci.append(place | {"component": selected, "components": [selected]})
    summary = content["summary"]
    if content["overridden"] and "reader" not in summary:
        summary += " A reader changed some verdicts."
    empty: Json = {key: [] for key in ("links", "near_threshold", "generalised", "unseen")}
    added = {"foci": foci, "summary": summary, "automatic": None, "start_time_s": 0.0}
    return content | empty | added


def _as_findings(foci: list[Json]) -> list[Json]:
    """Earlier releases named the region at the peak, and measured the volume above z = 5."""
    directions = {"positive": "higher", "negative": "lower"}
    unmeasured: Json = {"percent_signal_change": None, "response": None, "spread": []}
    return [
        focus
        | unmeasured
        | {"source": "focus", "peak_region": focus["region"], "volume_above": "z = 5"}
        | {"direction": directions.get(focus["polarity"])}
        for focus in foci
    ]


def onset_zone_paths(link: str, output_dir: Path, bids_dir: Path) -> Iterator[Path]:
    """Where a zone of focus_summary.json may be. Release 0.1.0 stored an absolute path."""
    yield output_dir / link
    parts = Path(link).parts
    for start in range(1, len(parts)):
        yield bids_dir.joinpath(*parts[start:])


def regions_metrics(content: Json) -> Json:
    """metrics.json. Release 0.1.0 had one kind of map, and 0.2.0 no core, gaps or subgroups.

    `method_version` says whose method made the result: 1 and 2 for those releases, and 3 since.
    """
    method_version = 3 if "n_core_voxels" in content else 2 if "kinds" in content else 1
    if "kinds" not in content:
        settings, kind = content["settings"], kind_named(content["modality"])
        only = {"name": kind.name, "title": kind.title, "scaling": content["intensity_scaling"]}
        content = content | dict.fromkeys(["compact", "modulated", "n_patterns", "n_null_maps"])
        content |= {
            "kinds": [only | {"reference_region": settings["reference_region"]}],
            "settings": settings | {"change": None, "per_year": False, "label": None},
            "nuisance": {"removed": settings["covariates"], "missing": [], "not_removed": []},
            "smoothings_mm": [settings["fwhm_mm"]],
            "other_columns": [],
            "by_site": {},
            "is_mean_of_sites": False,
        }
    kinds = [{"gaps": []} | kind for kind in content["kinds"]]
    absent: Json = {"n_core_voxels": None, "errors_by": {}, "spline_knots": {}, "winsorised": []}
    return absent | content | {"kinds": kinds, "method_version": method_version}


def regions_clusters(table: pd.DataFrame, modality: str) -> pd.DataFrame:
    """clusters.tsv. Before 0.3.0, a cluster was named for its peak, and had no kind of its own."""
    if "peak_region" in table:
        return table
    return table.assign(peak_region=table["region"], modality=modality, n_core_voxels=None)


def part_ending(number: int) -> str:
    """What ends the names of a regions model's arrays, for each kind of map from 0."""
    return str(number + 1) if number else ""


def regions_model(description: Json, arrays: dict[str, Any], path: str | Path) -> Json:
    """A model's description. Its `arrays` are brought up to date in place."""
    version = description["format_version"]
    check_format(path, version, REGIONS_MODEL_VERSION)
    if version == 1:
        description = _regions_model_to_2(description, arrays)
    return _regions_model_to_3(description, arrays) if version < 3 else description


def _regions_model_to_2(description: Json, arrays: dict[str, Any]) -> Json:
    """Version 1 had one kind of map, no probabilities, and no weight for a first level."""
    old, weights = description["training"], list(arrays["covariate_weights"])
    position = 1
    for term in old["covariates"].values():
        if not isinstance(term, float):
            later_levels = slice(position, position + len(term) - 1)
            levels = np.array([0, *weights[later_levels]])
            weights[later_levels] = levels - levels.mean()
            weights[0] += levels.mean()
        position += 1 if isinstance(term, float) else len(term)
    arrays |= {"covariate_weights": np.array(weights), "profile": np.empty((0, 0))}
    images = {name: old[name] for name in ("space", "tracer", "zero_is_missing", "level")}
    images["kind"] = asdict(kind_named(old["modality"]))
    images |= {"min_likeness": [old["min_likeness"], 1], "has_sides": False}
    outcome = {name: old[name] for name in ("patients", "reference")}
    return {
        "training": {"outcome": outcome, "covariates": old["covariates"], "preprocessing": {}},
        "parts": [description | {"images": images}],
    }


def _regions_model_to_3(description: Json, arrays: dict[str, Any]) -> Json:
    """Version 2 had straight covariates, smoothed across the midline, and knew no person."""
    old, parts = description["training"], []
    for number, part in enumerate(description["parts"]):
        images, ending = part["images"], part_ending(number)
        likeness, local_likeness = images["min_likeness"]
        limits = {"likeness": likeness, "local_likeness": local_likeness}
        limits |= {name: images[name] for name in ("level", "has_sides")}
        parts.append(part | images | {"limits": limits, "sides_apart": False})
        arrays[f"brain{ending}"] = arrays[f"mask{ending}"]
        arrays[f"sketches{ending}"] = np.empty((0, 256), np.uint8)
    question = dict(old["outcome"])
    if sizes := question.get("group_sizes"):
        question |= {"n_people": sum(sizes.values()), "n_patients": sizes[question["patients"]]}
    terms = old["covariates"]
    encoding = {
        "order": list(terms),
        "curves": {name: {"mean": term} for name, term in terms.items() if isinstance(term, float)},
        "levels": {name: {"names": term} for name, term in terms.items() if isinstance(term, list)},
    }
    provenance = dict(old["preprocessing"])
    if corrections := provenance.get("pvc"):
        kinds = [part["kind"]["name"] for part in parts if part["kind"]["has_tracer"]]
        provenance["steps"] = {kind: {"partial volume correction": corrections} for kind in kinds}
    training = old | {"question": question, "encoding": encoding, "provenance": provenance}
    return {"training": training, "parts": parts}
