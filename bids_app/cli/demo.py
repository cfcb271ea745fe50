"""`neurofoci-tools demo`: each analysis on simulated data, beside what was planted."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bids_app.cli import stages
from bids_app.cli.parser import parse_settings
from bids_app.cli.simulated_bids import TRUTH, planted_path, write_clinic, write_cohorts, write_runs
from bids_app.deviations.results import read_assessments
from bids_app.engine import terminal
from bids_app.engine.derivative import DESCRIPTION
from bids_app.focus.results.runs import RunResult, read_results
from bids_app.options.fields import path
from bids_app.regions import files
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.clusters import find_clusters
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.simulate.clinic import PATIENTS
from neurofoci.simulate.cohort import simulate_cohort
from neurofoci.simulate.scenario import PlantedFocus, Scenario
from neurofoci.tables import read_json

PEOPLE = {
    1: Scenario(PlantedFocus(centre_mm=(-54, -24, -10))),
    2: Scenario(PlantedFocus(centre_mm=(38, 32, 32))),
    3: Scenario(focus=None),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=path, default="neurofoci-demo", help="default: neurofoci-demo"
    )


def run(args: Namespace) -> None:
    cohort, runs = args.folder / "cohort", args.folder / "runs"
    regions, focus = args.folder / "regions", args.folder / "focus"
    clinic, deviations = args.folder / "clinic", args.folder / "deviations"
    terminal.note("Simulating a study of two groups, a clinic's patients, and three fMRI runs.")
    if not (clinic / DESCRIPTION).exists():
        write_clinic(clinic, n_controls=30, voxel_mm=4)
    if not (cohort / DESCRIPTION).exists():
        write_cohorts(cohort, [simulate_cohort({"AD": 50, "CN": 50}, voxel_mm=3)])
    if not (runs / DESCRIPTION).exists():
        write_runs(runs, PEOPLE)
    _command(cohort, regions, "group", "--modality", "GM", "--contrast", "AD:CN")
    _command(runs, focus, "group", "--modality", "bold", "--truth", runs / TRUTH)
    _command(clinic, deviations, "group", "--modality", "GM", "pet", "--controls", "CN")
    lines = ["", "Found beside planted (all simulated)", *_compare_regions(cohort, regions)]
    for result in read_results(focus):
        lines += _compare_focus(runs, result)
    lines += _compare_deviations(deviations)
    pages = f"Open {regions}/group.html, {focus}/group.html and {deviations}/group.html."
    terminal.result("\n".join([*lines, "", pages]))


def _command(*arguments: str | Path) -> None:
    terminal.result(f"\n$ {terminal.command('neurofoci', *arguments)}")
    stages.run(parse_settings([str(argument) for argument in arguments]))


def _compare_regions(cohort: Path, output_dir: Path) -> list[str]:
    stem = files.published_stems(output_dir)[0]
    planted = read_volume(planted_path(cohort, "GM"))
    found = read_volume(files.STABLE.of(stem))
    n_both = int((planted.data * found.data).sum())
    accuracy = read_json(files.METRICS.of(stem))["balanced_accuracy"]
    return [
        f"regions  planted  {planted.data.sum():.0f} voxels: {_places(planted)}",
        f"         found    {found.data.sum():.0f} voxels, {n_both} of them planted: "
        f"{_places(found)}; balanced accuracy {accuracy:.2f}",
    ]


def _compare_focus(runs: Path, result: RunResult) -> list[str]:
    zone = next((runs / TRUTH / result.participant_id).rglob("*_label-SOZ_mask.nii.gz"), None)
    return [
        f"{result.participant_id:9}planted  {_places(read_volume(zone)) if zone else 'nothing'}",
        f"         found    {_places(read_volume(result.mask_path))}",
    ]


def _compare_deviations(output_dir: Path) -> list[str]:
    lines = []
    for number, planted in enumerate(PATIENTS.values(), 1):
        person = f"sub-{number:03}"
        lines.append(f"{person:9}planted  {planted}")
        for result in read_assessments(output_dir, person):
            found = " and ".join(f"{f.direction} in {f.place}" for f in result.findings[:2])
            lines.append(f"         found    {result.title}: {found or 'nothing'}")
    return lines


def _places(mask: Volume) -> str:
    atlas, places = load_atlas(), []
    for cluster in find_clusters(mask.data > 0, mask.data, mask.grid, min_volume_mm3=240)[:2]:
        x, y, z = centre_mm = cluster.coordinates_mm.mean(axis=0)
        places.append(f"{cluster.side} {atlas.name_at(centre_mm)} ({x:.0f}, {y:.0f}, {z:.0f} mm)")
    return " and ".join(places) or "nothing"
