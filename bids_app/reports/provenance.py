"""What was done, as the outputs record it, for the methods paragraphs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.derivative import DESCRIPTION
from bids_app.reports.registrations import Registration
from bids_app.results.focus_runs import RunResult
from neurofoci import __version__
from neurofoci.focus.features import FEATURES
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.tables import read_json


def analysed_by(output_dir: Path) -> str:
    """The version that last computed anything here, which may not be the one that draws."""
    path = output_dir / DESCRIPTION
    return read_json(path)["GeneratedBy"][0]["Version"] if path.exists() else __version__


def preprocessing_steps(registrations: Iterable[Registration]) -> dict[str, list[dict[str, Any]]]:
    """For each kind of image that was made, the scores and sidecar of every one."""
    steps: dict[str, list[dict[str, Any]]] = {}
    for one in registrations:
        sidecar = one.on_template(f"desc-preproc_{one.kind}.json")
        facts = read_json(sidecar) if one.kind in ("bold", "pet") and sidecar.exists() else {}
        steps.setdefault(one.kind, []).append(facts | one.metrics)
        if one.kind == "T1w" and one.on_template("label-GM_probseg.nii.gz").exists():
            steps.setdefault("GM", []).append({})
    return steps


def regions_methods(experiments: Iterable[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The experiments' metrics, together where one paragraph is true of them all."""
    shared = ("modality", "space", "settings", "intensity_scaling", "n_folds", "n_permutations")
    alike: dict[str, list[dict[str, Any]]] = {}
    for metrics in experiments:
        facts = [*(metrics[name] for name in shared), metrics["mask"]["voxel_mm"]]
        alike.setdefault(repr([facts, len(metrics["grid"])]), []).append(metrics)
    return list(alike.values())


def focus_methods(runs: Iterable[RunResult]) -> list[dict[str, Any]]:
    """Each distinct way in which runs were analysed, with what varied among its `runs`."""
    ways: dict[str, dict[str, Any]] = {}
    for run in runs:
        made, metrics = read_json(run.path("desc-ica_decomposition.json")), run.metrics
        way = {name: made.get(name) for name in ("method", "version", "high_pass_s", "fwhm_mm")}
        way |= {name: metrics[name] for name in ("space", "atlas", "artefact_source")}
        way["features"] = [FEATURES.get(name, name) for name in metrics["model"]["features"]]
        way["z_threshold"] = Z_THRESHOLD
        way |= {"model": metrics["model"], "threshold": metrics["threshold"]}
        own = made | {"name": run.name, "overridden": metrics["overridden"]}
        ways.setdefault(repr(way), way | {"runs": []})["runs"].append(own)
    return list(ways.values())
