"""The `neurofoci` command line, built from the option fields of `Settings`."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from bids_app.engine.exits import UnknownLevelError
from bids_app.options.arguments import add_options, settings_of
from bids_app.options.fields import path
from bids_app.options.settings import Settings
from bids_app.platforms.boutiques import PrintDescriptor
from neurofoci import __version__
from neurofoci.errors import UsageError

LEVELS = ("participant", "group")


class Parser(argparse.ArgumentParser):
    """Leaves the message and exit code of a usage error to `exits`."""

    def error(self, message: str) -> NoReturn:
        if level := re.match(r"argument analysis_level: invalid choice: (.*) \(", message):
            raise UnknownLevelError(
                f"The analysis level must be participant or group, not {level[1]}."
            )
        if message.startswith("the following arguments are required"):
            message += "; they come before any option"
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    parser = Parser(
        prog="neurofoci",
        usage="%(prog)s bids_dir output_dir {participant,group} [options]",
        description="Find the regions that tell two groups apart in MRI or PET, the places where "
        "one person differs from controls, or the epileptic component of an fMRI run. For "
        "research use only.",
        epilog="The group level first does whatever participant steps it lacks. Each option may "
        "also be spelled with underscores, as in fMRIPrep.",
        allow_abbrev=False,
    )
    parser.add_argument("bids_dir", type=path, help="a raw or derivative BIDS dataset")
    parser.add_argument("output_dir", type=path, help="the derivative dataset to write")
    parser.add_argument(
        "analysis_level",
        choices=LEVELS,
        help="participant: focus, deviations from saved norms, or preprocessing; group: regions, "
        "deviations, or a table of focus results",
    )
    parser.add_argument("--version", action="version", version=f"neurofoci {__version__}")
    parser.add_argument(
        "--bids-exec-spec",
        action=PrintDescriptor,
        nargs=0,
        default=argparse.SUPPRESS,
        help="print the Boutiques descriptor and exit",
    )
    add_options(parser)
    return parser


def parse_settings(arguments: Sequence[str] | None = None) -> Settings:
    args = build_parser().parse_args(arguments)
    return settings_of(args, args.output_dir, args.analysis_level)
