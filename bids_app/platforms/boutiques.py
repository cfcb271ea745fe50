"""The Boutiques descriptor, made from the command line's own parser."""

import argparse
import json
from typing import Any

from neurofoci import __version__

# The ids that BIDS's execution specification reserves.
_RESERVED_IDS = {
    "bids_dir": "InputDataset",
    "output_dir": "OutputLocation",
    "--version": "ToolVersion",
    "--participant-label": "SubjectLabel",
}
_KINDS = {"int": "Number", "float": "Number", "existing_path": "File"}
_EXIT_CODES = {
    1: "A step failed for a reason that is not in the input.",
    17: "The analysis level is unknown.",
    18: "The labels and filters match no file.",
    64: "The options are wrong.",
    65: "The data cannot be analysed as they are.",
    66: "A file or program is missing.",
    73: "The output or work folder cannot be used.",
    74: "A file could not be read or written.",
    75: "Memory ran out.",
}


class PrintDescriptor(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(json.dumps(describe_parser(parser), indent=2))
        parser.exit()


def describe_parser(parser: argparse.ArgumentParser) -> dict[str, Any]:
    actions = sorted(parser._actions, key=lambda action: bool(action.option_strings))
    inputs = [_describe_input(a) for a in actions if not isinstance(a, PrintDescriptor)]
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(item["value-key"] for item in inputs)]),
        "inputs": inputs,
        "output-files": [
            {
                "id": "Results",
                "name": "Results",
                "description": "A BIDS derivative dataset with maps, tables and HTML reports.",
                "path-template": "[OutputLocation]",
            }
        ],
        "error-codes": [{"code": code, "description": text} for code, text in _EXIT_CODES.items()],
        "tags": {"domain": ["neuroinformatics", "mri", "fmri", "pet"], "bids": True},
        "custom": {"BIDSAppSpecVersion": "2.0", "BIDSApplicationVersion": "2.0"},
    }


def _describe_input(action: argparse.Action) -> dict[str, Any]:
    flag = next((flag for flag in action.option_strings if flag.startswith("--")), None)
    words = (flag or action.dest).replace("-", " ").replace("_", " ").strip()
    input_id = _RESERVED_IDS.get(flag or action.dest, words.title().replace(" ", ""))
    item = {
        "id": input_id,
        "name": words.capitalize(),
        "description": (action.help or words).replace("%%", "%"),
        "value-key": f"[{input_id}]",
        "type": _kind(action),
    }
    return item | _constraints(action) | ({"command-line-flag": flag} if flag else {})


def _kind(action: argparse.Action) -> str:
    if action.nargs == 0:
        return "Flag"
    return "File" if action.dest == "bids_dir" else _KINDS.get(_type_name(action), "String")


def _constraints(action: argparse.Action) -> dict[str, Any]:
    count = action.nargs if isinstance(action.nargs, int) else None
    constraints = {
        "optional": not action.required,
        "list": action.nargs in ("+", "*") or bool(count),
        "min-list-entries": count,
        "max-list-entries": count,
        "integer": _type_name(action) == "int",
        "value-choices": list(action.choices or ()),
    }
    return {key: value for key, value in constraints.items() if value}


def _type_name(action: argparse.Action) -> str:
    return getattr(action.type, "__name__", "")
