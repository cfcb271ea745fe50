"""`neurofoci-tools figures`: the maps of an output folder, at print quality."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from bids_app.deviations.report.paper_maps import deviation_maps
from bids_app.deviations.results import read_assessments
from bids_app.engine import terminal
from bids_app.engine.derivative import check_version, check_writable
from bids_app.engine.moves import finish_moves
from bids_app.focus.report.paper_maps import person_maps
from bids_app.focus.results.people import read_people
from bids_app.options.fields import existing_path, number
from bids_app.regions.report.paper_maps import stable_maps
from bids_app.regions.results import read_results
from bids_app.reports.paper import PaperMap, publish_figures, retire_figures
from neurofoci.errors import MissingInputError, NothingSelectedError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("output_dir", type=existing_path, help="the output folder of neurofoci")
    parser.add_argument(
        "--participant-label",
        nargs="+",
        default=[],
        metavar="LABEL",
        help="only the maps of these people (default: every focus, every abnormal person's z map, "
        "and every stable map)",
    )
    parser.add_argument(
        "--format",
        nargs="+",
        choices=["png", "pdf", "svg"],
        default=["png", "pdf"],
        help="default: png pdf",
    )
    parser.add_argument(
        "--dpi", type=number(int, 50, 1200), default=300, help="dots per inch (default: 300)"
    )
    parser.add_argument(
        "--clusters",
        type=number(int, 1, 12),
        default=3,
        metavar="N",
        help="how many of a map's clusters or findings to cut through (default: 3)",
    )


def run(args: Namespace) -> None:
    check_version(args.output_dir)
    finish_moves(args.output_dir)
    check_writable(args.output_dir)
    retire_figures(args.output_dir, ["*"], shelf="")
    for shown in _maps(args):
        from bids_app.reports.paper_plots import draw_figures  # slow, and needless without a map

        publish_figures(args.output_dir, shown, draw_figures(shown, args.format, args.dpi))
        stem = args.output_dir / shown.owner / "figures" / shown.stem
        terminal.result(f"Figures: {stem}_desc-{{planes,glass,surface}}.*")


def _maps(args: Namespace) -> Iterator[PaperMap]:
    wanted = {f"sub-{label.removeprefix('sub-')}" for label in args.participant_label}
    people = {person.participant_id: person for person in read_people(args.output_dir)}
    folders = sorted(path.name for path in args.output_dir.glob("sub-*/"))
    found = ((name, read_assessments(args.output_dir, name)) for name in wanted or folders)
    assessed = {name: results for name, results in found if results}
    if not (people or assessed or wanted) and not read_results(args.output_dir):
        raise MissingInputError(f"{args.output_dir} holds no result to draw. Run neurofoci first.")
    if unknown := sorted(wanted - set(people) - set(assessed)):
        raise NothingSelectedError(
            f"{args.output_dir} holds no focus result and no deviations for "
            f"{terminal.listing(unknown)}. Correct --participant-label, or leave it out."
        )
    if not wanted:
        yield from stable_maps(args.output_dir, args.clusters)
    for name in sorted(assessed):
        chosen = [result for result in assessed[name] if wanted or result.findings]
        yield from deviation_maps(args.output_dir, chosen, args.clusters)
    for name in sorted(people.keys() & (wanted or people)):
        if not people[name].verdict.foci:
            terminal.result(f"{name}: there is no focus to draw.")
        yield from person_maps(people[name])
