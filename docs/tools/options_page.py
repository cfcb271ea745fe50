"""Prints docs/options.md, from the parsers of the two commands. `make generated` calls it."""

import re
from argparse import Action, ArgumentParser, HelpFormatter, _SubParsersAction
from collections.abc import Iterable, Iterator

from bids_app.cli.parser import build_parser
from bids_app.cli.tools import TOOLS, tool_parser

_OPENING = """\
<!-- Written by `make generated`. Edit the options' help in the code, and not this page. -->

# The command line

This page holds what `--help` prints. [When it stops](stops.md) has the exit codes.

## neurofoci
"""
_CODE = re.compile(r"((?<![\w-])--[a-z][a-z-]*|[^\s,;:()]*[*_{<][^\s,;:()]*)")


def _prose(text: str) -> str:
    """Options, and names that Markdown would take for emphasis, are set as code."""
    return _CODE.sub(r"`\1`", text.replace("%%", "%").replace("`", ""))


def _spellings(action: Action) -> str:
    if not action.option_strings:
        return f"`{action.metavar or action.dest}`"
    first, *others = action.option_strings
    values = (
        HelpFormatter("")._format_args(action, action.dest.upper()) if action.nargs != 0 else ""
    )
    return ", ".join(f"`{words.strip()}`" for words in [f"{first} {values}", *others])


def _table(actions: Iterable[Action]) -> Iterator[str]:
    shown = [action for action in actions if action.dest != "help"]
    if shown:
        yield from ["| Argument | Meaning |", "|---|---|"]
        for action in shown:
            cells = _spellings(action), _prose(action.help or "")
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        yield ""


def _sentence(text: str) -> str:
    return _prose(text[0].upper() + text[1:]).removesuffix(".") + "."


def _main_command() -> Iterator[str]:
    parser = build_parser()
    yield from ["```text", parser.format_usage().removeprefix("usage: ").strip(), "```", ""]
    yield from [_prose(parser.epilog or ""), ""]
    positionals, general, *groups = parser._action_groups
    yield from _table([*positionals._group_actions, *general._group_actions])
    for group in groups:
        yield from [f"### Options: {group.title}", ""]
        yield from _table(group._group_actions)


def _tool(name: str, description: str, parser: ArgumentParser) -> Iterator[str]:
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for choice in action._choices_actions:
                text = f"{description}: {choice.help}"
                yield from _tool(f"{name} {choice.dest}", text, action.choices[choice.dest])
            return
    yield from [f"### {name}", "", _sentence(description), ""]
    yield from _table(parser._actions)


def page() -> str:
    lines = [_OPENING, *_main_command()]
    lines += ["## neurofoci-tools", "", "```text", "neurofoci-tools TOOL [arguments]", "```", ""]
    for name, (_, description) in TOOLS.items():
        lines += _tool(name, description, tool_parser(name))
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
