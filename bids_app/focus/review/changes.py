"""Telling a reader what their file of verdicts has changed."""

from collections.abc import Iterable
from pathlib import Path

from bids_app.focus.results.runs import read_results
from neurofoci.focus.verdicts.reader import shown_verdicts

Verdicts = dict[int, tuple[str, bool]]
"""By component: its verdict, and whether a reader set it."""


def verdicts_of(output_dir: Path, people: Iterable[str]) -> dict[str, Verdicts]:
    """Of each of these people's runs, by its name."""
    verdicts = {}
    for person in people:
        runs = [result.saved.decided() for result in read_results(output_dir, person)]
        for run, shown in zip(runs, shown_verdicts(runs), strict=True):
            pairs = zip(shown.items(), run.table["overridden"], strict=True)
            verdicts[run.name] = {number: (verdict, is_set) for (number, verdict), is_set in pairs}
    return verdicts


def describe_changes(name: str, before: Verdicts, after: Verdicts) -> str:
    lines = [
        f"  component {number}: {before[number][0]} -> {verdict} "
        f"({'by the reader' if by_reader else 'automatic'})"
        for number, (verdict, by_reader) in after.items()
        if before[number] != after[number]
    ]
    return "\n".join([f"{name}: {'changed verdicts' if lines else 'no verdict changed.'}", *lines])
