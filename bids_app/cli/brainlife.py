"""`neurofoci-tools brainlife`: run what a brainlife task's config.json asks for."""

from argparse import ArgumentParser, Namespace

from bids_app.cli import stages
from bids_app.cli.parser import parse_settings
from bids_app.engine.publishing import publish
from bids_app.options.fields import existing_path, number
from bids_app.platforms.brainlife import Config
from bids_app.platforms.brainlife_product import MASK, PRODUCT, message, write_product
from neurofoci.errors import describe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=existing_path, help="results are written beside this file")
    parser.add_argument("--nprocs", type=number(int, 1), default=1, help="threads (default: 1)")


def run(args: Namespace) -> None:
    folder = args.config.parent
    output_dir = folder / "output"
    try:
        config = Config(args.config)
        positionals = [str(config.dataset(folder / "linked-inputs")), str(output_dir), config.level]
        stages.run(parse_settings([*positionals, f"--nprocs={args.nprocs}", *config.options()]))
        write_product(folder, output_dir, config.level)
    except Exception as error:
        publish(folder, {PRODUCT: {"brainlife": [message("error", describe(error))]}}, [MASK])
        raise
