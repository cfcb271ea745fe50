"""`neurofoci-tools simulate`: a BIDS dataset with known truth, for each analysis."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace

import numpy as np

from bids_app.cli.simulated_bids import TRUTH, write_clinic, write_cohorts, write_runs
from bids_app.engine import terminal
from bids_app.options.fields import number, path
from bids_app.options.general import modality
from neurofoci.errors import UsageError
from neurofoci.simulate.cohort import FDG_AGE_GAP_YEARS, MODALITIES, simulate_cohort
from neurofoci.simulate.scenario import Scenario, draw_scenario


def group_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not (name and size.isdigit()):
        raise ArgumentTypeError(f"write NAME=SIZE, such as AD=40, not {text}")
    return name, number(int, 1, 100_000)(size)


def add_arguments(parser: ArgumentParser) -> None:
    analyses = parser.add_subparsers(dest="analysis", required=True)
    regions = analyses.add_parser("regions", help="a cohort with a planted deficit")
    focus = analyses.add_parser("focus", help="fMRI runs of patients and controls")
    deviations = analyses.add_parser("deviations", help="GM and PET of 3 patients and of controls")
    for analysis in (regions, focus, deviations):
        analysis.add_argument("output_dir", type=path, help="a new folder")
        analysis.add_argument(
            "--voxel-mm", type=number(float, 1, 8), metavar="MM", help="default: 4"
        )
        analysis.add_argument("--random-seed", type=number(int, 0), default=0, metavar="N")
    regions.add_argument(
        "--groups",
        nargs="+",
        type=group_size,
        default=[("AD", 40), ("CN", 40)],
        metavar="NAME=SIZE",
        help="from the most affected to the least (default: AD=40 CN=40)",
    )
    regions.add_argument("--modality", nargs="+", type=modality, choices=MODALITIES, default=["GM"])
    regions.add_argument(
        "--deficit", type=number(float, 0, 2), default=0.2, help="signal lost (default: 0.2)"
    )
    regions.add_argument(
        "--age-gap",
        type=number(float, -30, 30),
        metavar="YEARS",
        help=f"by which patients are older (default: {FDG_AGE_GAP_YEARS} with pet, and else 0)",
    )
    regions.add_argument(
        "--sites", type=number(int, 1, 100), default=2, metavar="N", help="default: 2"
    )
    regions.add_argument(
        "--gain",
        type=number(float, 0.1, 10),
        default=1.0,
        help="of every image, as from another scanner (default: 1)",
    )
    regions.add_argument(
        "--follow-up", action="store_true", help="two sessions, bl and m24, two years apart"
    )
    deviations.add_argument(
        "--controls", type=number(int, 0, 10_000), default=40, metavar="N", help="default: 40"
    )
    for flag in ("--patients", "--controls"):
        focus.add_argument(
            flag, type=number(int, 0, 10_000), default=2, metavar="N", help="default: 2"
        )
    focus.add_argument(
        "--varied",
        action="store_true",
        help="draw each scanner and focus at random, weak ones included, instead of a clear focus",
    )


def run(args: Namespace) -> None:
    if args.analysis == "regions":
        usual_gap = FDG_AGE_GAP_YEARS if "pet" in args.modality else 0
        options = {
            "age_gap": usual_gap if args.age_gap is None else args.age_gap,
            "voxel_mm": args.voxel_mm or 4,
            "deficit": args.deficit,
            "n_sites": args.sites,
            "gain": args.gain,
            "seed": args.random_seed,
        }
        names = dict.fromkeys(args.modality)
        cohorts = [simulate_cohort(dict(args.groups), name, **options) for name in names]
        write_cohorts(args.output_dir, cohorts, args.follow_up)
    elif args.analysis == "deviations":
        write_clinic(args.output_dir, args.controls, args.voxel_mm or 4, args.random_seed)
    elif not args.patients + args.controls:
        raise UsageError("There is nobody to simulate. Raise --patients or --controls.")
    else:
        write_runs(args.output_dir, _scenarios(args))
    terminal.result(f"Wrote {args.output_dir}. What was planted is in its {TRUTH}.")


def _scenarios(args: Namespace) -> dict[int, Scenario]:
    seeds = np.random.SeedSequence(args.random_seed).generate_state(args.patients + args.controls)
    scenarios = {}
    for index, seed in enumerate(seeds.tolist()):
        is_patient = index < args.patients
        plain = Scenario() if is_patient else Scenario(focus=None)
        scenario = draw_scenario(seed, is_patient) if args.varied else plain
        scenarios[seed] = replace(scenario, voxel_mm=args.voxel_mm or scenario.voxel_mm)
    return scenarios
