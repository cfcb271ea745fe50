"""The `neurofoci` command line, built from the option fields of `Settings`."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NoReturn

from bids_app.exits import UnknownLevelError
from bids_app.options.fields import path
from bids_app.platforms.boutiques import PrintDescriptor
from bids_app.settings import Settings
from neurofoci import __version__
from neurofoci.errors import UsageError

LEVELS = ("participant", "group")
OPTION_GROUPS: dict[str, Any] = {
    group.name: group.type for group in fields(Settings) if is_dataclass(group.type)
}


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
        description="Find the regions that tell two groups apart in MRI or PET, or the epileptic "
        "component of an fMRI run. For research use only.",
        allow_abbrev=False,
    )
    parser.add_argument("bids_dir", type=path, help="a raw or derivative BIDS dataset")
    parser.add_argument("output_dir", type=path, help="the derivative dataset to write")
    parser.add_argument(
        "analysis_level",
        choices=LEVELS,
        help="participant: focus, or preprocessing; group: regions, or a table of focus results",
    )
    parser.add_argument("--version", action="version", version=f"neurofoci {__version__}")
    parser.add_argument(
        "--bids-exec-spec",
        action=PrintDescriptor,
        nargs=0,
        default=argparse.SUPPRESS,
        help="print the Boutiques descriptor and exit",
    )
    for name, options in OPTION_GROUPS.items():
        group = parser.add_argument_group(options.__doc__)
        for option in fields(options):
            flags = option.metadata["flags"]
            action = group.add_argument(
                *flags,
                *("--" + flag[2:].replace("-", "_") for flag in flags if "-" in flag[2:]),
                dest=f"{name}.{option.name}",
                default=argparse.SUPPRESS,
                **_with_metavar(option.metadata["arguments"], option.name),
            )
            action.option_strings = list(flags)  # the underscore spellings stay out of --help
    return parser


def _with_metavar(arguments: dict[str, Any], name: str) -> dict[str, Any]:
    if "choices" in arguments or arguments.get("action") in ("store_true", "count"):
        return arguments
    return {"metavar": name.upper()} | arguments


def parse_settings(arguments: Sequence[str] | None = None) -> Settings:
    values = vars(build_parser().parse_args(arguments))
    given: dict[str, dict[str, Any]] = {name: {} for name in OPTION_GROUPS}
    for key in [key for key in values if "." in key]:
        group, name = key.split(".")
        value = values.pop(key)
        given[group][name] = tuple(value) if isinstance(value, list) else value
    return Settings(**values, **{name: OPTION_GROUPS[name](**given[name]) for name in given})
