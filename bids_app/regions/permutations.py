"""The permutation test of regions: in chunks, and in shards that separate commands run.

A `key` tells one analysis from any other, so that only its own shards are used.
"""

from nipype.interfaces.utility import Merge

from bids_app.engine.jobs import Job
from bids_app.regions.experiment import Experiment
from bids_app.regions.files import SHARDS
from neurofoci.tables import read_json
from nipype_interfaces.regions import PermuteLabels
from nipype_interfaces.regions_results import GatherPermutations

_CHUNK_SIZE, _MAX_CHUNKS = 25, 200


def shard_job(experiment: Experiment, key: str, index: int, n_shards: int) -> Job:
    numbers = range(index, experiment.settings.regions.permutations + 1, n_shards)
    _add_nodes(experiment, key, numbers, {})
    name = f"{experiment.name}_shard-{index}of{n_shards}"
    output = experiment.nodes["permutations"], "out_file"
    return Job(name, experiment.workflow, {f"{SHARDS}/{name}.json": output})


def add_permutations(experiment: Experiment, key: str) -> None:
    """All of them, of which only those that no shard left in the output folder are computed."""
    settings = experiment.settings
    paths = sorted(settings.output_dir.glob(f"{SHARDS}/{experiment.name}_shard-*.json"))
    shards = [shard for shard in map(read_json, paths) if shard.get("analysis") == key]
    done = {number: score for shard in shards for number, score in shard["scores"].items()}
    _add_nodes(experiment, key, range(1, settings.regions.permutations + 1), done)


def _add_nodes(experiment: Experiment, key: str, numbers: range, done: dict[str, float]) -> None:
    known = {str(number): done[str(number)] for number in numbers if str(number) in done}
    sources = {}
    if rest := [number for number in numbers if str(number) not in known]:
        _add_chunks(experiment, rest)
        sources["chunks"] = "chunks.out"
    experiment.add("permutations", GatherPermutations(known=known, analysis=key), **sources)


def _add_chunks(experiment: Experiment, numbers: list[int]) -> None:
    size = max(_CHUNK_SIZE, len(numbers) // _MAX_CHUNKS)
    chunks: dict[str, str] = {}
    for start in range(0, len(numbers), size):
        step = f"permute_{numbers[start]:06}"
        experiment.add_analysis(step, PermuteLabels(numbers=numbers[start : start + size]))
        experiment.nodes[step].interface.label = f"permutations, {start} of {len(numbers)} done"
        chunks[f"in{len(chunks) + 1}"] = f"{step}.scores"
    experiment.add("chunks", Merge(len(chunks)), **chunks)
