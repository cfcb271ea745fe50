"""One version of each scan, out of its spaces, resolutions, kinds of processing and echoes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bids_app.engine.terminal import listing
from bids_app.inputs.names import NATIVE_SPACES, comparable, natural_order
from bids_app.inputs.scan import Scan
from neurofoci.errors import InputError, NothingSelectedError, UsageError

_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009aSym")
_TEMPLATE = re.compile("MNI|ICBM|IXI549|Talairach", re.IGNORECASE)
_OF_A_DERIVATIVE = {"space", "cohort", "res", "label", "desc", "echo", "part"}


def in_one_template(scans: list[Scan], modality: str, wanted: str | None) -> list[Scan]:
    """Of scans that name a space, those in the `wanted` template, or else in the commonest."""
    spaces = sorted({scan.entities["space"] for scan in scans} - NATIVE_SPACES)
    if wanted:
        scans = [s for s in scans if s.entities["space"].lower() == wanted.lower()]
        if wanted in NATIVE_SPACES or (spaces and not scans):
            raise NothingSelectedError(
                f"No {modality} image is in a template space named {wanted}. The template "
                f"spaces found are: {listing(spaces) or 'none'}. Change --space."
            )
    else:
        scans = [scan for scan in scans if _TEMPLATE.match(scan.entities["space"])]
    scans = _keep_commonest(scans, "space", _SPACES)
    scans = _keep_commonest(scans, "res", (None, "2", "02"))
    scans = _keep_commonest(scans, "desc", ("modulated", "preproc", None), strict=True)
    return [replace(scan, space=scan.entities["space"]) for scan in scans]


def acquisition(scan: Scan) -> frozenset[tuple[str, str]]:
    """What a raw scan and its derivatives have in common."""
    pairs = comparable(scan.entities).items()
    return frozenset((key, value) for key, value in pairs if key not in _OF_A_DERIVATIVE)


def _keep_commonest(
    scans: list[Scan], key: str, preferred: tuple[str | None, ...], strict: bool = False
) -> list[Scan]:
    """Keep one value of an entity: the one that most scans have, then the preferred."""
    counts = Counter(value for value, _ in {(s.entities.get(key), acquisition(s)) for s in scans})
    tied = sorted((value for value in counts if counts[value] == max(counts.values())), key=str)
    best = next((value for value in preferred if value in tied), tied[0] if tied else None)
    if strict and len(tied) > 1 and best not in preferred:
        raise UsageError(
            f"The {scans[0].modality} images come as {listing([f'{key}-{v}' for v in tied])}. "
            f'Choose with --bids-filter-file: {{"{scans[0].modality}": {{"{key}": "{best}"}}}}.'
        )
    return [scan for scan in scans if scan.entities.get(key) == best]


def one_per_run(scans: Iterable[Scan]) -> list[Scan]:
    """Raw echoes are joined. Of preprocessed ones, the combined series wins, then echo 2."""
    runs = defaultdict(list)
    for scan in scans:
        runs[acquisition(scan)].append(scan)
    joined = []
    for files in runs.values():
        echoes = {scan.entities.get("echo", "").lstrip("0"): scan for scan in files}
        if len(echoes) < len(files):
            raise InputError(
                f"{listing([str(scan.path) for scan in files])} are the same scan. Remove one, or "
                "choose with --bids-filter-file."
            )
        ordered = [echoes[echo] for echo in sorted(echoes, key=natural_order)]
        if "" in echoes or len(ordered) == 1 or ordered[0].space:
            joined.append(echoes.get("") or echoes.get("2") or ordered[0])
        else:
            entities = {key: value for key, value in ordered[0].entities.items() if key != "echo"}
            joined.append(replace(ordered[0], entities=entities, echoes=tuple(ordered)))
    return joined
