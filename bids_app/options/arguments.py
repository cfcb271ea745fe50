"""From the option fields of `Settings` to argparse, and back."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from bids_app.options.settings import OPTION_GROUPS, Settings


def add_options(parser: argparse.ArgumentParser, only: Collection[str] = ()) -> None:
    """Add every option of the main command, or `only` those with these flags."""
    for name, options in OPTION_GROUPS.items():
        group = parser.add_argument_group(options.__doc__)
        for option in fields(options):
            flags = option.metadata["flags"]
            if only and flags[0] not in only:
                continue
            action = group.add_argument(
                *flags,
                *("--" + flag[2:].replace("-", "_") for flag in flags if "-" in flag[2:]),
                dest=f"{name}.{option.name}",
                default=argparse.SUPPRESS,
                **_with_metavar(option.metadata["arguments"], option.name),
            )
            action.option_strings = list(flags)  # the underscore spellings stay out of --help


def settings_of(args: argparse.Namespace, output_dir: Path, level: str) -> Settings:
    given: dict[str, dict[str, Any]] = {name: {} for name in OPTION_GROUPS}
    for key, value in vars(args).items():
        if "." in key:
            group, name = key.split(".")
            given[group][name] = tuple(value) if isinstance(value, list) else value
    groups = {name: OPTION_GROUPS[name](**given[name]) for name in given}
    return Settings(args.bids_dir, output_dir, level, **groups)


def _with_metavar(arguments: dict[str, Any], name: str) -> dict[str, Any]:
    if "choices" in arguments or arguments.get("action") in ("store_true", "count"):
        return arguments
    return {"metavar": name.upper()} | arguments
