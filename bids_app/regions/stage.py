"""The regions stage of a command: preprocess, analyse, and tell the result."""

import os
from collections.abc import Sequence
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.publishing import publish
from bids_app.engine.runner import Runner
from bids_app.inputs.people import People
from bids_app.options.settings import Settings, dataset_roots
from bids_app.regions import files
from bids_app.regions.report.summary_table import as_text, summary_table
from bids_app.regions.results import Result, read_results
from bids_app.regions.workflow import regions_jobs
from bids_app.study.comparison import Comparison
from bids_app.study.preprocessing import to_template
from neurofoci.tables import read_json


def run_regions(comparisons: Sequence[Comparison], runner: Runner) -> None:
    settings, output_dir = runner.settings, runner.settings.output_dir
    visits = [member.scans for comparison in comparisons for member in comparison.members]
    ready, failed = to_template(visits, runner)
    jobs = regions_jobs([one.with_scans(ready, failed) for one in comparisons], settings)
    if runner.run(jobs):
        return
    if shard := settings.regions.permutation_shard:
        text = (
            f"Share {shard[0]} of {shard[1]} of the permutations is done. When all are, "
            "run the same command without --permutation-shard."
        )
    else:
        results = [Result(output_dir / "group" / job.name) for job in jobs]
        publish(output_dir, {files.TABLE: (table := summary_table(results))}, shelf=runner.shelf)
        _flag_outdated(settings, [result.stem for result in results])
        text = as_text(table, results)
    terminal.result(f"{text}\nResults: {output_dir / 'group'}")


def _flag_outdated(settings: Settings, fresh: list[Path]) -> None:
    """Record, for the page, each earlier result that includes people who have since left."""
    outdated = {}
    if earlier := [one for one in read_results(settings.output_dir) if one.stem not in fresh]:
        people, roots = People(settings), dataset_roots(settings)

        def is_gone(person: str, uri: object) -> bool:
            _, name, path = str(uri).split(":", 2) if str(uri).startswith("bids:") else ("", "", "")
            has_row = people.has(person) or settings.study.participants_file
            return not has_row or (name in roots and not os.path.lexists(roots[name] / path))

        for result in earlier:
            table = (
                result.table(files.PEOPLE)
                .query("included")
                .reindex(columns=["participant_id", "source"])
            )
            if gone := [person for person, uri in table.to_numpy() if is_gone(person, uri)]:
                outdated[result.stem.name] = gone
                terminal.note(
                    f"{result.stem.name} still includes {terminal.listing(gone)}, "
                    "who left the dataset. Run it again."
                )
    path = settings.output_dir / files.OUTDATED
    if outdated != (read_json(path) if path.exists() else {}):
        publish(
            settings.output_dir, {files.OUTDATED: outdated} if outdated else {}, [files.OUTDATED]
        )
