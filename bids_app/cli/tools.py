"""The `neurofoci-tools` command."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from bids_app.cli.main import limit_library_threads
from bids_app.cli.parser import Parser
from bids_app.engine.exits import exit_code
from neurofoci import __version__

TOOLS = {  # each one's module in bids_app, and what it does
    "demo": ("cli.demo", "run both analyses on simulated data and compare with what was planted"),
    "simulate": ("cli.simulate", "write a BIDS dataset with known truth"),
    "predict": ("regions.predict.command", "score new people with a saved regions model"),
    "figures": ("cli.figures", "draw the stable maps and foci at print quality, for a paper"),
    "spikes": ("focus.spike_markers", "write an EEG's markers as events.tsv, on the scan's clock"),
    "train": ("focus.training.train", "train a focus model"),
    "relabel": ("cli.relabel", "override the verdicts on a run's components"),
    "export": (
        "focus.review.export",
        "write each run's components as a MELODIC-style folder, for FSLeyes",
    ),
    "train-fix": ("focus.training.train_fix", "train a FIX model on relabelled runs"),
    "brainlife": ("cli.brainlife", "run the config.json of a brainlife task"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> None:
        chosen = _chooser().parse_args(arguments)
        limit_library_threads()
        args = tool_parser(chosen.tool).parse_args(chosen.arguments)
        _module(chosen.tool).run(args)

    return exit_code(command)


def tool_parser(name: str) -> Parser:
    _, description = TOOLS[name]
    parser = Parser(prog=f"neurofoci-tools {name}", description=description)
    _module(name).add_arguments(parser)
    return parser


def _module(name: str) -> ModuleType:
    module, _ = TOOLS[name]
    return import_module(f"bids_app.{module}")


def _chooser() -> Parser:
    parser = Parser(
        prog="neurofoci-tools",
        epilog="\n".join(["tools:", *(f"  {name:11}{text}" for name, (_, text) in TOOLS.items())]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"neurofoci {__version__}")
    parser.add_argument("tool", choices=TOOLS)
    rest = parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see TOOL --help")
    rest.required = False
    return parser
